"""The operator summary CSV of torch-xpu-ops, read and written."""

from __future__ import annotations

import re
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._formats.csv_text import csv_text
from benchplan._formats.format import Source, TableFormat
from benchplan._formats.samples import timed
from benchplan._formats.table import Row, Table, find_headings, read_table, untranslated
from benchplan._model import operators
from benchplan._model.case import Reading
from benchplan._model.matching import OCCURRENCE, plain_key, plain_value
from benchplan._model.operators import CASE_HEADING
from benchplan._model.series import Measurements, Series
from benchplan._model.units import conversion

_CASE = plain_key(CASE_HEADING)
_TIME = re.compile(r"(e2eforward|e2etotal|)time([num\u03bc]?s)")
_KINDS = {plain_key(kind): kind for kind in ("", *operators.END_TO_END)}
_KNOWN = {plain_key(name): name for name in (*operators.PARAMETERS, operators.BACKWARD)}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class OpSummary(TableFormat):
    expects = "rows under case_name and time(us)"

    def sniff(self, first_lines: list[str]) -> bool:
        return bool(find_headings(first_lines, [CASE_HEADING])[2])

    def is_repeated_across_files(self, series: Series) -> bool:
        """The forward and the backward summary both carry each end-to-end time."""
        return bool(operators.end_to_end_kind(series.name))

    def read(self, source: Source, reading: Reading) -> Measurements:
        table = read_table(source.path, [CASE_HEADING])
        times = {key: found for key in table.headings if (found := _TIME.fullmatch(key))}
        if all(found[1] for found in times.values()):
            raise InputError.at(
                source.path, table.line, "no column `time(us)`; restore its heading"
            )
        names = {
            key: _KNOWN.get(key) or operators.parameter_name(heading)
            for key, heading in table.headings.items()
            if key != _CASE and key not in times
        }
        numbers = table.numbers(list(times))
        decimal_commas = "." not in table.decimal_marks(list(times))
        series = []
        end_to_end: list[Series] = []
        for index, row in enumerate(table.rows):
            case = table.text(row, _CASE)
            params = _params(table, row, names, decimal_commas)
            if case.casefold() == "total" and operators.OPERATOR not in params:
                continue
            for key, found in times.items():
                kind, unit, time = _KINDS[found[1]], found[2], numbers[key][index]
                if not kind:
                    series.append(timed(case, params, unit, [time]))
                elif time:
                    # A blank here only says that this script prints no such line.
                    shared = operators.configuration(params)
                    item = timed(f"{case} {kind}", shared, unit, [time])
                    # The rows of an operator's several input shapes all carry the one time.
                    if operators.INPUT_SHAPES not in params or item not in end_to_end[-2:]:
                        series.append(item)
                    end_to_end.append(item)
        return Measurements(series)


def _params(table: Table, row: Row, names: dict[str, str], decimal_commas: bool) -> dict[str, str]:
    cells = {name: row.cells[key] for key, name in names.items() if row.cells[key]}
    params = {name: untranslated(cell, decimal_commas) for name, cell in cells.items()}
    if text := params.get(operators.BACKWARD):
        backward = _BOOLEANS.get(plain_value(text))
        if backward is None:
            raise InputError.at(table.path, row.line, f"backward is {text!r}; write True or False")
        params[operators.BACKWARD] = str(backward)
    return params


FORMAT = OpSummary()


def write_op_summaries(series: list[Series], folder: Path) -> list[Path]:
    """Writes {forward,backward}_op_summary.{csv,xlsx}, each if it has rows; returns the paths."""
    written = []
    for mode in ("forward", "backward"):
        own = [item for item in series if _mode(item) == mode]
        if own:
            from benchplan._formats.workbook import write_sheet

            rows = _rows(own, series)
            path = folder / f"{mode}_op_summary.csv"
            write_text(path, csv_text(rows))
            write_sheet(path.with_suffix(".xlsx"), rows)
            written += [path, path.with_suffix(".xlsx")]
    return written


def _mode(series: Series) -> str:
    if operators.OPERATOR not in series.params or (series.typical is None and not series.problem):
        return ""
    return "backward" if series.params.get(operators.BACKWARD) == "True" else "forward"


def _rows(own: list[Series], everything: list[Series]) -> list[list[str | float]]:
    end_to_end = {
        (kind, operators.family(item.name, item.params)): item
        for item in everything
        if (kind := operators.end_to_end_kind(item.name))
    }
    families = [operators.family(item.name, item.params) for item in own]
    kinds = [
        kind
        for kind in operators.END_TO_END
        if any((kind, family) in end_to_end for family in families)
    ]
    # The original drops parameters that it has no column for, and so confuses rows.
    keys = dict.fromkeys([*operators.PARAMETERS, *(key for item in own for key in item.params)])
    columns = [key for key in keys if key not in (operators.BACKWARD, OCCURRENCE)]
    columns.append(operators.BACKWARD)
    rows: list[list[str | float]] = [
        [CASE_HEADING, *columns, "time(us)", *(f"{kind} time(us)" for kind in kinds)]
    ]
    for item, family in zip(own, families, strict=True):
        times = [item, *(end_to_end.get((kind, family)) for kind in kinds)]
        rows.append([item.name, *(item.params.get(key, "") for key in columns), *map(_time, times)])
    return rows


def _time(series: Series | None) -> str | float:
    if series is None or series.problem or series.typical is None:
        return ""
    return series.typical * conversion(series.unit, operators.UNIT)
