"""Any table whose columns the plan names."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator

from benchplan._base.errors import InputError
from benchplan._formats.folders import configuration, counts_runs
from benchplan._formats.format import Format, Source
from benchplan._formats.samples import gathered, measured, to_number
from benchplan._formats.table import Table, plain_number, read_table, untranslated
from benchplan._model.case import Columns, Reading
from benchplan._model.matching import plain_value
from benchplan._model.series import Measurements, Series

_DOTTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")


class Csv(Format):
    expects = "rows under the headings that `columns` names"
    suffixes = (".csv", ".tsv")
    in_output = True
    in_results = True
    takes_any_file = True
    options = ("columns",)

    def read(self, source: Source, reading: Reading) -> Measurements:
        columns = reading.columns
        assert columns is not None
        if not source.path.stat().st_size:
            return Measurements()
        table = read_table(source.path, [*columns.params, *columns.values], free_form=True)
        return gathered(source.path, _series(table, columns))


def _series(table: Table, columns: Columns) -> Iterator[Series]:
    param_keys = {name: table.key_of(name) for name in columns.params}
    value_keys = {name: table.key_of(name) for name in columns.values}
    table = table.without_totals(list(param_keys.values()))
    ignored = [key for name in columns.ignore for key in table.keys_like(name)]
    named = {*param_keys.values(), *value_keys.values(), *ignored}
    counters = [key for key, heading in table.headings.items() if counts_runs(heading)]
    unnamed = [key for key in table.headings if key not in named and key not in counters]
    never_fractions = [key for key in unnamed if not _has_fractions(table, key)]
    numbers = table.numbers(list(value_keys.values()))
    marks = table.decimal_marks(list(value_keys.values()))
    # Rows with equal parameters are samples of one thing.
    groups: dict[Hashable, tuple[dict[str, str], list[int]]] = {}
    for index, row in enumerate(table.rows):
        cells = {name: row.cells[key] for name, key in param_keys.items() if row.cells[key]}
        params = {name: _parameter(cell, marks) for name, cell in cells.items()}
        alike = tuple((name, _spelled_alike(value)) for name, value in params.items())
        groups.setdefault(alike, (params, []))[1].append(index)
    for params, indexes in groups.values():
        runs = {tuple(table.rows[index].cells[key] for key in counters) for index in indexes}
        # Among rows that say which run they are, a column with fractions is another measurement.
        for key in never_fractions if len(runs) == len(indexes) else unnamed:
            _refuse_unlike_rows(table, indexes, key)
        for name, key in value_keys.items():
            yield measured(name, params, columns.values[name], [numbers[key][i] for i in indexes])


def _parameter(cell: str, decimal_marks: set[str]) -> str:
    if decimal_marks == {","} and _DOTTED_THOUSANDS.fullmatch(cell):
        return cell.replace(".", "")
    return untranslated(cell, "," in decimal_marks)


def _has_fractions(table: Table, key: str) -> bool:
    numbers = (to_number(plain_number(row.cells[key])) for row in table.rows)
    return any(number and not number.is_integer() for number in numbers)


def _spelled_alike(value: str) -> str:
    return value if to_number(value) is None else plain_value(value)


def _refuse_unlike_rows(table: Table, indexes: list[int], key: str) -> None:
    """A forgotten parameter would put different things into one median."""
    first_rows: dict[Hashable, int] = {}
    for index in indexes:
        row = table.rows[index]
        if value := configuration(row.cells[key]):
            first_rows.setdefault(plain_value(value), row.line)
        if len(first_rows) > 1:
            message = (
                f"this row and that in line {min(first_rows.values())} have the same `params`, but "
                f"differ in `{table.headings[key]}`; add that column to `params`, or to `ignore`"
            )
            raise InputError.at(table.path, row.line, message)


FORMAT = Csv()
