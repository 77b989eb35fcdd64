"""Reads YAML into a tree that keeps every scalar as typed, with its line.

The tree is built from PyYAML's events. Its composer would overflow the C stack on deep nesting,
and its constructor would turn `1.10` into 1.1 and drop duplicate keys in silence.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from benchplan._base.errors import InputError
from benchplan._base.text import read_text
from benchplan._documents.diagnostics import Diagnostics, quoted

# The keys that lead to a value. An item of a list has an empty one.
Keys = tuple[str, ...]

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_CORE = "tag:yaml.org,2002:"
_TAGS = {"!", *(_CORE + name for name in ("str", "int", "float", "bool", "null", "seq", "map"))}
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_NO_BREAK = "replace the no-break spaces with plain ones"
_SYNTAX_HINTS = (
    (r"^(<{7}|={7}|>{7})", "resolve the merge conflict"),
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"\xa0", _NO_BREAK),
    (r"^```", "remove the Markdown fence"),
    (r"""^[^'"]*\{\w+\}""", "put quotes round text that holds a {placeholder}"),
    (r"""^[^'"]*[\[ ][@*%`]""", "put quotes round text that starts with @, *, % or `"),
)

MAX_FILE_BYTES = 8 * 2**20
MAX_DEPTH = 64
# Sizes count values, and long text as one more value for each CHARACTERS_PER_VALUE.
CHARACTERS_PER_VALUE = 64
MAX_EXPANDED_VALUES = 2_000_000


@dataclass(slots=True)
class Node:
    """A scalar, list or mapping.

    Attributes:
        line: For a mapping's value, the line of its key.
        size: The values within, with aliases expanded.
        null: YAML reads this scalar as no value.
    """

    value: str | list[Node] | dict[str, Node]
    line: int
    size: int = 1
    null: bool = False
    anchored: bool = False

    def describe(self) -> str:
        if isinstance(self.value, str):
            return quoted(self.value)
        return "a list" if isinstance(self.value, list) else "a mapping"


class _Unreadable(Exception):
    """A line and a message: nothing beyond this point can be trusted."""


def read_document(
    path: Path, diagnostics: Diagnostics, may_repeat: Callable[[Keys], bool] = lambda keys: False
) -> Node | None:
    """Returns the file's one document or, after reporting why there is none, None.

    A repeated key is an error, except in the mappings that `may_repeat` names. There the last wins.
    """
    try:
        text = read_text(path, MAX_FILE_BYTES)
        return _parse(text, diagnostics, may_repeat)
    except InputError as error:
        diagnostics.adopt(error)
    except _Unreadable as error:
        diagnostics.error(*error.args)
    return None


def _parse(text: str, diagnostics: Diagnostics, may_repeat: Callable[[Keys], bool]) -> Node:
    if found := _CONTROL_CHARACTER.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise _Unreadable(line, f"control character {quoted(found[0])}; remove it")
    parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)(text)
    try:
        return _Builder(parser, diagnostics, may_repeat).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text.split("\n")) from None
    except (ValueError, OverflowError):
        # The pure-Python parser meets an escape such as "\U99999999" this way.
        line = getattr(parser, "line", 0) + 1
        raise _Unreadable(line, "not valid YAML: an escape names no character") from None


def _syntax_error(error: yaml.MarkedYAMLError, lines: list[str]) -> _Unreadable:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    numbers = [min(mark.line + 1, len(lines)) for mark in marks] or [1]
    context = f" {error.context} from line {numbers[-1]}" if error.context else ""
    hints = (
        hint
        for number in numbers
        for pattern, hint in _SYNTAX_HINTS
        if re.search(pattern, lines[number - 1][:1000])
    )
    # After a key, a no-break space makes the line one scalar, and only the next line is wrong.
    above = numbers[0] > 1 and ":\xa0" in lines[numbers[0] - 2]
    hint = next(hints, _NO_BREAK if above else "check the indentation, brackets and quotes")
    # An open quote or a missing colon is noticed only further on.
    line = numbers[-1] if re.search("quoted scalar|simple key", context) else numbers[0]
    return _Unreadable(line, f"not valid YAML: {error.problem}{context}; {hint}")


class _Builder:
    def __init__(
        self, parser: Any, diagnostics: Diagnostics, may_repeat: Callable[[Keys], bool]
    ) -> None:
        self._may_repeat = may_repeat
        self._next = parser.get_event
        self._diagnostics = diagnostics
        self._anchors: dict[str, Node] = {}
        self._size = 0

    def document(self) -> Node:
        found = Node("", 1, null=True)
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent) and not (node := self._node(event, ())).null:
                if not found.null:
                    raise _Unreadable(node.line, "a second YAML document; remove the --- above it")
                found = node
        return found

    def _node(self, event: Any, keys: Keys) -> Node:
        line = event.start_mark.line + 1
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, line)
        if event.tag and event.tag not in _TAGS:
            message = f"the tag {quoted(event.tag)} is not supported; quote text that starts with !"
            self._diagnostics.error(line, message)
        if kind is yaml.ScalarEvent:
            text = event.value
            null = text in _NULLS and not event.style and event.tag != _CORE + "str"
            node = Node(text, line, 1 + len(text) // CHARACTERS_PER_VALUE, null)
            self._grow(node.size, line)
        elif len(keys) >= MAX_DEPTH:
            raise _Unreadable(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        else:
            before = self._size
            self._grow(1, line)
            read = self._mapping if kind is yaml.MappingStartEvent else self._list
            node = Node(read(keys), line)
            node.size = self._size - before
        if event.anchor:
            node.anchored = True
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, line: int) -> Node:
        if (target := self._anchors.get(anchor)) is None:
            raise _Unreadable(
                line,
                f"the alias {quoted('*' + anchor)} has no finished anchor above it; "
                "define one, or quote text that starts with *",
            )
        self._grow(target.size, line)
        return Node(target.value, line, target.size, target.null)

    def _grow(self, size: int, line: int) -> None:
        self._size += size
        if self._size > MAX_EXPANDED_VALUES:
            limit = f"the limit of {MAX_EXPANDED_VALUES:,} values"
            raise _Unreadable(line, f"with its aliases expanded, the file passes {limit}; split it")

    def _list(self, keys: Keys) -> list[Node]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, (*keys, "")))
        return items

    def _mapping(self, keys: Keys) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        lines: dict[str, int] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._node(event, (*keys, ""))
            name = key.value if isinstance(key.value, str) else ""
            value = self._node(self._next(), (*keys, name))
            value.line = key.line
            if not isinstance(key.value, str):
                message = f"{key.describe()} cannot be a key; quote text that starts with {{ or ["
                self._diagnostics.error(key.line, message)
                continue
            if name in lines:
                self._report_repeat(name, key.line, lines[name], keys)
            lines[name] = key.line
            if name == "<<" and not getattr(event, "style", None):
                self._merge(value, merged)
            else:
                own[name] = value
        return merged | own if merged else own

    def _report_repeat(self, name: str, line: int, earlier: int, keys: Keys) -> None:
        problem = f"duplicate key {quoted(name)}"
        if self._may_repeat(keys):
            message = f"{problem}; the last wins, so line {earlier} is ignored"
            self._diagnostics.warning(line, message)
        else:
            remedy = "write <<: [*a, *b]" if name == "<<" else "join the two, or remove one"
            self._diagnostics.error(line, f"{problem}, as on line {earlier}; {remedy}")

    def _merge(self, sources: Node, into: dict[str, Node]) -> None:
        for source in reversed(sources.value) if isinstance(sources.value, list) else [sources]:
            if isinstance(source.value, dict):
                into.update(source.value)
            elif not source.null:
                message = f"<< merges mappings, such as *defaults, not {source.describe()}"
                self._diagnostics.error(source.line, message)
