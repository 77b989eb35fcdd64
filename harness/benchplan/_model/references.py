"""What a case is held against, apart from its control: baseline.json and the other stored files."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.codec import StoredFormat
from benchplan._model.series import MAX_MAGNITUDE, Series
from benchplan._model.statistics import summarize

Role = Literal["timing", "efficiency", "outputs", "named_outputs", "dtypes", "statuses"]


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


def hardware_differs(stored: str, current: str) -> bool:
    """Only the first part counts: the model of the device or, without one, of the CPU."""
    models = {" ".join(text.partition(",")[0].split()) for text in (stored, current)}
    return len(models - {""}) > 1


BASELINE = StoredFormat(Baseline)


class References(Struct, frozen=True):
    """The stored files of one shard, as read.

    Attributes:
        efficiency: The timing of the platform that efficiency is measured against.
        statuses: Each model's known status.
        problems: For a reference that is needed, and missing or unreadable, what to do about it.
        any_stored: Whether there is a file of timing or of outputs, readable or not.
        waive: The command that makes a waiver for the case.
    """

    timing: Baseline | None = None
    efficiency: Baseline | None = None
    statuses: dict[str, str] = {}
    problems: dict[Role, str] = {}
    any_stored: bool = False
    waive: str = "waive"
