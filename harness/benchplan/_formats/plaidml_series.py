"""PlaidML's result.json, as series."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.plaidml import read_result
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


def read(path: Path, reading: Reading, name: str) -> Measurements:
    result = read_result(path)
    if result.exception is not None:
        raise InputError.at(path, 1, f"the workload failed: {result.exception}; run it again")
    return Measurements(result.series())
