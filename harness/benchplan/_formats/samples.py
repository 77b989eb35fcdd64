"""What readers share: limits, numbers, and series with or without a usable time."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._model.case import Reading
from benchplan._model.direction import direction_of, is_speed, is_time
from benchplan._model.matching import identity, matches
from benchplan._model.series import (
    FAILED,
    MAX_MAGNITUDE,
    MAX_SAMPLES,
    MAX_SERIES,
    MAX_TEXT,
    PASSED,
    Check,
    Measurements,
    Series,
)
from benchplan._model.statistics import summarize
from benchplan._model.units import conversion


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


class FirstUnits:
    """Converts each series to the unit in which it first came. One that cannot be is left."""

    def __init__(self) -> None:
        self._units: dict[Hashable, str] = {}

    def applied(self, measured: Measurements) -> Measurements:
        return replace(measured, series=[self._converted(series) for series in measured.series])

    def _converted(self, series: Series) -> Series:
        unit = self._units.setdefault(identity(series), series.unit)
        if unit == series.unit:
            return series
        try:
            scale = conversion(series.unit, unit)
        except ValueError:
            return series
        values = [value * scale for value in series.values]
        summary = summarize(values, list(series.summary))
        return replace(series, unit=unit, values=values, summary=summary)


def gathered(path: Path, items: Iterable[Series | Check]) -> Measurements:
    """Takes what a reader yields, and stops it at the limits."""
    budget = Budget(path)
    result = Measurements()
    for item in items:
        budget.spend("series", 1, None)
        if isinstance(item, Check):
            budget.spend("characters", len(item.title + item.detail), None)
            result.checks.append(item)
        else:
            budget.spend("characters", len(item.title + item.unit + item.info + item.problem), None)
            budget.spend("samples", len(item.values) or len(item.summary), None)
            result.series.append(item)
    return result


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


def measured(name: str, params: dict[str, str], unit: str, samples: Sequence[object]) -> Series:
    """Returns a series of `samples`, or one with a `problem` unless all are finite numbers."""
    values = []
    for sample in samples or [None]:
        value = to_number(sample)
        if value is None:
            return Series(name, params, unit, problem=_unusable(sample))
        values.append(value)
    return Series(name, params, unit, values)


def timed(name: str, params: dict[str, str], unit: str, times: Sequence[object]) -> Series:
    """Returns a series of `times`, or one with a `problem` unless all are positive numbers."""
    for time in times:
        if (to_number(time) or 0) <= 0:
            return Series(name, params, unit, problem=_unusable(time))
    return measured(name, params, unit, times)


def _unusable(sample: object) -> str:
    if sample in ("", None):
        return "the value is blank"
    return "the value is zero" if to_number(sample) == 0 else f"the value is {sample!r:.40}"


def summarized(
    name: str, params: dict[str, str], unit: str, summary: Mapping[str, object], runs: object = 0
) -> Series:
    """Returns a series that has the source's own statistics, and no samples."""
    numbers = {key: to_number(value) for key, value in summary.items()}
    series = Series(name, params, unit, num_runs=max(0, int(to_number(runs) or 0)))
    series.problem = timed(name, params, unit, [summary.get("p50", summary.get("mean"))]).problem
    if not series.problem:
        series.summary = {key: value for key, value in numbers.items() if value is not None}
    return series


def secondary(series: Series) -> Series:
    """Makes a remark of a figure that a sound run may lack, such as a rate that rounds to 0."""
    lowest = min(series.values, default=1)
    if lowest < 0 or (lowest == 0 and (is_time(series) or is_speed(series, {}))):
        series = replace(series, problem=_unusable(lowest))
    if series.problem:
        return Series(series.name, series.params, series.unit, info=series.problem)
    return series


def aside(series: Series) -> Series:
    """Returns a secondary figure that is judged only on request."""
    return replace(secondary(series), aside=True)


def is_asked_for(series: Series, reading: Reading) -> bool:
    """A pattern asks for a side figure by ending with its word, as `* cpu_time` does."""
    word = series.name.rpartition(" ")[2]
    patterns = (*reading.metrics, *reading.direction)
    return any(text.endswith(word) and matches(series, text) for text in patterns)


def directed(series: Series, quantity: str) -> Series:
    """Lets the quantity say which way is better, not the name of the benchmark before it."""
    better = direction_of(Series(quantity, unit=series.unit), {})
    return series if better == "guess" else replace(series, better=better)


def checked(name: str, params: dict[str, str], failure: str) -> Check:
    """Returns a check that has passed if there is no `failure` to tell of."""
    return Check(name, FAILED if failure else PASSED, params, failure)


def as_params(settings: Mapping[str, object]) -> dict[str, str]:
    """Returns as text the settings that have one plain value."""
    return {
        key: str(value) for key, value in settings.items() if isinstance(value, str | int | float)
    }
