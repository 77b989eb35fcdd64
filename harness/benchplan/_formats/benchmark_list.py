"""The JSON layout that Google Benchmark and pytest-benchmark share."""

from __future__ import annotations

from typing import Any, ClassVar

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._formats.format import DocumentFormat, Source


class BenchmarkList(DocumentFormat):
    """`written_by` is the flag that writes such a file."""

    expects = "at least one benchmark"
    telltale_key = "benchmarks"
    written_by: ClassVar[str]

    def benchmarks(self, source: Source) -> list[dict[str, Any]]:
        document = read_json(source.path)
        if not has_benchmarks(document) or not all(
            isinstance(row.get("name"), str) for row in document["benchmarks"]
        ):
            message = f"no list of named `benchmarks`; write the file with {self.written_by}"
            raise InputError.at(source.path, 1, message)
        return list(document["benchmarks"])


def has_benchmarks(document: Any) -> bool:
    rows = document.get("benchmarks") if isinstance(document, dict) else None
    return isinstance(rows, list) and all(isinstance(row, dict) for row in rows)


def has_statistics(document: dict[str, Any]) -> bool:
    """Only pytest-benchmark's has."""
    return "machine_info" in document or any("stats" in row for row in document["benchmarks"])
