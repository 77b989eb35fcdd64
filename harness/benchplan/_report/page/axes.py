"""The scales and frames that the page's plots share."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from benchplan._model.changes import NO_CHANGE, SeriesChange
from benchplan._model.direction import SPEED, Scale
from benchplan._report.wording import quantity

_T = TypeVar("_T")
# The position and the label of each.
Ticks = list[tuple[float, str]]

# Values are clamped to these, so that no arithmetic on them overflows.
_SMALLEST, _LARGEST = 1e-30, 1e30
_MAX_TICKS = 7
_MARGIN = 0.05

# The axis ends at the first that holds every change, and so is never so narrow that noise looks
# like one. Each has the factor of the tick between.
_ENDS = {1.1: 1.05, 1.2: 1.1, 1.5: 1.2, 2: 1.5, 3: 2, 5: 2, 10: 3, 100: 10, 1000: 30}
# An interval may stretch the axis to this power of the largest change, and is cut off there.
_FURTHEST_BOUND = 1.5
_CHANGE_MARGIN = 4
_ANY = Scale("worse", "better")


class Axis:
    """Spans `values` with a margin. A logarithmic one must be given positive values.

    Attributes:
        ticks: The position and the label of a few round values.
    """

    def __init__(self, values: Iterable[float], log: bool, unit: str = "") -> None:
        self._log = log
        points = [self._scaled(value) for value in values]
        low, high = min(points), max(points)
        margin = max((high - low) * _MARGIN, 0.01 if log else abs(high) * 0.01) or 1.0
        self._low, self._high = low - margin, high + margin
        self.ticks = [(self.at(value), quantity(value, unit, 4)) for value in self._round_values()]

    def at(self, value: float) -> float:
        """Returns a value's position, from 0 to 100."""
        share = (self._scaled(value) - self._low) / (self._high - self._low)
        return round(100 * min(1.0, max(0.0, share)), 1)

    def _scaled(self, value: float) -> float:
        if self._log:
            return math.log10(min(_LARGEST, max(_SMALLEST, value)))
        return min(_LARGEST, max(-_LARGEST, value))

    def _round_values(self) -> list[float]:
        if not self._log:
            return _even_steps(self._low, self._high)
        if self._high - self._low < 0.8:
            return [value for value in _even_steps(10**self._low, 10**self._high) if value > 0]
        powers = range(math.floor(self._low), math.ceil(self._high) + 1)
        for digits in ((1, 2, 5), (1, 3), (1,)):
            values = [digit * 10.0**power for power in powers for digit in digits]
            values = [value for value in values if self._low <= math.log10(value) <= self._high]
            if len(values) <= _MAX_TICKS:
                break
        return values[:: math.ceil(len(values) / _MAX_TICKS)]


def _even_steps(low: float, high: float) -> list[float]:
    least = max((high - low) / (_MAX_TICKS - 1), _SMALLEST)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(digit * power for digit in (1, 2, 5, 10, 20) if digit * power >= least)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def evenly(ordered: list[_T], count: int) -> list[_T]:
    """Thins a sorted list to `count` items that keep its spread, both extremes among them."""
    if len(ordered) <= count:
        return ordered
    return [ordered[(len(ordered) - 1) * n // (count - 1)] for n in range(count)]


class ChangeAxis:
    """Worse is towards 100."""

    def __init__(self, changes: Iterable[SeriesChange]) -> None:
        rated = [change for change in changes if change.row.slowdown]
        largest = min(max((change.size for change in rated), default=1), max(_ENDS))
        bounds = [b for change in rated for b in change.row.interval or () if b]
        reach = max([largest, *(min(max(b, 1 / b), largest**_FURTHEST_BOUND) for b in bounds)])
        self._end = next((end for end in _ENDS if end >= reach), max(_ENDS))
        scales = {change.scale for change in rated} or {SPEED}
        self._scale = scales.pop() if len(scales) == 1 else _ANY

    @property
    def ticks(self) -> Ticks:
        factors = (_ENDS[self._end], self._end)
        better = [(self.at(1 / f), f"{f:g}x {self._scale.better}") for f in reversed(factors)]
        worse = [(self.at(f), f"{f:g}x {self._scale.worse}") for f in factors]
        return [*better, (self.at(1), NO_CHANGE), *worse]

    def at(self, slowdown: float) -> float:
        share = math.log(slowdown) / math.log(self._end)
        return round(min(100, max(0, 50 + (50 - _CHANGE_MARGIN) * share)), 1)

    def span(self, change: SeriesChange) -> tuple[float, float] | None:
        """An open bound is drawn as none, or the least evidence would have the largest mark."""
        estimate, interval = change.row.slowdown, change.row.interval
        if not (estimate and interval and any(interval)):
            return None
        return self.at(interval[0] or estimate), self.at(interval[1] or estimate)


class Mark(NamedTuple):
    """`tone` is a class of the style sheet, and `span` the two ends of an interval along y."""

    x: float
    y: float
    title: str
    tone: str = ""
    span: tuple[float, float] | None = None


class Upright(NamedTuple):
    x: float
    tone: str


@dataclass
class Plot:
    """`lines` are by their class in the style sheet. `y_ticks` count from the bottom."""

    description: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: dict[str, list[Mark]]
    uprights: list[Upright] = field(default_factory=list)
