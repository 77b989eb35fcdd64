"""baseline.json: the accepted series of one case."""

from __future__ import annotations

from msgspec import Struct

from benchplan._model.codec import StoredFormat
from benchplan._model.series import MAX_MAGNITUDE, Series
from benchplan._model.statistics import summarize


class Baseline(Struct):
    """`hardware`, `direction` and `stamp` are those of the report that it was accepted from."""

    series: list[Series]
    hardware: str = ""
    direction: dict[str, str] = {}
    stamp: dict[str, str] = {}

    def __post_init__(self) -> None:
        for series in self.series:
            if not series.name:
                raise ValueError("a series has no `name`")
            numbers = [*series.values, *filter(None, series.summary.values())]
            if any(abs(number) >= MAX_MAGNITUDE for number in numbers):
                raise ValueError(f"{series.name!r} holds a number beyond {MAX_MAGNITUDE:g}")
            if not series.summary:  # As in a baseline that was written by hand.
                series.summary = summarize(series.values)
                series.num_runs = series.num_runs or len(series.values)


BASELINE = StoredFormat(Baseline)
