"""What the pairs so far say of one series."""

from __future__ import annotations

import bisect
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from benchplan._gate.betting import Bettor, lower_bound

Verdict = Literal["slower", "faster", "same", "inconclusive"]

# How often the interval's upper bound, and so `same`, may be wrong. It is looser than
# the false-alarm rate because every unchanged build pays for it in launches.
MISS_RATE = 0.05
# How often an unchanged case may be called `faster`.
FALSE_PRAISE_RATE = 0.004
# A pair that was timed in turns counts for `same` if its ratio lies in this band, in tolerances,
# and against it otherwise. A lead of so many pairs settles it.
_QUIET_BAND = (-1.0, 0.6)
_QUIET_LEAD = 2
# A ratio of exactly 1 + tolerance must not pass for more through the rounding of logarithms.
_ROUNDING = 1e-12
# math.exp overflows just above this.
_LARGEST_EXPONENT = 700.0


@dataclass(frozen=True)
class Result:
    """The outcome of a comparison.

    Attributes:
        verdict: `slower`: a slowdown is proved and `ratio` is beyond the tolerance. `faster`: the
            same of a speed-up. `same`: a slowdown of twice the tolerance is ruled out.
            `inconclusive`: none of these within the budget.
        ratio: The median over pairs of treatment over control (the inverse when higher is
            better), so above 1 is always worse.
        control: The control's samples, one for each pair.
        treatment: The treatment's.
    """

    verdict: Verdict
    ratio: float
    control: tuple[float, ...]
    treatment: tuple[float, ...]
    _differences: tuple[float, ...] = field(repr=False)
    _tolerance: float = field(repr=False)
    _false_alarm_rate: float = field(repr=False)
    _offset: float = field(default=0.0, repr=False)

    @property
    def pairs(self) -> int:
        """How many times each side was launched."""
        return len(self.control)

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Bounds on the true ratio that hold however the stopping point was chosen.

        The lower is wrong at most at the false-alarm rate, the upper at most 5% of the time.
        With too few pairs they are open: 0 and infinity.
        """
        low = lower_bound(self._differences, self._false_alarm_rate, self._tolerance)
        high = -lower_bound([-item for item in self._differences], MISS_RATE, self._tolerance)
        return min(_exp(low + self._offset), self.ratio), max(_exp(high + self._offset), self.ratio)


class Evidence:
    """Takes pairs one by one, and has a verdict after each.

    The series gets an equal part of the rates of a case that has `series` of them. The verdict
    is reached as if the control were `accepted` times worse than it is; the ratio is the true one.
    """

    def __init__(
        self,
        tolerance: float,
        false_alarm_rate: float,
        higher_is_better: bool = False,
        series: int = 1,
        accepted: float = 1.0,
    ) -> None:
        false_alarm_rate /= series
        self._tolerance = tolerance
        self._false_alarm_rate = false_alarm_rate
        self._sign = -1 if higher_is_better else 1
        self._offset = math.log(accepted)
        self._limit = math.log1p(tolerance) + _ROUNDING
        self._control: list[float] = []
        self._treatment: list[float] = []
        self._differences: list[float] = []
        self._sorted: list[float] = []
        self._median = 0.0
        self._quiet_lead = 0
        self._slower = Bettor(0.0, false_alarm_rate, tolerance)
        # These two bet on the negated differences.
        self._faster = Bettor(0.0, FALSE_PRAISE_RATE / series, tolerance)
        self._not_much_slower = Bettor(-math.log1p(2 * tolerance), MISS_RATE, tolerance)

    def add(self, control: float, treatment: float, quiet: bool = False) -> None:
        """`quiet` says that the pair's ratio holds little noise, as when the sides took turns."""
        difference = self._sign * (math.log(treatment) - math.log(control)) - self._offset
        self._control.append(control)
        self._treatment.append(treatment)
        self._differences.append(difference)
        bisect.insort(self._sorted, difference)
        middle = len(self._sorted) // 2
        self._median = (self._sorted[middle] + self._sorted[-1 - middle]) / 2
        self._slower.observe(difference)
        self._faster.observe(-difference)
        self._not_much_slower.observe(-difference)
        if quiet:
            low, high = (edge * math.log1p(self._tolerance) for edge in _QUIET_BAND)
            self._quiet_lead += 1 if low < difference < high else -1

    @property
    def looks_slower(self) -> bool:
        return self._median > self._limit

    @property
    def _looks_faster(self) -> bool:
        return self._median < -self._limit

    @property
    def verdict(self) -> Verdict:
        if self.looks_slower:
            return "slower" if self._slower.convinced else "inconclusive"
        if self._looks_faster and self._faster.convinced:
            return "faster"
        ruled_out = self._not_much_slower.convinced or self._quiet_lead >= _QUIET_LEAD
        return "same" if ruled_out else "inconclusive"

    @property
    def decided(self) -> bool:
        """Whether to stop. A speed-up is `same` before it is `faster`, so that one waits."""
        verdict = self.verdict
        return verdict != "inconclusive" and not (verdict == "same" and self._looks_faster)

    def result(self) -> Result:
        return Result(
            self.verdict,
            _exp(self._median + self._offset),
            tuple(self._control),
            tuple(self._treatment),
            tuple(self._differences),
            self._tolerance,
            self._false_alarm_rate,
            self._offset,
        )


def _exp(exponent: float) -> float:
    return math.inf if exponent > _LARGEST_EXPONENT else math.exp(exponent)
