"""Reads a table as scripts write it and as spreadsheets save it again."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_text
from benchplan._formats.csv_text import unguarded
from benchplan._formats.samples import Budget, to_number
from benchplan._model.matching import plain_key

MAX_TABLE_BYTES = 16 * 2**20
# How far down the headings may be, below titles and notes.
MAX_TITLE_LINES = 50
_SEPARATORS = ";,\t|"
_DIGIT_GAP = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_DECIMAL_MARK = {
    ".": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?([eE][+-]?\d+)?"),
    ",": re.compile(r"[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][+-]?\d+)?"),
}
_DECIMAL_COMMA = re.compile(r"[+-]?(\d+,\d*|,\d+)([eE][+-]?\d+)?")
_TOTAL = re.compile(r"(?=[A-Z])(?i:(grand |sub)?total[es]?|average|geomean|gesamt|summe|totaal)")
# Spreadsheets save booleans in their own language.
_BOOLEANS = {
    **dict.fromkeys(["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], "True"),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar"], "False"),
}


@dataclass
class Row:
    """`cells` has every column, under its key."""

    line: int
    cells: dict[str, str]


@dataclass
class Table:
    """`headings` maps each column's key to its own spelling."""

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

    def key_of(self, heading: str) -> str:
        """Returns the key of the column that is spelled so, or else of the one that nearly is."""
        keys = self.keys_like(heading)
        if len(keys) != 1:
            known = ", ".join(self.headings.values())
            message = f"no single column is `{heading}`; spell it as one of {known:.300}"
            raise InputError.at(self.path, self.line, message)
        return keys[0]

    def keys_like(self, heading: str) -> list[str]:
        exact = [key for key, text in self.headings.items() if text == heading]
        wanted = plain_key(heading)
        return exact or [key for key, text in self.headings.items() if plain_key(text) == wanted]

    def without_totals(self, keys: Sequence[str]) -> Table:
        """Drops the last rows if they sum up the others. `keys` say what a row measures."""
        rows = list(self.rows)
        while len(rows) > 1 and _is_total(rows[-1], rows[:-1], keys):
            rows.pop()
        return replace(self, rows=rows)

    def numbers(self, keys: Sequence[str]) -> dict[str, list[str]]:
        """Returns columns with their numbers spelled as Python does; other text is unchanged."""
        marks = {key: self.decimal_marks([key]) for key in keys}
        anywhere = set().union(*marks.values())
        return {
            key: [
                self._respell(_digits(row.cells[key]), marks[key] or anywhere, row.line)
                for row in self.rows
            ]
            for key in keys
        }

    def decimal_marks(self, keys: Sequence[str]) -> set[str]:
        """Returns the decimal marks that the numbers in these columns prove."""
        cells = (_digits(row.cells[key]) for row in self.rows for key in keys)
        return set(map(_decimal_mark, cells)) - {""}

    def _respell(self, cell: str, marks: set[str], line: int) -> str:
        if not _EITHER_MARK.fullmatch(cell):
            return plain_number(cell)
        if len(marks) > 1 or (not marks and "," in cell):
            message = (
                f"{cell} may have a decimal mark or a thousands separator; "
                "save the file with decimal points and no thousands separators"
            )
            raise InputError.at(self.path, line, message)
        return _with_point(cell, min(marks, default="."))


def _is_total(row: Row, others: list[Row], keys: Sequence[str]) -> bool:
    """The word is not enough, as a program may time something that it calls `Total`.

    The row must also lack what the others have: a number under the word, or the other `keys`.
    """
    label = next((key for key in keys if _TOTAL.fullmatch(row.cells[key].rstrip(":"))), None)
    if label is None:
        return False
    for key in keys:
        cell = row.cells[key]
        if key != label and cell:
            total = sum(to_number(other.cells[key]) or 0 for other in others)
            if len(others) < 2 or to_number(cell) != total:
                return False
    return len(keys) > 1 or to_number(others[0].cells[label]) is not None


def plain_number(text: str) -> str:
    """Returns a number that stands alone as Python spells it; text that is in doubt stays."""
    text = _digits(text)
    return _with_point(text, _decimal_mark(text))


def _digits(cell: str) -> str:
    """Takes out the gaps between thousands, and narrows full-width characters."""
    return _DIGIT_GAP.sub("", cell if cell.isascii() else unicodedata.normalize("NFKC", cell))


def _with_point(text: str, mark: str) -> str:
    if mark == ",":
        return text.replace(".", "").replace(",", ".")
    return text.replace(",", "") if mark else text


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
    """Returns the index, separator and keys of the line with the `required` columns, or no keys.

    Where none are required, that is the first line with several cells and some text.
    """
    wanted = {plain_key(heading) for heading in required}
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            if separator in line and not line.startswith("#"):
                cells = _cells(line, separator)
                keys = [plain_key(cell) for cell in cells]
                if len(keys) > 1 and (wanted.issubset(keys) if wanted else _are_headings(cells)):
                    return index, separator, keys
    return 0, "", []


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return line.split(separator)


def _are_headings(cells: list[str]) -> bool:
    """A spreadsheet pads a title, and any row, with blank cells. An index has no heading."""
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) > 1 and any(to_number(cell) is None for cell in filled)


def _find_lone_heading(lines: Sequence[str], heading: str) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        if plain_key(line) == plain_key(heading):
            return index, _SEPARATORS[0], [plain_key(line)]
    return 0, "", []


def table_text(path: Path) -> str:
    if path.suffix.lower() != ".xlsx":
        return read_text(path, MAX_TABLE_BYTES)
    from benchplan._formats.workbook import sheet_as_csv

    return sheet_as_csv(path)


def read_table(path: Path, required: Sequence[str], free_form: bool = False) -> Table:
    """Leaves out titles, blank rows, `#` comments, repeated headings and unnamed columns.

    Args:
        free_form: The user chose the columns. So there may be only one, `n` may stand beside `N`,
            and a key is the heading itself rather than its `plain_key`.
    """
    lines = list(io.StringIO(table_text(path)))
    start, separator, keys = find_headings(lines, required)
    if not keys and free_form and len(required) == 1:
        start, separator, keys = _find_lone_heading(lines, required[0])
    if not keys:
        wanted = f"the headings {', '.join(required)}" if required else "headings"
        message = f"no row has {wanted}; check the file and its format"
        raise InputError.at(path, 1, message)
    records = _records(path, lines, start, separator)
    headings = next(records)[1]
    keys = ["" if text.startswith("Unnamed: ") else text for text in headings]
    keys = keys if free_form else list(map(plain_key, keys))
    for index, key in enumerate(keys):
        if key and key in keys[:index]:
            raise InputError.at(path, start + 1, f"two columns are `{headings[index]}`; delete one")
    named = {key: text for key, text in zip(keys, headings, strict=True) if key}
    table = Table(path, start + 1, named, [])
    budget = Budget(path)
    for line, cells in records:
        if _is_a_note(cells, len(keys), free_form) or cells == headings:
            continue
        if any(cells[len(keys) :]):
            message = f"more cells than headings; put quotes round a value with {separator!r} in it"
            raise InputError.at(path, line, message)
        budget.spend("series", 1, line)
        cells += [""] * (len(keys) - len(cells))
        table.rows.append(Row(line, dict(zip(keys, cells, strict=False))))
    return table


def _is_a_note(cells: list[str], columns: int, free_form: bool) -> bool:
    if any(cells[1:]):
        return False
    # In a narrow table, such a row is rather one that lacks its value.
    may_be_a_row = free_form and len(cells) == columns <= 2 and cells[0] and " " not in cells[0]
    return not may_be_a_row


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
