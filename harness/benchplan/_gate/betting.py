"""Bets that paired differences lie above a given value.

A coin decides which side of a pair runs first, so at the true value each difference is as likely
to have one sign as the other, whatever the noise. A bet whose gain is an odd function of the
difference is then fair, and by Ville's inequality its wealth ever reaches 1/rate with probability
at most `rate`. The gain also rises with the difference, so the bound covers every smaller true
value too, and the values that can be rejected form a half-line.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

# (share of wealth staked, difference in tolerances that wins or loses the whole stake).
# Bold bets settle clear cases in few pairs, cautious ones survive heavy noise. The choice affects
# only power: any stakes up to 1 keep the bound.
_BETS = ((1.0, 0.5), (0.7, 1.0), (0.5, 2.0), (0.35, 2.0))
# Stands in for a tolerance of zero as the bets' scale.
_SMALLEST_SCALE = 0.001
# Of a bound, as a log ratio: far below any timer's noise.
_PRECISION = 1e-6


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

    def observe(self, difference: float) -> None:
        if self.convinced:
            return
        excess = difference - self._value
        for index, (stake, reach) in enumerate(self._bets):
            gain = 1.0 if excess > reach else -1.0 if excess < -reach else excess / reach
            self._wealth[index] *= 1 + stake * gain
        self.convinced = sum(self._wealth) >= 1


def lower_bound(differences: Sequence[float], rate: float, tolerance: float) -> float:
    """Returns the largest value that a bettor would have rejected; -inf if there is none."""

    def rejects(value: float) -> bool:
        bettor = Bettor(value, rate, tolerance)
        for difference in differences:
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
