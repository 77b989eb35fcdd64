"""Our own stored results: baseline.json and report.json."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.baseline import Baseline
from benchplan._model.case import Reading
from benchplan._model.report import Report
from benchplan._model.series import Measurements

_REMEDY = "write it again with this release of benchplan"


def read_baseline(path: Path) -> Baseline:
    """Reads a baseline, or the same fields of a report."""
    try:
        return Baseline.from_json(read_json(path))
    except ValueError as error:
        raise InputError.at(path, 1, f"{error}; {_REMEDY}") from None


def read(path: Path, reading: Reading, name: str) -> Measurements:
    data = read_json(path)
    try:
        series = Baseline.from_json(data).series
        return Measurements(series, Report.from_json(data).checks if data.get("checks") else [])
    except ValueError as error:
        raise InputError.at(path, 1, f"{error}; {_REMEDY}") from None
