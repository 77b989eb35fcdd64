"""Places values along a chart's axis."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeVar

from benchplan._report.wording import quantity

_T = TypeVar("_T")
# The position and the label of each.
Ticks = list[tuple[float, str]]

# Values are clamped to these, so that no arithmetic on them overflows.
_SMALLEST, _LARGEST = 1e-30, 1e30
_MAX_TICKS = 7
_MARGIN = 0.05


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
