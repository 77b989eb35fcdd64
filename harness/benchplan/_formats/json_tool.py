"""What the formats of tools that write JSON share: one object, a list, or one on each line."""

from __future__ import annotations

import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from benchplan._base.errors import InputError
from benchplan._base.text import MAX_JSON_BYTES, open_output, open_text, read_text
from benchplan._formats.format import DocumentFormat, Source
from benchplan._formats.samples import gathered
from benchplan._model.case import Reading
from benchplan._model.codec import decode
from benchplan._model.series import Check, Measurements, Series

T = TypeVar("T")
Item = Series | Check

# An object or a list of them; not `[INFO]`, nor a dictionary as Python prints it.
_OPENING = r'(?:\[\s*)?\{\s*(?:"|\}|\Z)'
_AT_LINE_START = re.compile(rf"^[ \t]*(?P<value>{_OPENING})", re.MULTILINE)
_ADJOINING = re.compile(rf"[ \t]*(?P<value>{_OPENING})")
_DECODER = json.JSONDecoder()


class JsonTool(DocumentFormat, Generic[T]):
    """`layout` is the type of one object. `written_by` is the flag that makes the tool write it."""

    suffixes = (".json", ".jsonl")
    in_output = True
    in_results = True
    has_side_figures = True
    layout: type[T]
    written_by: ClassVar[str]

    @abstractmethod
    def items(self, records: list[T], source: Source, reading: Reading) -> Iterator[Item]: ...

    def read(self, source: Source, reading: Reading) -> Measurements:
        records = [
            self._decoded(entry, source.path, line)
            for line, entries in json_objects(source)
            if any(map(self.sniff, entries))
            for entry in entries
        ]
        return gathered(source.path, self.items(records, source, reading))

    def _decoded(self, entry: dict[str, Any], path: Path, line: int) -> T:
        try:
            return decode(entry, self.layout)
        except ValueError as error:
            message = f"{error}; write the file with {self.written_by}"
            raise InputError.at(path, line, message) from None


def json_objects(source: Source) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Yields the line and the objects of each JSON value that starts a line, among other output."""
    text = json_text(source)
    end = start = 0
    line = 1
    while found := _ADJOINING.match(text, end) or _AT_LINE_START.search(text, end):
        line += text.count("\n", start, found.start("value"))
        start = found.start("value")
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            cause = "it may be cut off, or mixed with other output"
            message = f"not valid JSON ({error.msg}); {cause}, so write it again"
            raise InputError.at(source.path, error.lineno, message) from None
        except (RecursionError, ValueError):
            message = "JSON with nesting or numbers beyond the limits; simplify it"
            raise InputError.at(source.path, line, message) from None
        entries = value if isinstance(value, list) else [value]
        yield line, [entry for entry in entries if isinstance(entry, dict)]


def json_text(source: Source) -> str:
    if source.path.suffix.lower() == ".json":
        return read_text(source.path, MAX_JSON_BYTES)
    opener = open_output if source.is_output else open_text
    with opener(source.path) as stream:
        if source.path.stat().st_size > MAX_JSON_BYTES:
            message = f"larger than the limit of {MAX_JSON_BYTES:,} bytes; write the JSON to a file"
            raise InputError.at(source.path, 1, message)
        return stream.read()


def has_rows_with(document: dict[str, Any], key: str, *fields: str) -> bool:
    """Whether `key` is a list in which an object has one of these fields."""
    rows = document.get(key)
    return isinstance(rows, list) and any(
        isinstance(row, dict) and field in row for row in rows for field in fields
    )
