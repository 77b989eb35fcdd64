"""Finds a cost that comes in only some calls, which the typical call does not show.

The machine stalls a workload too. Two things tell its stalls from the function's own: Linux counts
how long a thread was kept from a CPU, and the function's own recur all through the series.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from benchplan._model.statistics import turns_ratio
from benchplan.bench._pacing import median

# The turns are cut into at most so many spells, of at least so many turns.
_SPELLS, _SPELL_TURNS = 5, 10


class Turn(NamedTuple):
    """One side's seconds for one call: of its timed calls, of all, and without a CPU."""

    timed: float
    whole: float
    waited: float


class Stalls:
    """Takes the turns of one side, or of two. Swapping those changes nothing but their order."""

    def __init__(self, sides: Sequence[list[Turn]], tolerance: float) -> None:
        self._own = [_own_seconds(turns) for turns in sides]
        self._timed = timed = [[turn.timed for turn in turns] for turns in sides]
        self._typical = turns_ratio(*timed) if len(sides) == 2 else median(timed[0])
        self._limit = math.log1p(tolerance)
        count = len(timed[0])
        self._whole = self._departure(0, count)
        spells = max(min(count // _SPELL_TURNS, _SPELLS), 1)
        self._spells = [
            self._departure(count * n // spells, count * (n + 1) // spells) for n in range(spells)
        ]

    @property
    def in_doubt(self) -> bool:
        """Whether the total time differs from the typical call's, and more turns may show why."""
        alike = self._spells.count(self._whole)
        return bool(self._whole) and (len(self._spells) < _SPELLS or 1 < alike < _SPELLS)

    @property
    def factors(self) -> list[float]:
        """Each side's mean call over its typical call; 1 if the two say the same."""
        if not self._whole or set(self._spells) != {self._whole}:
            return [1.0] * len(self._own)
        means = [math.fsum(own) / len(own) for own in self._own]
        return [mean / median(timed) for mean, timed in zip(means, self._timed, strict=True)]

    def _departure(self, start: int, end: int) -> int:
        """Returns which way these turns' total departs from the typical call: -1, 0 or 1."""
        totals = [math.fsum(own[start:end]) for own in self._own]
        mean = totals[1] / totals[0] if len(totals) == 2 else totals[0] / (end - start)
        excess = math.log(mean / self._typical)
        return (excess > self._limit) - (excess < -self._limit)


def _own_seconds(turns: list[Turn]) -> list[float]:
    """A wait may have fallen outside the clock, so it never takes a turn below the usual."""
    usual = median([turn.whole for turn in turns])
    return [max(turn.whole - turn.waited, min(turn.whole, usual)) for turn in turns]
