"""Reads a file or a folder, in any format, into series and checks."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._base.text import open_text, read_json
from benchplan._formats.folders import Part, joined
from benchplan._formats.format import (
    FORMATS,
    DocumentFormat,
    LogFormat,
    NoResultsError,
    Source,
    TableFormat,
    file_formats,
    is_user_file,
    read_source,
)
from benchplan._formats.json_tool import JsonTool, json_objects
from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import parse_object
from benchplan._formats.table import MAX_TITLE_LINES, table_text
from benchplan._model.case import Reading
from benchplan._model.report import COLLECTED_FOLDER, CONTROL_FOLDER, LOG_FILE
from benchplan._model.series import Measurements
from benchplan._model.statistics import check_names

_HEAD_CHARACTERS = 2**16


def read(path: Path, reading: Reading | None = None, name: str = "") -> Measurements:
    """Reads a file, or the results among a folder's files. Finding nothing is an error.

    Args:
        reading: None, or an empty `format`, detects the format.
        name: The case name of a profiler log, in place of the file's stem.
    """
    reading = reading or Reading()
    _check(reading)
    if path.is_dir():
        files = result_files(path, reading).items()
        parts = (_read_saved(file, format, reading, name) for file, format in files)
        return require_results(joined(path, parts, reading), path, reading)
    format = reading.format or _detect(path, reading)
    result = _read_saved(path, format, reading, name).measured if format else Measurements()
    return require_results(result, path, reading, format)


def read_launch(results: Path, output: Source, reading: Reading) -> Measurements:
    """Looks among a launch's files, and in what it printed, wherever its format may be."""
    format = FORMATS.get(reading.format)
    if reading.files:
        return _read_collected(results / COLLECTED_FOLDER, reading, output.name)
    if format.in_output and not format.in_results:
        return require_results(read_source(output, format, reading), output.path, reading)
    try:
        return read(results, reading, output.name)
    except NoResultsError:
        # A folder that is judged afterwards may have no log.
        if not (format.in_output and output.path.exists()):
            raise
    return require_results(read_source(output, format, reading), results, reading)


def _read_collected(folder: Path, reading: Reading, workload: str) -> Measurements:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    if not paths:
        raise NoResultsError(f"the workload wrote no result file like {', '.join(reading.files)}")
    if len(paths) == 1:
        return read(paths[0], reading, workload)
    # Several profiler logs are told apart, and their operators found, by their own names.
    parts = (Part(path, FORMATS.get(reading.format), read(path, reading)) for path in paths)
    return joined(folder, parts, reading)


def require_results(
    result: Measurements, path: Path, reading: Reading, detected: str = ""
) -> Measurements:
    if result.series or result.checks:
        return result
    expected = _expected(path, detected or reading.format)
    raise NoResultsError.at(
        path, None, f"no results found; expected {expected}{_hint(path, reading)}"
    )


def result_files(folder: Path, reading: Reading) -> dict[Path, str]:
    """Returns the files to read and their formats, without those that repeat others' results."""
    chosen = [FORMATS.get(reading.format)] if reading.format else list(FORMATS.all().values())
    suffixes = {suffix for format in chosen for suffix in format.suffixes}
    # Beside a run's log, this folder is the other side's.
    controls = {log.parent / CONTROL_FOLDER for log in folder.rglob(LOG_FILE)}
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes and path.is_file() and not path.name.startswith(".")
        if controls.isdisjoint(path.parents)
    ]
    if reading.format and chosen[0].takes_any_file:
        return dict.fromkeys(paths, reading.format)
    formats = _with_neighbours({path: _detect(path, reading) for path in paths})
    wanted = {reading.format} if reading.format else _not_superseded(set(formats.values()) - {""})
    return {
        path: format
        for path, format in formats.items()
        if format in wanted and not FORMATS.get(format).repeats_other_files(path)
    }


def _check(reading: Reading) -> None:
    try:
        check_names(reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None
    if reading.format and not (is_user_file(reading.format) or reading.format in FORMATS.names()):
        known = ", ".join(file_formats())
        raise InputError(f"unknown format {reading.format!r}; use one of {known}, or a .py file")


def _expected(path: Path, format: str) -> str:
    if format:
        return FORMATS.get(format).expects
    if path.suffix.lower() in (".csv", ".xlsx"):
        tables = [item for item in FORMATS.all().values() if ".csv" in item.suffixes]
        known = "; or expected ".join(item.expects for item in tables if not item.options)
        return f"{known}. For any other table, choose the format `csv` and name its columns"
    return f"one of the formats {', '.join(file_formats())}"


def _hint(path: Path, reading: Reading) -> str:
    """Names the format that is there, where another was asked for."""
    if not reading.format:
        return ""
    try:
        found = result_files(path, Reading()) if path.is_dir() else {path: _detect(path, Reading())}
    except InputError:
        return ""
    others = set(found.values()).intersection(file_formats()) - {reading.format}
    return f", but what is there has the format {min(others)}" if others else ""


def _detect(path: Path, reading: Reading) -> str:

    return detect(path, reading)


def _read_saved(path: Path, format_name: str, reading: Reading, name: str) -> Part:
    format = FORMATS.get(format_name)
    result = read_source(Source(path, name, is_output=path.name == LOG_FILE), format, reading)
    if result.exception is not None:
        message = f"the workload failed: {printable_line(result.exception)}; run it again"
        raise InputError.at(path, 1, message)
    return Part(path, format, result)


def _with_neighbours(formats: dict[Path, str]) -> dict[Path, str]:
    """Where only the look of its numbers marks a table, it speaks for those beside it too."""
    unmarked = {
        (path.parent, path.suffix): name
        for path, name in formats.items()
        if name and isinstance(format := FORMATS.get(name), TableFormat) and format.takes_any_file
    }
    return {
        path: name or unmarked.get((path.parent, path.suffix), "") for path, name in formats.items()
    }


def _not_superseded(names: set[str]) -> set[str]:
    return {
        name
        for name in names
        if not any(
            fnmatchcase(name, pattern)
            for other in names - {name}
            for pattern in FORMATS.get(other).supersedes
        )
    }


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
