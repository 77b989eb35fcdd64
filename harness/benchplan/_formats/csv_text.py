"""Writes CSV in which text stays text, and takes the guard off again."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable

from benchplan._formats.samples import to_number

# What would be run as a formula or skipped as a comment, with any apostrophes already before it.
_NEEDS_GUARD = re.compile(r"'*[=+\-@#\t\r]")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=";", lineterminator="\n")
    writer.writerows([_guarded(cell) for cell in row] for row in rows)
    return text.getvalue()


def unguarded(text: str) -> str:
    return text.removeprefix("'") if _NEEDS_GUARD.match(text) else text


def _guarded(cell: object) -> object:
    risky = isinstance(cell, str) and _NEEDS_GUARD.match(cell) and to_number(cell) is None
    return f"'{cell}" if risky else cell
