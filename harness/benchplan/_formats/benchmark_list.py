"""The JSON layout that Google Benchmark and pytest-benchmark share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.text import read_json


def read_benchmarks(path: Path, flag: str) -> list[dict[str, Any]]:
    """Returns the named objects under `benchmarks`. `flag` is what writes such a file."""
    data = read_json(path)
    rows = data.get("benchmarks") if isinstance(data, dict) else None
    if not isinstance(rows, list) or not all(
        isinstance(row, dict) and isinstance(row.get("name"), str) for row in rows
    ):
        raise InputError.at(path, 1, f"no list of named `benchmarks`; write the file with {flag}")
    return rows
