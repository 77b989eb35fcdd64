"""What readers share: limits, numbers, and series with or without a usable time."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._model.series import MAX_MAGNITUDE, MAX_SAMPLES, MAX_SERIES, MAX_TEXT, Series


class Budget:
    """Counts what is kept of one file, and refuses more than the limits."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._left = {
            "samples": MAX_SAMPLES,
            "series": MAX_SERIES,
            "checks": MAX_SERIES,
            "characters": MAX_TEXT,
        }
        self._limits = dict(self._left)

    def spend(self, what: str, amount: int, line: int | None) -> None:
        self._left[what] -= amount
        if self._left[what] < 0:
            message = f"more than {self._limits[what]:,} {what}; print fewer, or split the workload"
            raise InputError.at(self._path, line, message)


def to_number(value: object) -> float | None:
    """Returns a finite number, given as such or as text; None for anything else."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < MAX_MAGNITUDE else None


def timed(name: str, params: dict[str, str], unit: str, times: list[object]) -> Series:
    """Returns a series of `times`, or one with a `problem` unless all are positive numbers."""
    values = []
    for time in times:
        value = to_number(time)
        if value is None or value <= 0:
            shown = "blank" if time in ("", None) else "zero" if value == 0 else f"{time!r:.40}"
            return Series(name, params, unit, problem=f"the value is {shown}")
        values.append(value)
    return Series(name, params, unit, values)


def summarized(name: str, params: dict[str, str], unit: str, summary: dict[str, object]) -> Series:
    """Returns a series that has the source's own statistics, and no samples."""
    numbers = {key: to_number(value) for key, value in summary.items()}
    series = Series(name, params, unit)
    series.problem = timed(name, params, unit, [summary.get("p50", summary.get("mean"))]).problem
    if not series.problem:
        series.summary = {key: value for key, value in numbers.items() if value is not None}
    return series
