"""The values of `matrix`, and of the keys that name some of its combinations."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from benchplan._documents.diagnostics import quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import Block, Context, Kind, ListOf, Schema, Settings
from benchplan._model.case_id import AXIS_NAME, parse_axes
from benchplan._plan.placeholders import AT_LOAD, AT_RUN, IN_WHEELS
from benchplan._plan.values import NAME

_VALUES = ListOf(NAME, "a list of values", unique=True)


class Selector(NamedTuple):
    """A partial combination. `wanted` has, for each name, the values of which a case needs one."""

    wanted: tuple[tuple[str, tuple[str, ...]], ...]
    line: int

    def matches(self, values: Mapping[str, str]) -> bool:
        return all(values.get(name) in choices for name, choices in self.wanted)

    def __str__(self) -> str:
        return ",".join(f"{name}={'|'.join(choices)}" for name, choices in self.wanted)


class Override(NamedTuple):
    selector: Selector
    options: Settings


class Matrix(Kind):
    """Gives each axis its values. The axes are sorted by name."""

    description = "a mapping of axes to lists"

    def read(self, node: Node, key: str, context: Context) -> Any:
        if node.value == []:
            return {}
        if not isinstance(node.value, dict):
            return self.refuse(node, key, context, "write such as {n: [256, 1024]}")
        axes = {name: _read_axis(name, node.value[name], context) for name in sorted(node.value)}
        return None if None in axes.values() else axes

    def schema(self) -> Schema:
        return {
            "type": "object",
            "patternProperties": {f"^{AXIS_NAME}$": _VALUES.schema()},
            "additionalProperties": False,
        }


def _read_axis(name: str, node: Node, context: Context) -> Any:
    items = node.value if isinstance(node.value, list) else [node]
    if not re.fullmatch(AXIS_NAME, name):
        problem = "cannot be a placeholder; start with a letter, and use letters, digits, _ and -"
    elif name.lower() in (*AT_LOAD, *AT_RUN, *IN_WHEELS):
        problem = f"is named like the placeholder {{{name.lower()}}}; rename it"
    elif all(item.null and not item.value for item in items):
        problem = "has no values, so nothing would run; give it some, or remove it"
    elif name == "exclude" and isinstance(items[0].value, dict):
        problem = "holds combinations; list them under 'matrix_exclude', beside 'matrix'"
    elif any(not isinstance(item.value, str) for item in items):
        problem = "has a list or mapping among its values; write each as text, such as 64x64"
    else:
        return _VALUES.read(node, name, context)
    context.diagnostics.error(node.line, f"the axis {quoted(name)} {problem}")
    return None


class Exclusion(Kind):
    """Gives a `Selector`."""

    description = "a list of mappings of axes to values"

    def read(self, node: Node, key: str, context: Context) -> Any:
        if not isinstance(node.value, dict) or not node.value:
            return self.refuse(node, key, context, "write such as [{dtype: float16, n: 256}]")
        wanted = {name: _VALUES.read(item, name, context) for name, item in node.value.items()}
        if None in wanted.values():
            return None
        return Selector(tuple((name, tuple(wanted[name])) for name in wanted), node.line)

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": _VALUES.schema(), "minProperties": 1}


class Overrides(Kind):
    """Gives a list of `Override`, in the plan's order."""

    description = "a mapping of combinations to options"

    def __init__(self, options: Block) -> None:
        self._options = options

    def read(self, node: Node, key: str, context: Context) -> Any:
        if node.value == []:
            return []
        if not isinstance(node.value, dict):
            return self.refuse(node, key, context, "write such as dtype=float16: {timeout: 30}")
        overrides = []
        for text, item in node.value.items():
            if not (axes := parse_axes(text)):
                advice = "write it as in a label, such as dtype=float16 or dtype=float16,n=256"
                context.diagnostics.error(item.line, f"{quoted(text)} is no combination; {advice}")
                continue
            if item.null:
                message = f"the override for {quoted(text)} is empty; indent its options under it"
                context.diagnostics.error(item.line, message)
            selector = Selector(tuple((name, (value,)) for name, value in axes), item.line)
            overrides.append(Override(selector, self._options.read(item, text, context) or {}))
        return overrides

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self._options.schema()}


def declared_axes(document: Node) -> list[str]:
    """Finds every matrix's axes before any value is read, as text may use them as placeholders."""
    suites = list(_entries([document], "SUITES"))
    workloads = list(_entries(suites, "workloads"))
    layers = [*suites, *workloads, *_entries(workloads, "platform_overrides")]
    return list(dict.fromkeys(name for layer in layers for name in _mapping(layer, "matrix")))


def _entries(blocks: list[Node], key: str) -> Iterator[Node]:
    return (entry for block in blocks for entry in _mapping(block, key).values())


def _mapping(block: Node, key: str) -> dict[str, Node]:
    node = block.value.get(key) if isinstance(block.value, dict) else None
    return node.value if node and isinstance(node.value, dict) else {}
