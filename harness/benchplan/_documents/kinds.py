"""The shapes that a value can have. Each reads a node, and describes itself for editors."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node

Schema = dict[str, Any]
USER_PREFIX = "x-"
_QUOTE_IT = "put quotes round text with {braces} or a colon"

ANY_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
STRING: Schema = {"type": "string"}


class Setting(NamedTuple):
    """A key's value, which is None if it was reported as wrong, and where the key stands."""

    value: Any
    line: int
    size: int = 1


Settings = dict[str, Setting]


def value_of(settings: Settings, key: str, default: Any = None) -> Any:
    setting = settings.get(key)
    return default if setting is None or setting.value is None else setting.value


@dataclass(frozen=True)
class Context:
    """What reading one value needs to know of the rest of the file.

    Attributes:
        platforms: The declared platform names.
        homes: For each key, where it belongs.
        axes: The names of the axes of every matrix.
    """

    diagnostics: Diagnostics
    platforms: Collection[str] = ()
    homes: Mapping[str, str] = field(default_factory=dict)
    axes: Collection[str] = ()


class Kind(ABC):
    """`description` completes the sentence "the value must be ..."."""

    description: str

    @abstractmethod
    def read(self, node: Node, key: str, context: Context) -> Any:
        """Returns the value or, after reporting what is wrong with it, None."""

    @abstractmethod
    def schema(self) -> Schema:
        """Returns the JSON Schema of the values that `read` takes."""

    def refuse(self, node: Node, key: str, context: Context, advice: str = "") -> None:
        message = f"{quoted(key)} must be {self.description}, not {node.describe()}"
        context.diagnostics.error(node.line, f"{message}; {advice}" if advice else message)


class Scalar(Kind):
    """`parse` raises ValueError, with advice if it has any, on text that it does not take."""

    def __init__(self, description: str, parse: Callable[[str], Any], schema: Schema) -> None:
        self.description = description
        self.parse = parse
        self._schema = schema

    def read(self, node: Node, key: str, context: Context) -> Any:
        text = node.value
        if not isinstance(text, str):
            advice = _QUOTE_IT if isinstance(text, dict) else ""
        elif "\0" in text or not (text.isascii() or _encodes(text)):
            advice = "no program can be given a NUL character or half a surrogate pair"
        else:
            try:
                return self.parse(text)
            except ValueError as error:
                advice = str(error)
        self.refuse(node, key, context, advice)
        return None

    def schema(self) -> Schema:
        return self._schema


def _encodes(text: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in text)


class ListOf(Kind):
    """A list, or one item where a list belongs."""

    def __init__(self, item: Kind, description: str, unique: bool = False) -> None:
        self.description = description
        self._item = item
        self._unique = unique

    def read(self, node: Node, key: str, context: Context) -> Any:
        values = []
        for item in node.value if isinstance(node.value, list) else [node]:
            if item.null and not item.value:
                message = f"an item of {quoted(key)} is blank; remove it, or write '' for no text"
                context.diagnostics.error(item.line, message)
            else:
                values.append(self._item.read(item, key, context))
        if None in values:
            return None
        return list(dict.fromkeys(values)) if self._unique else values

    def schema(self) -> Schema:
        item = self._item.schema()
        return {"anyOf": [item, {"type": "array", "items": item}]}


class MappingOf(Kind):
    """A mapping whose keys the user chooses, such as variables."""

    def __init__(self, names: Kind, item: Kind, description: str) -> None:
        self.description = description
        self._names = names
        self._item = item

    def read(self, node: Node, key: str, context: Context) -> Any:
        if node.value == []:
            return {}
        if not isinstance(node.value, dict):
            return self.refuse(node, key, context, "write NAME: value, one on each line")
        values = {}
        for name, item in node.value.items():
            checked = self._names.read(Node(name, item.line), key, context)
            value = self._item.read(item, name, context)
            if checked is not None and value is not None:
                values[checked] = value
        return values

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": _or_null(self._item.schema())}


class Shorthand(Kind):
    """`full`, or a scalar that `short` reads."""

    def __init__(self, short: Kind, full: Kind, description: str) -> None:
        self.description = description
        self._short = short
        self._full = full

    def read(self, node: Node, key: str, context: Context) -> Any:
        return (self._short if isinstance(node.value, str) else self._full).read(node, key, context)

    def schema(self) -> Schema:
        return {"anyOf": [self._short.schema(), self._full.schema()]}


class Ignored(Kind):
    description = "anything"

    def read(self, node: Node, key: str, context: Context) -> Any:
        return None

    def schema(self) -> Schema:
        return {}


@dataclass(frozen=True)
class Key:
    """One row of the plan reference.

    Attributes:
        default: What a plan would write to get the default; empty if `summary` says it.
        target: The field of `Case` that takes the value unchanged, such as `sampling.warmup`.
    """

    kind: Kind
    summary: str
    default: str = ""
    target: str = ""

    def schema(self) -> Schema:
        return {"description": self.summary, **_or_null(self.kind.schema())}


class Block(Kind):
    """A mapping of known keys, read into `Settings`. A key with no value counts as absent."""

    description = "a mapping"

    def __init__(self, place: str, keys: Mapping[str, Key]) -> None:
        self.place = place
        self.keys = keys

    def read(self, node: Node, key: str, context: Context) -> Any:
        if node.null or node.value == []:
            return {}
        if not isinstance(node.value, dict):
            misplaced = f"it belongs in {self.place}, so check the indentation"
            advice = misplaced if key in self.keys else "write key: value lines"
            return self.refuse(node, key, context, advice)
        settings = {}
        for name, item in node.value.items():
            if (known := self.keys.get(name)) is None:
                self._refuse_unknown(name, item.line, context)
            elif not item.null:
                settings[name] = Setting(known.kind.read(item, name, context), item.line, item.size)
        return settings

    def _refuse_unknown(self, name: str, line: int, context: Context) -> None:
        if name.startswith(USER_PREFIX):
            return
        if name in context.platforms:
            message = (
                f"the platform {quoted(name)} stands where an option belongs; "
                "indent it under a workload's platform_overrides, or a suite's platforms"
            )
        else:
            if name in context.homes:
                advice = f"it belongs in {context.homes[name]}, so check the indentation"
            else:
                own = f"start a key of your own with {USER_PREFIX}"
                advice = context.diagnostics.hint(name, self.keys, own)
            message = f"unknown key {quoted(name)} in {self.place}; {advice}"
        context.diagnostics.error(line, message)

    def schema(self) -> Schema:
        return {
            "type": "object",
            "properties": {name: key.schema() for name, key in self.keys.items()},
            "patternProperties": {f"^{USER_PREFIX}": {}},
            "additionalProperties": False,
        }


class Named(Kind):
    """Blocks by name, read into `Settings`. Names alone stand for empty blocks."""

    def __init__(self, name: Kind, block: Block, description: str) -> None:
        self.description = description
        self._name = name
        self._block = block

    def read(self, node: Node, key: str, context: Context) -> Any:
        settings = {}
        for name, item in self.entries(node):
            if isinstance(name.value, str) and name.value.startswith(USER_PREFIX):
                if self._looks_like_an_entry(item):
                    message = f"{name.describe()} starts with {USER_PREFIX}, so it would not count"
                    context.diagnostics.error(name.line, f"{message}; rename it, or remove it")
            elif (text := self._name.read(name, key, context)) is not None:
                block = self._block.read(item, text, context)
                settings[text] = Setting(block, name.line, item.size)
        return settings

    def _looks_like_an_entry(self, item: Node) -> bool:
        """Tells the model `x-vector` from a note or a holder of shared settings."""
        if isinstance(item.value, dict) and not item.anchored:
            return not item.value or any(key in self._block.keys for key in item.value)
        return item.null

    @staticmethod
    def entries(node: Node) -> list[tuple[Node, Node]]:
        """Returns each name with its block."""
        if isinstance(node.value, dict):
            return [(Node(name, item.line), item) for name, item in node.value.items()]
        names = node.value if isinstance(node.value, list) else [node]
        return [(name, Node("", name.line, null=True)) for name in names if not name.null]

    def schema(self) -> Schema:
        blocks = {
            "type": "object",
            "patternProperties": {f"^{USER_PREFIX}": {}},
            "additionalProperties": _or_null(self._block.schema()),
        }
        return {"anyOf": [blocks, *ListOf(self._name, "").schema()["anyOf"]]}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [*schema.get("anyOf", [schema]), {"type": "null"}]}


def matching(pattern: str, description: str, schema: Schema | None = None) -> Scalar:
    compiled = re.compile(pattern)

    def parse(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError
        return text

    return Scalar(description, parse, schema or ANY_SCALAR)


TEXT = Scalar("text", str, ANY_SCALAR)
VARIABLE = matching(r"[^=\s]+", "a variable's name", STRING)
