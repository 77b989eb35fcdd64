"""Finds lasting changes of level in one metric's values over commits.

Commits are visited oldest first, as CI sees them, so later ones do not move an earlier step. All
values are logarithms, turned so that higher is worse; no threshold depends on the unit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low

from benchplan._gate.defaults import DEFAULT_TOLERANCE

_SMALLEST_STEP = math.log1p(DEFAULT_TOLERANCE)
# Commits that the noise is estimated from, at least and at most.
_FEWEST_BEFORE, _MOST_BEFORE = 5, 30
# Commits in a row that make a clear change last. One is an outlier. A speed-up needs more,
# because the end of a short lucky spell would then be reported as a slowdown.
_TO_CONFIRM, _TO_CONFIRM_FASTER = 2, 5
# Where the noise reaches this far, two commits confirm only a change twice as far out.
_NOISY = 2 * _SMALLEST_STEP
# A change is looked for among so many of the newest commits.
_MOST_AFTER = 12
# Normal noise passes 3.09 standard deviations once in 1,000 commits; each is 1.4826 MADs.
_CLEAR_MADS = 3.09 * 1.4826
# In standard deviations of the rank sum: about 1 in 4,000, as many splits are tried.
_RANK_SCORE = 3.5


@dataclass(frozen=True)
class Level:
    """One commit's measurement.

    Attributes:
        raw: The value as measured.
        relative: The same over the control's; None without a control.
        control: Which control that was. Relative values of different controls do not compare.
    """

    raw: float
    relative: float | None = None
    control: str = ""


def find_slowdowns(levels: Sequence[Level]) -> list[tuple[int, float]]:
    """Returns the index of each step's first bad commit, and its ratio, which is above 1."""
    starts = [0]
    rose = False
    for end in range(_FEWEST_BEFORE + _TO_CONFIRM, len(levels) + 1):
        first = max(0, end - _MOST_BEFORE - _MOST_AFTER)
        values = _comparable(levels[first:end])
        cuts = [0, *(start - first for start in starts if start > first)]
        if direction := _direction_of_change(values, cuts, undoes_slowdown=rose):
            starts.append(first + cuts[-1] + _best_split(values[cuts[-1] :], direction))
            rose = direction > 0

    slowdowns = []
    bounds = [*starts, len(levels)]
    for previous, start, following in zip(bounds, bounds[1:], bounds[2:], strict=False):
        first = max(previous, start - _MOST_BEFORE)
        values = _comparable(levels[first : min(following, start + _MOST_AFTER)])
        # The lower of two, so that an outlier does not inflate a young step.
        shift = median_low(values[start - first :]) - median(values[: start - first])
        if shift > _SMALLEST_STEP:
            slowdowns.append((start, math.exp(min(shift, 700))))
    return slowdowns


def _comparable(levels: Sequence[Level]) -> list[float]:
    """Prefers values relative to one shared control, in which the machine's drift cancels."""
    relative = [level.relative for level in levels if level.relative is not None]
    if len(relative) == len(levels) and len({level.control for level in levels}) == 1:
        return relative
    return [level.raw for level in levels]


def _direction_of_change(values: list[float], cuts: list[int], undoes_slowdown: bool) -> int:
    """Returns 1 if the newest values lie above their level, -1 if below, else 0.

    `cuts` are the indexes at which the levels found so far begin.
    """
    # Earlier levels, less their medians, still tell how noisy the metric is.
    earlier_noise = []
    for start, stop in pairwise(cuts):
        centre = median(values[start:stop])
        earlier_noise += [value - centre for value in values[start:stop]]
    current = values[cuts[-1] :]
    for count in range(_TO_CONFIRM, min(_MOST_AFTER, len(current) - _TO_CONFIRM) + 1):
        level, newest = current[:-count], current[-count:]
        centre = median(level)
        shift = median(newest) - centre
        noise = [*earlier_noise, *(value - centre for value in level)][-_MOST_BEFORE:]
        if abs(shift) <= _SMALLEST_STEP or len(noise) < _FEWEST_BEFORE:
            continue
        sign = 1 if shift > 0 else -1
        if len(level) < _FEWEST_BEFORE:
            # The median of a young level is itself uncertain.
            centre = max(level) if sign > 0 else min(level)
        before = [sign * deviation for deviation in noise]
        after = [sign * (value - centre) for value in newest]
        lasting = sign > 0 or undoes_slowdown or count >= _TO_CONFIRM_FASTER
        if lasting and (_clearly_above(after, before) or _ranks_above(after, before)):
            return sign
    return 0


def _clearly_above(after: list[float], before: list[float]) -> bool:
    spread = median(abs(deviation) for deviation in before)
    # The MAD misses a second mode of the noise; the worst value but one shows it.
    worst_but_one = sorted(before)[-2]
    limit = max(_SMALLEST_STEP, _CLEAR_MADS * spread, worst_but_one + _SMALLEST_STEP / 2)
    if len(after) == _TO_CONFIRM and limit > _NOISY:
        limit *= 2
    return min(after) > limit


def _ranks_above(after: list[float], before: list[float]) -> bool:
    """The Mann-Whitney test, which in time finds a change that is smaller than the noise."""
    pairs = len(after) * len(before)
    lead = sum((new > old) - (new < old) for new in after for old in before) / 2
    return lead > _RANK_SCORE * math.sqrt(pairs * (len(after) + len(before) + 1) / 12)


def _best_split(values: list[float], direction: int) -> int:
    """Returns where two levels fit best, by absolute error, which an outlier cannot sway."""

    def misfit(split: int) -> tuple[bool, float]:
        old, new = median(values[:split]), median(values[split:])
        error = sum(abs(value - (old if at < split else new)) for at, value in enumerate(values))
        return direction * (new - old) <= 0, error

    # A level of one commit would fit an outlier perfectly.
    earliest = max(_TO_CONFIRM, len(values) - 2 * _MOST_AFTER)
    return min(range(len(values) - _TO_CONFIRM, earliest - 1, -1), key=misfit)
