"""Tells a file's format from its content."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.text import open_text, read_json
from benchplan._formats.format import FORMATS, DocumentFormat, LogFormat, Source, TableFormat
from benchplan._formats.json_tool import JsonTool, json_objects
from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import parse_object
from benchplan._formats.table import MAX_TITLE_LINES, table_text
from benchplan._model.case import Reading

_HEAD_CHARACTERS = 2**16


def detect(path: Path, reading: Reading) -> str:
    """Returns the name of the format; empty when the file holds no results."""
    if path.exists() and not path.is_file():
        raise InputError.at(path, None, "a pipe can be read only once; save it to a file first")
    if path.suffix.lower() == ".xlsx":
        return _table_format(table_text(path))
    with open_text(path) as stream:
        head = stream.read(_HEAD_CHARACTERS)
    if _is_json(path, head, reading):
        return _json_format(path)
    return _table_format(head) or _log_format(path, reading) or _printed_json_format(path, head)


def _is_json(path: Path, head: str, reading: Reading) -> bool:
    """Whether the file is JSON from its start, and no log of records."""
    first, _, rest = head.strip().partition("\n")
    if any(format.sniff(first, reading) for format in _logs().values()):
        return False
    is_named_so = path.suffix.lower() == ".json"
    if first.startswith("["):
        # A trace is a list too, and may be far larger than the limit.
        return is_named_so and _has_telltale(head, _tools().values())
    record, after = parse_object(first)
    if after != first and rest:
        is_a_tools = any(tool.sniff(record) for tool in _tools().values())
        return first.startswith("{") and is_a_tools
    return first.startswith("{") and (is_named_so or _has_telltale(head, _documents().values()))


def _has_telltale(head: str, formats: Iterable[DocumentFormat]) -> bool:
    return any(f'"{format.telltale_key}"' in head for format in formats if format.telltale_key)


def _json_format(path: Path) -> str:
    try:
        document = read_json(path)
    except InputError:
        # Tools also write several values into one file.
        if found := _tool_format(path):
            return found
        raise
    if isinstance(document, list):
        return _only(path, _claims(document, _tools()))
    return _only(path, _claims([document], _documents()))


def _printed_json_format(path: Path, head: str) -> str:
    """A log may quote JSON that is no result, and need not quote it whole."""
    if _has_telltale(head, _tools().values()):
        with contextlib.suppress(InputError):
            return _tool_format(path)
    return ""


def _tool_format(path: Path) -> str:
    entries = [entry for _, entries in json_objects(Source(path)) for entry in entries]
    return _only(path, _claims(entries, _tools()))


def _claims(entries: list[Any], formats: dict[str, DocumentFormat]) -> list[str]:
    objects = [entry for entry in entries if isinstance(entry, dict)]
    return [name for name, format in formats.items() if any(map(format.sniff, objects))]


def _table_format(head: str) -> str:
    lines = head.split("\n", MAX_TITLE_LINES)
    claims = {name: format for name, format in _tables().items() if format.sniff(lines)}
    # Headings are better evidence than the look of the numbers.
    by_headings = [name for name, format in claims.items() if not format.takes_any_file]
    return next(iter(by_headings or claims), "")


def _only(path: Path, names: list[str]) -> str:
    """Our own files, and PlaidML's, may hold any other keys."""
    ours = [name for name in names if name not in _tools()]
    if len(names) > 1 and not ours:
        message = f"it has parts of the formats {' and '.join(names)}; write each to its own file"
        raise InputError.at(path, 1, message)
    return next(iter(ours or names), "")


def _log_format(path: Path, reading: Reading) -> str:
    candidates = _logs()
    decisive = {name: format for name, format in candidates.items() if format.decisive}
    telltales = [text for format in decisive.values() for text in format.telltales(reading)]
    found = ""
    for _, line in numbered_lines(Source(path), telltales):
        for name, format in (decisive if found else candidates).items():
            if format.sniff(line, reading):
                if format.decisive:
                    return name
                found = found or name
    return found


def _logs() -> dict[str, LogFormat]:
    return {name: item for name, item in FORMATS.all().items() if isinstance(item, LogFormat)}


def _tables() -> dict[str, TableFormat]:
    return {name: item for name, item in FORMATS.all().items() if isinstance(item, TableFormat)}


def _documents() -> dict[str, DocumentFormat]:
    return {name: item for name, item in FORMATS.all().items() if isinstance(item, DocumentFormat)}


def _tools() -> dict[str, DocumentFormat]:
    return {name: item for name, item in FORMATS.all().items() if isinstance(item, JsonTool)}
