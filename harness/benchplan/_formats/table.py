"""Reads a table as scripts write it and as spreadsheets save it again."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_text
from benchplan._formats.csv_text import unguarded
from benchplan._formats.samples import Budget
from benchplan._model.matching import plain_key

MAX_TABLE_BYTES = 16 * 2**20
# How far down the headings may be, below titles and notes.
MAX_TITLE_LINES = 50
_SEPARATORS = ";,\t|"
_DIGIT_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"[+-]?(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|\d{1,3}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+,\d*|,\d+)([eE][+-]?\d+)?")
# Spreadsheets save booleans in their own language.
_BOOLEANS = {
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], "True"),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], "False"),
}


@dataclass
class Row:
    """`cells` has every column, under its `plain_key`."""

    line: int
    cells: dict[str, str]


@dataclass
class Table:
    """`headings` maps each column's `plain_key` to its own spelling."""

    path: Path
    line: int
    headings: dict[str, str]
    rows: list[Row]

    def text(self, row: Row, key: str) -> str:
        """Returns a cell that may not be blank."""
        if not row.cells[key]:
            message = f"`{self.headings[key]}` is blank; fill it in, or delete the row"
            raise InputError.at(self.path, row.line, message)
        return row.cells[key]

    def numbers(self, keys: Sequence[str]) -> dict[str, list[str]]:
        """Returns columns with their numbers spelled as Python does; other text is unchanged."""
        marks = {key: self.decimal_marks([key]) for key in keys}
        anywhere = set().union(*marks.values())
        return {
            key: [
                self._respell(_DIGIT_GAP.sub("", row.cells[key]), marks[key] or anywhere, row.line)
                for row in self.rows
            ]
            for key in keys
        }

    def decimal_marks(self, keys: Sequence[str]) -> set[str]:
        """Returns the decimal marks that the numbers in these columns prove."""
        cells = (_DIGIT_GAP.sub("", row.cells[key]) for row in self.rows for key in keys)
        return set(map(_decimal_mark, cells)) - {""}

    def _respell(self, cell: str, marks: set[str], line: int) -> str:
        mark = _decimal_mark(cell)
        if _EITHER_MARK.fullmatch(cell):
            if len(marks) > 1 or (not marks and "," in cell):
                message = (
                    f"{cell} may have a decimal mark or a thousands separator; "
                    "save the file with decimal points and no thousands separators"
                )
                raise InputError.at(self.path, line, message)
            mark = min(marks, default=".")
        if mark == ",":
            return cell.replace(".", "").replace(",", ".")
        return cell.replace(",", "") if mark else cell


def untranslated(cell: str, decimal_commas: bool = True) -> str:
    """Returns a parameter as it was before a spreadsheet saved it in its own language."""
    if decimal_commas and _DECIMAL_COMMA.fullmatch(cell):
        return cell.replace(",", ".")
    return _BOOLEANS.get(cell.casefold(), cell)


def _decimal_mark(cell: str) -> str:
    """Returns the decimal mark that a cell proves; empty if it proves none."""
    marks = [mark for mark, pattern in _WITH_DECIMAL_MARK.items() if pattern.fullmatch(cell)]
    return marks[0] if len(marks) == 1 else ""


def find_headings(lines: Sequence[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Returns the index, separator and keys of the line with the `required` columns, or no keys."""
    wanted = {plain_key(heading) for heading in required}
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            keys = [plain_key(cell) for cell in line.split(separator)]
            if len(keys) > 1 and wanted.issubset(keys) and not line.startswith("#"):
                return index, separator, keys
    return 0, "", []


def table_text(path: Path) -> str:
    if path.suffix.lower() != ".xlsx":
        return read_text(path, MAX_TABLE_BYTES)
    from benchplan._formats.workbook import sheet_as_csv

    return sheet_as_csv(path)


def read_table(path: Path, required: Sequence[str]) -> Table:
    """Leaves out titles, blank rows, `#` comments, repeated headings and unnamed columns."""
    lines = list(io.StringIO(table_text(path)))
    start, separator, keys = find_headings(lines, required)
    if not keys:
        message = f"no row has the headings {', '.join(required)}; check the file and its format"
        raise InputError.at(path, 1, message)
    records = _records(path, lines, start, separator)
    headings = next(records)[1]
    keys = ["" if text.startswith("Unnamed: ") else plain_key(text) for text in headings]
    for index, key in enumerate(keys):
        if key and key in keys[:index]:
            raise InputError.at(path, start + 1, f"two columns are `{headings[index]}`; delete one")
    named = {key: text for key, text in zip(keys, headings, strict=True) if key}
    table = Table(path, start + 1, named, [])
    budget = Budget(path)
    for line, cells in records:
        if not any(cells[1:]) or cells == headings:
            continue
        if any(cells[len(keys) :]):
            message = f"more cells than headings; put quotes round a value with {separator!r} in it"
            raise InputError.at(path, line, message)
        budget.spend("series", 1, line)
        cells += [""] * (len(keys) - len(cells))
        table.rows.append(Row(line, dict(zip(keys, cells, strict=False))))
    return table


def _records(
    path: Path, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    uncommented = ("" if line.lstrip().startswith("#") else line for line in lines)
    reader = csv.reader(
        islice(uncommented, start, None), delimiter=separator, skipinitialspace=True
    )
    line = start + 1
    try:
        for cells in reader:
            if cells and lines[line - 1].count('"') % 2 and start + reader.line_num == len(lines):
                _refuse_open_quote(path, lines[line - 1 :], line)
            yield line, [unguarded(cell.strip()) for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError.at(path, line, f"not a table ({error}); check its quotes") from None


def _refuse_open_quote(path: Path, rest: list[str], line: int) -> None:
    """A quote that never closes would swallow every later row."""
    if sum(text.count('"') for text in rest) % 2:
        raise InputError.at(path, line, "a quote is never closed; close or remove it")
