"""The CSV of `triton.testing.perf_report`: a series for each line at each point of the axes."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from unicodedata import normalize

from benchplan._base.errors import InputError
from benchplan._formats.format import Source, TableFormat
from benchplan._formats.samples import gathered, timed, to_number
from benchplan._formats.table import Table, read_table, untranslated
from benchplan._model.case import Reading
from benchplan._model.direction import direction_of
from benchplan._model.matching import plain_value
from benchplan._model.series import Measurements, Series

# Newer releases head a column `LINE (YLABEL)`, where the label may be such as `Time (ms)`.
_LABELLED = re.compile(r"(.+?) \(((?:[^()]|\([^()]*\))*)\)")
_UNIT_IN_LABEL = re.compile(r"[(\[]([^()\[\]]+)[)\]]")
_WHOLE_FLOAT = re.compile(r"\d+\.0+")
_FLOAT = re.compile(r"-?\d+\.(\d+)")
_DECIMALS = 6
# What `diff_col` adds: one line less the other.
_DIFFERENCE = "Diff"


class Triton(TableFormat):
    expects = "rows under the axes and lines of a Triton `perf_report`"
    takes_any_file = True
    driver = "do_bench"

    def sniff(self, first_lines: list[str]) -> bool:
        """Triton prints every float with six decimals, and whole axes as floats too."""
        try:
            headings, *rows = [row for row in csv.reader(first_lines[:-1] or first_lines) if row]
        except (csv.Error, ValueError):
            return False
        if len(headings) < 2 or not rows or to_number(headings[-1]) is not None:
            return False
        if any(len(row) != len(headings) for row in rows):
            return False
        floats = [found for row in rows for cell in row if (found := _FLOAT.fullmatch(cell))]
        signs = [
            {len(found[1]) for found in floats} == {_DECIMALS},
            all(_WHOLE_FLOAT.fullmatch(row[0]) for row in rows),
            bool(_labelled_lines(headings)),
        ]
        return sum(signs) > 1

    def read(self, source: Source, reading: Reading) -> Measurements:
        return gathered(source.path, _series(read_table(source.path, [], free_form=True)))


def _series(table: Table) -> Iterator[Series]:
    headings = [heading for heading in table.headings if heading != _DIFFERENCE]
    if len(headings) < 2:
        raise InputError.at(table.path, table.line, "no column follows the axis; check the file")
    lines = _lines(table, headings)
    axes = [heading for heading in headings if heading not in lines]
    table = table.without_totals(axes)
    numbers = table.numbers(headings)
    if all(to_number(cell) is None for heading in lines for cell in numbers[heading]):
        message = f"no number stands under `{[*lines][-1]:.80}`; check the file and its format"
        raise InputError.at(table.path, table.line, message)
    for index in range(len(table.rows)):
        params = {axis: _axis_value(numbers[axis][index]) for axis in axes}
        for heading, (name, unit) in lines.items():
            yield timed(name, params, unit, [numbers[heading][index]])


def _lines(table: Table, headings: list[str]) -> dict[str, tuple[str, str]]:
    """Returns the name and unit under each heading that is a line."""
    numbers = table.numbers(headings)
    measured = [heading for heading in headings if not all(map(_is_axis_value, numbers[heading]))]
    lines = headings[_count_axes([numbers[heading] for heading in headings]) :]
    labelled = _labelled_lines(headings)
    # In `Torch,Triton (fused)` the brackets are part of a name, and no label.
    must_be_labelled = set(measured if len(labelled) > 1 else lines) - {headings[0]}
    if labelled and (_has_direction(labelled) or labelled.keys() >= must_be_labelled):
        return labelled
    if headings[0] in measured and headings[-1] not in measured:
        message = "the axes do not come first; restore Triton's order, or choose the format `csv`"
        raise InputError.at(table.path, table.line, message)
    return {heading: (heading, "") for heading in lines}


def _count_axes(columns: list[list[str]]) -> int:
    """Without a label nothing marks the axes, and a line may hold whole numbers too.

    A column in doubt counts as a line, since an axis that is judged is only a tie.
    """
    count = 1
    for column in columns[1:-1]:
        axes = columns[:count]
        rows_repeat = len(set(zip(*axes, strict=True))) < len(column)
        is_needed = rows_repeat and all(map(_is_axis_value, column))
        # Only beside words does Triton print integers as such.
        is_integer = any(map(_has_words, axes)) and all(cell.isdecimal() for cell in column)
        is_shown = is_needed or is_integer or column == axes[-1]
        if not (any(map(_has_words, columns[count:-1])) or is_shown):
            break
        count += 1
    return count


def _has_words(column: list[str]) -> bool:
    return all(map(_is_axis_value, column)) and None in map(to_number, column)


def _labelled_lines(headings: list[str]) -> dict[str, tuple[str, str]]:
    """Returns the name and unit under each heading that ends with the plot's label."""
    found = {heading: _LABELLED.fullmatch(normalize("NFKC", heading)) for heading in headings}
    label = next((match[2] for text in headings[:0:-1] if (match := found[text])), None)
    if label is None:
        return {}
    inner = _UNIT_IN_LABEL.search(label)
    unit = inner[1] if inner else label
    lines = {text: (match[1], unit) for text, match in found.items() if match and match[2] == label}
    if len(lines) == len(headings):  # The first axis is in the same unit.
        del lines[headings[0]]
    return lines


def _has_direction(lines: dict[str, tuple[str, str]]) -> bool:
    _, unit = next(iter(lines.values()))
    return direction_of(Series("", unit=unit), {}) != "guess"


def _is_axis_value(cell: str) -> bool:
    number = to_number(cell)
    return cell.lower() not in ("", "nan", "inf") if number is None else number.is_integer()


def _axis_value(cell: str) -> str:
    return untranslated(cell) if to_number(cell) is None else plain_value(cell)


FORMAT = Triton()
