"""The one scale on which people are shown a change: a factor of 1 or more, and a word."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchplan._model.direction import direction_of, is_speed, is_time
from benchplan._model.series import Series

# Past the first a factor needs no decimals, and past the second it needs an exponent.
_LARGE_FACTOR, _HUGE_FACTOR = 100, 1e9


class Scale(NamedTuple):
    """The words for a series. Every `slowdown` given to it is above 1 for the worse."""

    worse: str
    better: str

    def say(self, slowdown: float) -> str:
        """Returns such as `1.30x slower`, or `1.43x faster` for 0.7."""
        size = factor(slowdown)
        return size if size == factor(1) else f"{size} {self.word(slowdown)}"

    def word(self, slowdown: float) -> str:
        return self.worse if slowdown > 1 else self.better

    def between(self, interval: Sequence[float | None]) -> str:
        """Words bounds on a slowdown. None is an open bound; two of them give nothing."""
        low, high = interval
        if low and high:
            if low >= 1:
                return f"{factor(low)} to {self.say(high)}"
            if high <= 1:
                return f"{factor(high)} to {self.say(low)}"
            return f"{self.say(low)} to {self.say(high)}"
        if low:
            return f"{'at least' if low >= 1 else 'at best'} {self.say(low)}"
        if high:
            return f"{'at least' if high <= 1 else 'at worst'} {self.say(high)}"
        return ""


SPEED = Scale("slower", "faster")
COST = Scale("more", "less")
SCORE = Scale("lower", "higher")
# Lower is only taken to be better, so the words say no more than which way it went.
GUESS = Scale("higher", "lower")


def scale_of(series: Series, direction: Mapping[str, str]) -> Scale:
    if is_time(series) or is_speed(series, direction):
        return SPEED
    return {"lower": COST, "higher": SCORE, "guess": GUESS}[direction_of(series, direction)]


def factor(slowdown: float) -> str:
    size = max(slowdown, 1 / slowdown)
    if size < _LARGE_FACTOR:
        return f"{size:.2f}x"
    return f"{size:,.0f}x" if size < _HUGE_FACTOR else f"{size:.2g}x"
