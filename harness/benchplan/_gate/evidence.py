"""Bets that paired differences lie above a given value.

A coin decides which side of a pair runs first, so at the true value each difference is as likely
to have one sign as the other, whatever the noise. A bet whose gain is an odd function of the
difference is then fair, and by Ville's inequality its wealth ever reaches 1/rate with probability
at most `rate`. The gain also rises with the difference, so the bound covers every smaller true
value too, and the values that can be rejected form a half-line.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

# (share of wealth staked, difference in tolerances that wins or loses the whole stake).
# Bold bets settle clear cases in few pairs, cautious ones survive heavy noise. The choice affects
# only power: any stakes up to 1 keep the bound.
_BETS = ((1.0, 0.5), (0.7, 1.0), (0.5, 2.0), (0.35, 2.0))
# Stands in for a tolerance of zero as the bets' scale.
_SMALLEST_SCALE = 0.001
# Of a bound, as a log ratio: far below any timer's noise.
_PRECISION = 1e-6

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


def _scale(tolerance: float) -> float:
    return max(math.log1p(tolerance), _SMALLEST_SCALE)


class Bettor:
    """Gathers evidence that differences are centred above `value`."""

    def __init__(self, value: float, rate: float, tolerance: float) -> None:
        self.convinced = False
        self._value = value
        self._bets = [(stake, reach * _scale(tolerance)) for stake, reach in _BETS]
        # In units of the goal, which is then 1.
        self._wealth = [rate / len(_BETS)] * len(_BETS)

    @property
    def wealth(self) -> float:
        return sum(self._wealth)

    def receive(self, amount: float) -> None:
        self._wealth = [own + amount / len(_BETS) for own in self._wealth]

    def observe(self, difference: float) -> None:
        if self.convinced:
            return
        excess = difference - self._value
        for index, (stake, reach) in enumerate(self._bets):
            gain = 1.0 if excess > reach else -1.0 if excess < -reach else excess / reach
            self._wealth[index] *= 1 + stake * gain
        self.convinced = self.wealth >= 1


def _lower_bound(
    differences: Sequence[float], rates: Mapping[int, float], tolerance: float
) -> float:
    """Returns the largest value that a bettor would have rejected; -inf if there is none.

    `rates` are what it was given, by the number of pairs that it had seen.
    """

    def rejects(value: float) -> bool:
        bettor = Bettor(value, 0.0, tolerance)
        for seen, difference in enumerate(differences):
            if seen in rates:
                bettor.receive(rates[seen])
            bettor.observe(difference)
        return bettor.convinced

    # From here down every bet wins in full, so nothing lower is rejected unless this is.
    low = min(differences) - _scale(tolerance) * max(reach for _, reach in _BETS) - _PRECISION
    high = max(differences)
    if not rejects(low):
        return -math.inf
    while high - low > _PRECISION:
        middle = (low + high) / 2
        low, high = (middle, high) if rejects(middle) else (low, middle)
    return low


@functools.cache
def fewest_pairs(rate: float) -> int:
    """Returns how many pairs convince a bettor who wins every stake in full."""
    bettor = Bettor(0.0, rate, tolerance=0.0)
    pairs = 0
    while not bettor.convinced:
        bettor.observe(math.inf)
        pairs += 1
    return pairs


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
    _rates: Mapping[int, float] = field(repr=False, hash=False)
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
        low = _lower_bound(self._differences, self._rates, self._tolerance)
        high = -_lower_bound([-item for item in self._differences], {0: MISS_RATE}, self._tolerance)
        return min(_exp(low + self._offset), self.ratio), max(_exp(high + self._offset), self.ratio)


class Evidence:
    """Takes pairs one by one, and has a verdict after each.

    The series gets an equal part of the rates of a case that has `series` of them. The verdict
    is reached as if the control were `accepted` times worse than it is; the ratio is the true one.
    With `either_way`, `faster` is an alarm too: it shares the rate, and `same` must rule it out.
    """

    def __init__(
        self,
        tolerance: float,
        false_alarm_rate: float,
        higher_is_better: bool = False,
        series: int = 1,
        accepted: float = 1.0,
        either_way: bool = False,
    ) -> None:
        false_alarm_rate /= series * (2 if either_way else 1)
        self._either_way = either_way
        self._tolerance = tolerance
        self._rates = {0: false_alarm_rate}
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
        self._not_much_faster = Bettor(-math.log1p(2 * tolerance), MISS_RATE, tolerance)
        praise_rate = false_alarm_rate if either_way else FALSE_PRAISE_RATE / series
        # These two bet on the negated differences.
        self._faster = Bettor(0.0, praise_rate, tolerance)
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
        self._not_much_faster.observe(difference)
        self._faster.observe(-difference)
        self._not_much_slower.observe(-difference)
        if quiet:
            low, high = (edge * math.log1p(self._tolerance) for edge in _QUIET_BAND)
            self._quiet_lead += 1 if low < difference < high else -1

    @property
    def unspent_rate(self) -> float:
        """What it may leave to other series, if it is never weighed again.

        Not its winnings, which may come from a slowdown of its own.
        """
        return min(self._slower.wealth, sum(self._rates.values()))

    def inherit(self, rate: float) -> None:
        seen = len(self._differences)
        self._rates[seen] = self._rates.get(seen, 0.0) + rate
        self._slower.receive(rate)

    @property
    def looks_slower(self) -> bool:
        return self._median > self._limit

    @property
    def _looks_faster(self) -> bool:
        return self._median < -self._limit

    @property
    def looks_changed(self) -> bool:
        return self.looks_slower or self._looks_faster

    @property
    def verdict(self) -> Verdict:
        if self.looks_slower:
            return "slower" if self._slower.convinced else "inconclusive"
        if self._looks_faster and self._faster.convinced:
            return "faster"
        ruled_out = self._not_much_slower.convinced
        if self._either_way:
            ruled_out &= self._not_much_faster.convinced and not self._looks_faster
        return "same" if ruled_out or self._quiet_lead >= _QUIET_LEAD else "inconclusive"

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
            dict(self._rates),
            self._offset,
        )


def _exp(exponent: float) -> float:
    return math.inf if exponent > _LARGEST_EXPONENT else math.exp(exponent)
