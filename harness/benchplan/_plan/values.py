"""The kinds of scalar that a plan holds. Quotes never change what a scalar means."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from benchplan._documents.diagnostics import quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import ANY_SCALAR, STRING, TEXT, Context, Scalar, Schema, matching
from benchplan._documents.workspace import inside_root
from benchplan._model.case_id import is_label, slug
from benchplan._plan import placeholders

_YES_NO = {
    **dict.fromkeys(("yes", "true", "on", "y"), True),
    **dict.fromkeys(("no", "false", "off", "n"), False),
}
NUMBER = r"[+-]?(?:[0-9][0-9_]{0,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?"
# Below this, a build that takes over three times as long passes: a tolerance was meant.
_LAX_THRESHOLD = 1 / 3
_EXPLAIN_MINUTES = 2.0
_NUMBER_PATTERN = re.compile(NUMBER)

MAX_RESOLVED_VALUES = 20_000_000
MAX_CASES = 100_000
# A name becomes a file name, which has 255 bytes at most, and Bazel adds endings to it.
MAX_NAME_BYTES = 200
# Bazel's own limit on `shard_count`.
MAX_SHARDS = 50


def _words(words: Mapping[str, Any], description: str, schema: Schema) -> Scalar:
    def parse(text: str) -> Any:
        if (word := text.strip().lower()) not in words:
            raise ValueError
        return words[word]

    return Scalar(description, parse, schema)


def choice(words: Sequence[str]) -> Scalar:
    description = f"{', '.join(words[:-1])} or {words[-1]}"
    return _words({word.lower(): word for word in words}, description, {"enum": list(words)})


def _decimal(text: str) -> Decimal:
    if not _NUMBER_PATTERN.fullmatch(text.strip()):
        comma = re.fullmatch(r"[0-9]+,[0-9]+", text.strip())
        raise ValueError("write a decimal point, and no separator of thousands" if comma else "")
    return Decimal(text.replace("_", ""))


def _numeric(kind: str, low: float, high: float, above: bool, suffix: str = "") -> Schema:
    bounds = {"exclusiveMinimum" if above else "minimum": low, "maximum": high}
    return {"type": [kind, "string"], **bounds, "pattern": f"^{NUMBER}{suffix}$"}


def integer(low: int, high: int) -> Scalar:
    def parse(text: str) -> int:
        value = _decimal(text)
        if not low <= value <= high or value != int(value):
            raise ValueError
        return int(value)

    description = f"a whole number from {low} to {high:,}"
    return Scalar(description, parse, _numeric("integer", low, high, False))


def number(high: float, *, zero: bool, percent: bool = False) -> Scalar:
    def parse(text: str) -> float:
        scaled = percent and text.endswith("%")
        value = float(_decimal(text[:-1]) / 100 if scaled else _decimal(text))
        if not 0 <= value <= high or not (value or zero):
            raise ValueError
        return value

    noun = "a fraction or percentage" if percent else "a number"
    description = f"{noun} {'from 0' if zero else 'above 0, up'} to {high:,}"
    return Scalar(
        description, parse, _numeric("number", 0, high, not zero, " ?%?" if percent else "")
    )


def workspace_path(text: str) -> str:
    if (path := inside_root(text)) is None:
        raise ValueError("give it from the workspace root, and stay inside")
    return path


def _worker_path(text: str) -> str:
    if text and not posixpath.isabs(text):
        raise ValueError("give it as the worker has it, such as /usr/bin/python3")
    return text


def _path_or_label(text: str) -> str:
    if not text:
        raise ValueError
    return text if is_label(text) else workspace_path(text)


def _label(text: str) -> str:
    if text and not is_label(text):
        raise ValueError("start it with //, @ or a colon")
    return text


def _package(text: str) -> str:
    return text if posixpath.isabs(text) else _path_or_label(text)


def _name(text: str) -> str:
    if not text.strip() or not text.isprintable():
        raise ValueError("it must show, and hold no invisible characters")
    if len(text.encode()) > MAX_NAME_BYTES or len(slug(text)) > MAX_NAME_BYTES:
        raise ValueError(f"the limit is {MAX_NAME_BYTES} bytes, in a label too")
    return text


def _statistic(text: str) -> str:
    named = {"mean": "mean", "stdev": "stdev", "mad": "MAD", "cv": "cv"}
    word = text.lower()
    if re.fullmatch(r"p[0-9]{1,3}(\.[0-9]+)?", word) and float(word[1:]) <= 100:
        return word
    if word not in named:
        raise ValueError
    return named[word]


def _level(text: str) -> str:
    word = "p50" if text.lower() == "median" else _statistic(text)
    if word != "mean" and not word.startswith("p"):
        raise ValueError("a spread cannot stand for a time")
    return word


def _compare(text: str) -> str:
    word = text.lower()
    if word in ("outputs", "timing"):
        return word
    return "yes" if BOOLEAN.parse(text) else "no"


def _pin(text: str) -> list[str]:
    if (word := text.lower()) in _YES_NO or word == "auto":
        return ["auto"] if _YES_NO.get(word, True) else []
    return [CPU.parse(text)]


def _explain(text: str) -> float:
    if (word := text.strip().lower()) in _YES_NO:
        return _EXPLAIN_MINUTES if _YES_NO[word] else 0.0
    return float(_MINUTES.parse(text))


def _control(text: str) -> str | bool:
    if (switch := _YES_NO.get(text.lower())) or not text:
        raise ValueError("say what the control is")
    return text if switch is None else False


class Template(Scalar):
    """Text that may hold the placeholders `allowed`, and axes wherever `{batch_size}` is one."""

    def __init__(self, allowed: Sequence[str], plain: Scalar | None = None) -> None:
        plain = plain or TEXT
        super().__init__(plain.description, plain.parse, plain.schema())
        self._allowed = allowed

    def read(self, node: Node, key: str, context: Context) -> Any:
        text = super().read(node, key, context)
        if text and ("{" in text or "}" in text):
            axes = context.axes if "batch_size" in self._allowed else ()
            for mistake in placeholders.mistakes(text, [*self._allowed, *axes]):
                context.diagnostics.error(node.line, f"{quoted(key)} {mistake}")
                text = None
        return text


class Tolerance(Scalar):
    """Refuses `5` where `5%` was meant, which would let every slowdown pass."""

    def __init__(self, high: float = 1000) -> None:
        plain = number(high, zero=True, percent=True)
        super().__init__(plain.description, plain.parse, plain.schema())

    def read(self, node: Node, key: str, context: Context) -> Any:
        value = super().read(node, key, context)
        if value is not None and value >= 1 and "%" not in node.value:
            meaning = f"a tolerance of {value:g} would mean {value:.0%}"
            context.diagnostics.error(node.line, f"{meaning}; write that, or {value:g}%")
        return value


class Threshold(Scalar):
    """Refuses `5%` meant as a tolerance, which would let nearly every slowdown pass."""

    def __init__(self) -> None:
        plain = number(100, zero=True, percent=True)
        super().__init__(plain.description, plain.parse, plain.schema())

    def read(self, node: Node, key: str, context: Context) -> Any:
        value = super().read(node, key, context)
        if value is not None and value < _LAX_THRESHOLD:
            allowed = f"a build {1 / value:.3g}x slower" if value else "any slowdown"
            meaning = f"{key} {node.value} lets {allowed} pass, as it is the lowest passing ratio"
            advice = "write the slowdown that may pass, as in 'tolerance: 5%'"
            context.diagnostics.error(node.line, f"{meaning}; {advice}")
            return None
        return value


class KnownPlatform(Scalar):
    """The name of a declared platform."""

    def __init__(self) -> None:
        super().__init__("a platform's name", str, ANY_SCALAR)

    def read(self, node: Node, key: str, context: Context) -> Any:
        name = super().read(node, key, context)
        if name is not None and name not in context.platforms:
            if name in context.homes:
                advice = "it is a key, so check the indentation"
            else:
                advice = context.diagnostics.hint(name, context.platforms, "see PLATFORMS")
            message = f"{quoted(name)} under {key} names no platform; {advice}"
            context.diagnostics.error(node.line, message)
        return name


_SWITCH = [True, False, "yes", "no", "true", "false", "on", "off"]
WORD = matching(r"(?s).*\S.*", "text that is not blank")
NAME = Scalar("a name", _name, ANY_SCALAR)
BOOLEAN = _words({**_YES_NO, "1": True, "0": False}, "yes or no", {"enum": [*_SWITCH, 0, 1]})
COMPARE = Scalar("yes, no, outputs or timing", _compare, {"enum": [*_SWITCH, "outputs", "timing"]})
PATH = Scalar("a path", lambda text: text and workspace_path(text), ANY_SCALAR)
WORKER_PATH = Scalar("an absolute path", _worker_path, ANY_SCALAR)
PATH_OR_LABEL = Scalar("a path or label", _path_or_label, ANY_SCALAR)
LABEL = Scalar("a label", _label, STRING)
PACKAGE = Scalar("a path or label", _package, STRING)
PYTHON = matching(r"[0-9]{1,3}(\.[0-9]{1,3}){0,2}", "a version such as 3.12")
EXTRA = matching(r"[A-Za-z0-9][A-Za-z0-9._-]*", "a list of names such as cu128")
STATISTIC = Scalar("mean, stdev, MAD, cv, or p0 to p100", _statistic, STRING)
LEVEL = Scalar("mean, or p0 to p100", _level, STRING)
CPU = Scalar(
    "a CPU's number",
    lambda text: str(integer(0, 65535).parse(text)),
    _numeric("integer", 0, 65535, False),
)
_MINUTES = number(24 * 60, zero=True)
EXPLAIN = Scalar(
    "yes, no, or minutes up to 1,440", _explain, {"anyOf": [{"enum": _SWITCH}, _MINUTES.schema()]}
)
PIN = Scalar("yes, no or a list of CPU numbers", _pin, {"enum": [*_SWITCH, "auto"]})
CONTROL = Scalar("a runner, a package, a mapping or no", _control, {"type": ["string", "boolean"]})
