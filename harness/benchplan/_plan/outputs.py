"""The option `outputs`: its grammar, and what it asks of a case's named outputs."""

from __future__ import annotations

from typing import Any

from benchplan._documents.kinds import Block, Key, MappingOf, Settings, Shorthand, value_of
from benchplan._formats.format import Format
from benchplan._model.obligations import Obligation
from benchplan._model.outputs import Closeness
from benchplan._plan.values import BOOLEAN, WORD, number

_DESCRIPTION = "yes, no, or a mapping of patterns to rtol, atol and mismatch"
_CLOSENESS = Block(
    "a pattern of outputs, such as '*'",
    {
        "rtol": Key(number(1, zero=True, percent=True), "The relative tolerance of an element."),
        "atol": Key(number(10**12, zero=True), "The absolute tolerance of an element."),
        "mismatch": Key(
            number(0.5, zero=True, percent=True), "The share of elements that may differ.", "0"
        ),
    },
)
OUTPUTS = Shorthand(BOOLEAN, MappingOf(WORD, _CLOSENESS, _DESCRIPTION), _DESCRIPTION)


def output_criteria(options: Settings, format: Format, patterns_required: bool) -> dict[str, Any]:
    """Returns fields of `Criteria`."""
    outputs = value_of(options, "outputs", True if value_of(options, "golden_outputs") else None)
    if outputs is None:
        return {"named_outputs": "optional" if format.conversing else "unset"}
    if outputs is False:
        return {"named_outputs": "ignored"}
    rules: dict[str, Settings] = {} if outputs is True else outputs
    return {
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
