"""Files of known failures: PyTorch's, with an `accuracy` column, and Intel's, with one a dtype."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.table import read_table
from benchplan._model.matching import plain_key


def read_expected_status(path: Path, column: str = "") -> dict[str, str]:
    """Returns each model's expected status. A blank cell expects nothing."""
    table = read_table(path, ["name"])
    choices = [key for key in table.headings if key not in ("name", "suite")]
    key = plain_key(column) or (choices[0] if len(choices) == 1 else "accuracy")
    if key not in choices:
        offered = ", ".join(table.headings[choice] for choice in choices)
        message = f"no column `{column or 'accuracy'}`; set `expected_column` to one of: {offered}"
        raise InputError.at(path, table.line, message)
    expected: dict[str, str] = {}
    for row in table.rows:
        model, status = table.text(row, "name"), row.cells[key].partition("#")[0].strip()
        if status and expected.setdefault(model, status) != status:
            message = f"{model} is both {expected[model]} and {status}; delete one row"
            raise InputError.at(path, row.line, message)
    return expected
