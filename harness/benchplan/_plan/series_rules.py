"""The values of the options that set rules for series and outputs."""

from __future__ import annotations

import datetime
import re
from typing import Any

from benchplan._documents.diagnostics import quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import (
    ANY_SCALAR,
    STRING,
    Block,
    Context,
    Key,
    ListOf,
    MappingOf,
    Scalar,
    Settings,
    Shorthand,
    value_of,
)
from benchplan._formats.format import Format
from benchplan._model import rules, units
from benchplan._model.matching import NOT
from benchplan._model.obligations import Obligation
from benchplan._model.outputs import Closeness
from benchplan._model.own_series import OWN_UNITS
from benchplan._model.rules import Limit, Quarantine
from benchplan._plan import values
from benchplan._plan.values import BOOLEAN, WORD, number

_QUANTITY = re.compile(rf"\s*({values.NUMBER})\s*([^\d\s.,].*?)?\s*")

_DESCRIPTION = "yes, no, or a mapping of patterns to rtol, atol and mismatch"
_CLOSENESS = Block(
    "a pattern of outputs, such as '*'",
    {
        "rtol": Key(values.Tolerance(1), "The relative tolerance of an element."),
        "atol": Key(number(10**12, zero=True), "The absolute tolerance of an element."),
        "mismatch": Key(
            number(0.5, zero=True, percent=True), "The share of elements that may differ.", "0"
        ),
    },
)
OUTPUTS = Shorthand(BOOLEAN, MappingOf(WORD, _CLOSENESS, _DESCRIPTION), _DESCRIPTION)


def _pattern(text: str) -> str:
    if text.startswith(NOT):
        raise ValueError(f"only 'metrics' can leave series out with {NOT}")
    return str(values.WORD.parse(text))


def _quantity(text: str) -> tuple[float, str]:
    if not (found := _QUANTITY.fullmatch(text)):
        raise ValueError("write such as 0, 1.5 ms or 2 GB")
    return float(found[1].replace("_", "")), found[2] or ""


def _date(text: str) -> str:
    try:
        return datetime.datetime.strptime(text.strip(), "%Y-%m-%d").date().isoformat()
    except ValueError:
        raise ValueError("write year, month and day, such as 2030-01-31") from None


def _reason_or_no(text: str) -> Quarantine | bool:
    try:
        switch = values.BOOLEAN.parse(text)
    except ValueError:
        return Quarantine(values.WORD.parse(text))
    if switch:
        raise ValueError("say why")
    return False


_PATTERN = Scalar("a pattern of series", _pattern, ANY_SCALAR)
_BOUND = Scalar("a number, with its unit", _quantity, ANY_SCALAR)

_ONE_TOLERANCE = values.Tolerance()
_TOLERANCES = f"{_ONE_TOLERANCE.description}, or a mapping of patterns to those"
TOLERANCE = Shorthand(_ONE_TOLERANCE, MappingOf(_PATTERN, _ONE_TOLERANCE, _TOLERANCES), _TOLERANCES)


class _Bounds(Block):
    """Gives a list of `Limit`. The key under which it stands is their pattern."""

    description = "a mapping such as {max: 2 GB}"

    def read(self, node: Node, key: str, context: Context) -> Any:
        if not isinstance(node.value, dict) or all(
            name not in node.value or node.value[name].null for name in self.keys
        ):
            message = f"the limit of {quoted(key)} needs 'max' or 'min'; write such as {{max: 0}}"
            context.diagnostics.error(node.line, message)
            return None
        settings = super().read(node, key, context)
        found = [
            Limit(key, "max" if bound == "max" else "min", *setting.value)
            for bound, setting in settings.items()
            if setting.value is not None
        ]
        for limit in found:
            if key in OWN_UNITS and not _converts(limit, OWN_UNITS[key]):
                example = "2 GB" if units.is_size(OWN_UNITS[key]) else f"50 {OWN_UNITS[key]}"
                message = f"the limit of {quoted(key)} needs a unit that fits, as in {example}"
                context.diagnostics.error(settings[limit.bound].line, message)
        return found


def _converts(limit: Limit, unit: str) -> bool:
    try:
        units.conversion(limit.unit, unit)
    except ValueError:
        return False
    return True


BOUNDS = _Bounds(
    "a limit",
    {
        "max": Key(_BOUND, "The most that passes."),
        "min": Key(_BOUND, "The least that passes."),
    },
)
LIMITS = MappingOf(_PATTERN, BOUNDS, "a mapping of patterns to `max` or `min`")


class _QuarantineBlock(Block):
    """Gives a `Quarantine`, which has `ended` if its last day is before today."""

    def read(self, node: Node, key: str, context: Context) -> Any:
        if (settings := super().read(node, key, context)) is None:
            return None
        if "reason" not in settings:
            message = "a quarantine needs a 'reason'; say why, for whoever reads the report"
            context.diagnostics.error(node.line, message)
        if "metrics" in settings and settings["metrics"].value == []:
            message = "'metrics' is empty; name series, or remove it to quarantine the whole case"
            context.diagnostics.error(settings["metrics"].line, message)
        until = value_of(settings, "until", "")
        ended = bool(until) and until < rules.today()
        if ended:
            message = f"this quarantine ended on {until}, so it excuses nothing; remove it"
            context.diagnostics.warning(settings["until"].line, f"{message}, or give a later day")
        reason, metrics = value_of(settings, "reason", ""), value_of(settings, "metrics", [])
        return Quarantine(reason, until, metrics, ended)


QUARANTINE_BLOCK = _QuarantineBlock(
    "a quarantine",
    {
        "reason": Key(values.WORD, "Required. Every report shows it."),
        "until": Key(Scalar("a date", _date, {}), "Its last day, in UTC. By default it has none."),
        "metrics": Key(
            ListOf(_PATTERN, "a list of patterns", unique=True),
            "The series that it covers. By default it covers the whole case.",
        ),
    },
)


_QUARANTINE = "a reason, a mapping or no"
QUARANTINE = Shorthand(
    Scalar(_QUARANTINE, _reason_or_no, {"anyOf": [STRING, {"const": False}]}),
    QUARANTINE_BLOCK,
    _QUARANTINE,
)


def output_criteria(options: Settings, format: Format, patterns_required: bool) -> dict[str, Any]:
    """Returns fields of `Criteria`."""
    outputs = value_of(options, "outputs", True if value_of(options, "golden_outputs") else None)
    untested = value_of(options, "precision") == "untested"
    fields = {"excuses_result_npy": untested or outputs is False}
    if outputs is None or outputs is False:
        # A call of `bench.output` asks for more than a suite's `precision` can take back.
        ignored = outputs is False or (untested and not format.conversing)
        return {**fields, "named_outputs": "ignored" if ignored else "optional"}
    rules: dict[str, Settings] = {} if outputs is True else outputs
    return {
        **fields,
        "named_outputs": "required",
        # They take the place of result.npy, unless the plan sets `precision` too.
        "precision": "untested",
        "closeness": {pattern: _closeness(settings) for pattern, settings in rules.items()},
        "output_patterns": [
            Obligation("output", pattern, patterns_required) for pattern in rules if pattern != "*"
        ],
    }


def _closeness(settings: Settings) -> Closeness:
    mismatch = value_of(settings, "mismatch", 0.0)
    return Closeness(value_of(settings, "rtol"), value_of(settings, "atol"), mismatch)
