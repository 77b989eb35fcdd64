"""A series over many commits, cut into levels.

Here and in the modules that build on this, values are logarithms, turned so that higher is worse.
No threshold depends on the unit.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median, median_low

import numpy as np
from numpy.typing import NDArray

from benchplan._gate.budget import DEFAULT_TOLERANCE

SMALLEST_STEP = math.log1p(DEFAULT_TOLERANCE)
# The chance of a false step that one look at a store may take. There is a look for each commit.
FALSE_STEP_RATE = 0.001
LONGEST_EXCURSION = 8
# Commits in a row that make a clear change last, and those that must come before it.
TO_CONFIRM, FEWEST_BEFORE = 2, 5

# What a change that is not clear needs on either side of it.
_FEWEST_TO_TEST_BEFORE, _FEWEST_TO_TEST_AFTER = 3, 5
# The newest commits before a change, from which its clearness is judged.
_RECENT = 30
# Normal noise passes 3.09 standard deviations once in 1,000 commits; each is 1.4826 MADs.
_CLEAR_MADS = 3.09 * 1.4826
# Where the noise reaches this far, two commits confirm only a change twice as far out.
_NOISY = 2 * SMALLEST_STEP
# A value counts as lying no farther from its level than so many MADs, or than _NOISY.
_OUTLIER_MADS = 6
_LEAST_DEVIATION = 0.001
# A drift makes neighbours alike too, and must not be taken for noise.
_MOST_CORRELATION = 0.5

Values = NDArray[np.float64]

# Levels that are closer than this are not worth telling apart, however quiet the metric is.
_LEAST_NOISE = 0.005
_DEVIATIONS_PER_MAD = 1.4826
# In variances: the most that an outlier costs, and the price of a cut. Two outliers pay for one.
_OUTLIER_COST, _CUT_COST = 9.0, 16.0
# Breaks the tie for an outlier beside a cut, in favour of the nearer level.
_TIE_BREAK = 0.01


@dataclass(frozen=True)
class Level:
    """The commits from `start` up to `stop`. `own` has the indexes of those in no excursion."""

    start: int
    stop: int
    own: list[int]
    value: float


class Fit:
    """Levels, with how the values scatter round them."""

    def __init__(self, values: Values, levels: list[Level]) -> None:
        self.values, self.levels = values, levels
        lengths = [level.stop - level.start for level in levels]
        self.residuals = values - np.repeat([level.value for level in levels], lengths)
        reach = max(_OUTLIER_MADS * np.median(np.abs(self.residuals)), _NOISY)
        self._tamed = np.clip(self.residuals, -reach, reach)
        own = self._tamed[[index for level in levels for index in level.own]]
        self._freedom = max(len(own) - len(levels), 1)
        self.deviation = max(math.sqrt(own @ own / self._freedom), _LEAST_DEVIATION)
        # A machine's slow moods make neighbours alike, so they count for less than their number.
        likeness = own[1:] @ own[:-1] / (self._freedom * self.deviation**2) - len(own) ** -0.5
        correlation = min(max(likeness, 0), _MOST_CORRELATION)
        self._error = self.deviation * math.sqrt((1 + correlation) / (1 - correlation))

    def tamed(self, level: Level) -> Values:
        """Its own values, with the outliers drawn in."""
        tamed: Values = level.value + self._tamed[level.own]
        return tamed

    def chance(self, old: Level, new: Level) -> float:
        """That noise alone would part two levels so far, at any of the commits: a t-test."""
        shift = self.tamed(new).mean() - self.tamed(old).mean()
        t = shift / (self._error * math.sqrt(1 / len(old.own) + 1 / len(new.own)))
        # Wallace's approximation of Student's distribution.
        freedom = self._freedom
        z = math.sqrt(freedom * math.log1p(t * t / freedom)) * (8 * freedom + 1) / (8 * freedom + 3)
        return len(self.values) * math.erfc(z / math.sqrt(2)) / 2


def fit_levels(values: Values) -> Fit:
    """Starts from too many levels, and joins neighbours until each that is left is sure."""
    bounds = [0, *_propose_cuts(values), len(values)]
    levels = [_level(values, start, stop, range(start, stop)) for start, stop in pairwise(bounds)]
    while True:
        fit = Fit(values, _without_excursions(values, levels))
        levels = list(fit.levels)
        doubts = [
            (fit.chance(old, new), at)
            for at, (old, new) in enumerate(pairwise(levels))
            if not _is_sure(fit, old, new)
        ]
        if not doubts:
            return _with_newest_step(fit)
        _, at = max(doubts)
        old, new = levels[at : at + 2]
        levels[at : at + 2] = [_level(values, old.start, new.stop, old.own + new.own)]


def _level(values: Values, start: int, stop: int, own: Iterable[int]) -> Level:
    indexes = list(own)
    # The lower of two, so that an outlier does not inflate a young step.
    middle = median_low if len(indexes) == TO_CONFIRM else median
    return Level(start, stop, indexes, middle(values[indexes].tolist()))


def _without_excursions(values: Values, levels: list[Level]) -> list[Level]:
    """Gives each to the nearer of its neighbours. Peaks go first, as bursts are slow."""
    levels = list(levels)
    for sign in (1, -1):
        at = 1
        while at < len(levels) - 1:
            old, level, new = levels[at - 1 : at + 2]
            if not _is_excursion(values, old, level, new, sign):
                at += 1
                continue
            if abs(level.value - old.value) <= abs(level.value - new.value):
                levels[at - 1 : at + 1] = [Level(old.start, level.stop, old.own, old.value)]
            else:
                levels[at : at + 2] = [Level(level.start, new.stop, new.own, new.value)]
            at = max(at - 1, 1)
    return levels


def _is_excursion(values: Values, old: Level, level: Level, new: Level, sign: int) -> bool:
    """A few that follow each other closely look like one longer level."""
    height = min(sign * (level.value - old.value), sign * (level.value - new.value))
    if height <= 0 or len(level.own) > 2 * LONGEST_EXCURSION:
        return False
    away = sign * (values[level.start : level.stop] - level.value) > -height / 2
    return max(_run_lengths(away), default=0) <= LONGEST_EXCURSION


def _is_sure(fit: Fit, old: Level, new: Level) -> bool:
    sign = 1 if new.value > old.value else -1
    before = sign * fit.residuals[: new.start]
    after = sign * (fit.values[new.own] - old.value)
    half = abs(new.value - old.value) / 2
    beyond = np.count_nonzero(after > half)
    if beyond <= LONGEST_EXCURSION:
        has_ended = new.stop == len(fit.values) and after[-1] <= half
        if has_ended or beyond < _run_to_outlast(before > half):
            return False
        if len(after) <= LONGEST_EXCURSION and _is_clear(after, before):
            return True
    testable = new.start >= _FEWEST_TO_TEST_BEFORE and len(after) >= _FEWEST_TO_TEST_AFTER
    return testable and fit.chance(old, new) <= FALSE_STEP_RATE


def _run_to_outlast(outlying: Iterable[bool]) -> int:
    """How many commits it takes to tell a step from the bursts that this metric has had."""
    bursts = _run_lengths(outlying)
    return max(TO_CONFIRM, 2 * max(bursts, default=0) + len(bursts) - 1)


def _run_lengths(flags: Iterable[bool]) -> list[int]:
    return [len(list(run)) for flag, run in groupby(flags) if flag]


def _is_clear(after: Values, before: Values) -> bool:
    if len(before) < FEWEST_BEFORE:
        return False
    recent = before[-_RECENT:]
    # The MAD misses a second mode of the noise; the worst value but one shows it.
    worst_but_one = np.sort(recent)[-2]
    spread = np.median(np.abs(recent))
    limit = max(SMALLEST_STEP, _CLEAR_MADS * spread, worst_but_one + SMALLEST_STEP / 2)
    if len(after) == TO_CONFIRM and limit > _NOISY:
        limit *= 2
    return bool(after.min() > limit)


def _with_newest_step(fit: Fit) -> Fit:
    """A young step can be clear before it pays for a cut."""
    values, (*earlier, last) = fit.values, fit.levels
    for count in range(min(LONGEST_EXCURSION, len(last.own) - FEWEST_BEFORE), TO_CONFIRM - 1, -1):
        before, after = last.own[:-count], last.own[-count:]
        old = _level(values, last.start, after[0], before)
        if values[after].min() - old.value > SMALLEST_STEP:
            new = _level(values, after[0], last.stop, after)
            finer = Fit(values, [*earlier, old, new])
            if _is_sure(finer, old, new):
                return finer
    return fit


def _propose_cuts(values: Values) -> list[int]:
    """Returns where new levels begin, in the cheapest fit. Some may be no more than noise."""
    noise = _noise(values)
    levels = np.unique(np.round(values / noise * 2)) * noise / 2
    # For each level, the cheapest fit so far that ends on it, and where that stretch began.
    costs, began = np.zeros(len(levels)), np.zeros(len(levels), dtype=int)
    last_stretch = []
    for index, value in enumerate(values):
        after_a_cut = costs.min() + _CUT_COST
        began[costs > after_a_cut] = index
        distance = np.abs(levels - value)
        misfit = np.minimum((distance / noise) ** 2, _OUTLIER_COST)
        costs = np.minimum(costs, after_a_cut) + misfit + _TIE_BREAK * np.arctan(distance)
        last_stretch.append(int(began[costs.argmin()]))
    cuts = [len(values)]
    while start := last_stretch[cuts[-1] - 1]:
        cuts.append(start)
    return cuts[:0:-1]


def _noise(values: Values) -> float:
    """The standard deviation, from neighbours' differences, which steps and drift hardly touch."""
    sizes = np.abs(np.diff(values))
    ordinary = sizes[sizes <= 4 * _DEVIATIONS_PER_MAD * np.median(sizes)]
    return max(math.sqrt(np.mean(ordinary**2) / 2), _LEAST_NOISE)
