"""Tells a file's format from its content."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import open_text, read_json
from benchplan._formats.format import FORMATS, DocumentFormat, LogFormat, Source, TableFormat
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
    if _is_one_document(path, head, reading):
        document = read_json(path)
        formats = _documents()
        return next((name for name, format in formats.items() if format.sniff(document)), "")
    return _table_format(head) or _log_format(path, reading)


def _is_one_document(path: Path, head: str, reading: Reading) -> bool:
    first, _, rest = head.strip().partition("\n")
    starts_json_lines = parse_object(first)[1] != first and bool(rest)
    logs = _logs().values()
    if not first.startswith("{") or starts_json_lines or any(f.sniff(first, reading) for f in logs):
        return False
    documents = _documents().values()
    keys = [f'"{format.telltale_key}"' for format in documents if format.telltale_key]
    return path.suffix.lower() == ".json" or any(key in head for key in keys)


def _table_format(head: str) -> str:
    lines = head.split("\n", MAX_TITLE_LINES)
    formats = _tables()
    return next((name for name, format in formats.items() if format.sniff(lines)), "")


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
