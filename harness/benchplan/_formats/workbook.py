"""Excel workbooks of one sheet."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import openpyxl

from benchplan._base.atomic import replacing
from benchplan._base.errors import InputError
from benchplan._base.markup import printable
from benchplan._formats.csv_text import csv_text
from benchplan._model.series import MAX_SERIES


def sheet_as_csv(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets[0]
            # Enough rows for the table's own limit to refuse a longer sheet.
            return csv_text(islice(sheet.iter_rows(values_only=True), 2 * MAX_SERIES))
    except Exception as error:  # openpyxl passes on whatever zipfile or its XML parser raises.
        raise InputError.at(path, None, f"not a workbook ({error}); save it as CSV") from None


def write_sheet(path: Path, rows: Sequence[Sequence[str | float]]) -> None:
    workbook = openpyxl.Workbook()
    sheet = workbook.worksheets[0]
    sheet.freeze_panes = "A2"
    for row_number, row in enumerate(rows, 1):
        for column_number, value in enumerate(row, 1):
            if not isinstance(value, str):
                sheet.cell(row_number, column_number, value)
            elif value:
                # Left to itself, openpyxl stores text that starts with `=` as a formula.
                sheet.cell(row_number, column_number, printable(value)).data_type = "s"
    with replacing(path) as stream:
        workbook.save(stream)
