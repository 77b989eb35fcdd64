"""Tells a file's format from its content."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.text import open_text, read_json
from benchplan._formats import dynamo, observer, op_summary
from benchplan._formats.lines import numbered_lines
from benchplan._formats.plaidml import COMPILE, EXECUTION
from benchplan._formats.profiler_log import CPU_HEADING, END_TO_END_LINE
from benchplan._formats.records import entries, parse_object
from benchplan._formats.table import MAX_TITLE_LINES, find_headings, table_text
from benchplan._model.case import Reading
from benchplan._model.matching import plain_key

_HEAD_CHARACTERS = 2**16
_DOCUMENT_KEYS = ("format_version", "benchmarks")
_PLAIDML_KEYS = frozenset([EXECUTION, COMPILE, "duration_per_example", "exception"])
_DYNAMO_RESULTS = frozenset(plain_key(key) for key in ("accuracy", *dynamo.METRICS))


def detect(path: Path, reading: Reading) -> str:
    """Returns the name of the format; empty when the file holds no results."""
    if path.suffix.lower() == ".xlsx":
        return _table_format(table_text(path))
    with open_text(path) as stream:
        head = stream.read(_HEAD_CHARACTERS)
    if _is_one_document(path, head):
        return _document_format(read_json(path))
    return _table_format(head) or _log_format(path, reading)


def _is_one_document(path: Path, head: str) -> bool:
    first, _, rest = head.strip().partition("\n")
    record, after = parse_object(first)
    if not first.startswith("{") or entries(record) or (after != first and rest):
        return False
    return path.suffix.lower() == ".json" or any(f'"{key}"' in head for key in _DOCUMENT_KEYS)


def _document_format(data: dict[str, object]) -> str:
    if "format_version" in data:
        return "stored" if "series" in data or "status" in data else ""
    if isinstance(rows := data.get("benchmarks"), list):
        if "machine_info" in data or any(isinstance(row, dict) and "stats" in row for row in rows):
            return "pytest_benchmark"
        return "google_benchmark" if all(isinstance(row, dict) for row in rows) else ""
    return "" if _PLAIDML_KEYS.isdisjoint(data) else "plaidml"


def _table_format(head: str) -> str:
    lines = head.split("\n", MAX_TITLE_LINES)
    if find_headings(lines, [op_summary.CASE_HEADING])[2]:
        return "op_summary"
    return "" if _DYNAMO_RESULTS.isdisjoint(find_headings(lines, dynamo.HEADINGS)[2]) else "dynamo"


def _log_format(path: Path, reading: Reading) -> str:
    """A marker outranks the rest, since a workload may print a profile beside its records."""
    markers = observer.markers(reading)
    found = ""
    for _, line in numbered_lines(path, markers):
        if "{" in line:
            for marker in markers:
                if marker in line:
                    return "observer"
            if not found and entries(parse_object(line)[0]):
                found = "json"
        elif not found and (
            CPU_HEADING in line or ("E2E" in line and END_TO_END_LINE.search(line))
        ):
            found = "profiler"
    return found
