"""Writes operator series in the layout of torch-xpu-ops' summaries."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._formats.csv_text import csv_text
from benchplan._model import operators
from benchplan._model.matching import OCCURRENCE
from benchplan._model.operators import CASE_HEADING
from benchplan._model.series import Series
from benchplan._model.units import conversion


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
