"""Finds the steps and drifts of a series, and decides which to announce."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median, median_low
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from benchplan._history.levels import (
    FALSE_STEP_RATE,
    FEWEST_BEFORE,
    LONGEST_EXCURSION,
    SMALLEST_STEP,
    TO_CONFIRM,
    Fit,
    Level,
    Values,
    fit_levels,
)
from benchplan._history.store import Alarm

Kind = Literal["step", "drift", "machine"]

FEWEST_COMMITS = FEWEST_BEFORE + TO_CONFIRM
# In variances: by how much a jump must fit better than a slope, amid other rises, to be a step.
_SHARPNESS = 16
# Noise can move a step by about so many commits, times the square of noise over step.
_WANDER = 24
_LARGEST_EXPONENT = 700

# Looking at every commit of a long level would take time as the square of its length.
_MOST_PLACES = 64

# A drift that goes on is announced again each time that it has grown so many times as large.
_GROWTH = 2

Note = TypeVar("Note", bound=Alarm)


@dataclass(frozen=True)
class Change:
    """A lasting change for the worse. Positions are indexes of commits.

    Attributes:
        first: Its first bad commit.
        last: Where it has reached its size; for a step, that is `first`.
        shift: The logarithm of its size.
        span: Where it may have been placed when there were fewer commits.
        chance: That noise alone would make one like it, somewhere in this metric.
        recovered: The first commit at which the old level is back.
    """

    kind: Kind
    first: int
    last: int
    shift: float
    span: range
    chance: float = 0.0
    recovered: int | None = None

    @property
    def slowdown(self) -> float:
        return math.exp(min(self.shift, _LARGEST_EXPONENT))

    def moved(self, by: int) -> Change:
        return replace(
            self,
            first=self.first + by,
            last=self.last + by,
            span=range(self.span.start + by, self.span.stop + by),
            recovered=None if self.recovered is None else self.recovered + by,
        )


def find_changes(values: Sequence[float], settled: Collection[int] = ()) -> list[Change]:
    """Drift is counted anew from each commit in `settled`."""
    if len(values) < FEWEST_COMMITS:
        return []
    fit = fit_levels(np.array(values))
    sharp = [at for at in range(1, len(fit.levels)) if _is_step(fit, at)]
    changes = [*(_step(fit, at) for at in sharp), *_drifts(fit, sharp, settled)]
    return sorted(changes, key=lambda change: change.first)


def stands_out(change: Change, metrics: int) -> bool:
    """Whether it is too much for noise in a store of so many metrics, and not only in its own."""
    return change.chance * (metrics - 1) <= FALSE_STEP_RATE


def step_at(values: Sequence[float], first: int) -> Change:
    """Measures a step that is known from elsewhere. An excursion has no size."""
    before = median(values[max(0, first - 2 * LONGEST_EXCURSION - 1) : first])
    # The median of the last three is that of the commits just past the longest excursion.
    after = values[first : first + LONGEST_EXCURSION + 3]
    shift = min(median_low(after), median_low(after[-3:])) - before
    recovered = None
    for index in range(len(values) - 1, first, -1):
        if not _is_back(median(values[index - 1 : index + 2]) - before, shift):
            break
        recovered = index
    return Change("step", first, first, shift, range(first - 1, first + 2), recovered=recovered)


def _is_step(fit: Fit, at: int) -> bool:
    old, new = fit.levels[at - 1 : at + 1]
    if new.value - old.value <= SMALLEST_STEP:
        return False
    before, after = fit.tamed(old), fit.tamed(new)
    commits, values = np.array(old.own + new.own), np.concatenate([before, after])
    as_step = before.var() * len(before) + after.var() * len(after)
    as_slope = np.sum((np.polyval(np.polyfit(commits, values, 1), commits) - values) ** 2)
    around = fit.levels[max(at - 2, 0) : at + 2]
    rises = sum(later.value > earlier.value for earlier, later in pairwise(around))
    # Two or three commits fit a slope as well as anything.
    if rises == 1 or len(values) <= 2 * TO_CONFIRM:
        return bool(as_step < as_slope)
    leads = [as_slope - as_step]
    # The first and the last rise of a climb are part flat and part slope.
    for flat, sloping, order in ((before, after, 1), (after, before, -1)):
        if len(sloping) > 2 * TO_CONFIRM:
            leads.append(-_best_bend(commits[::order].tolist(), values[::order], len(flat)).gain)
    return bool(min(leads) > _SHARPNESS * fit.deviation**2)


def _step(fit: Fit, at: int) -> Change:
    old, new = fit.levels[at - 1 : at + 1]
    shift = new.value - old.value
    slack = 1 + round(_WANDER * (fit.deviation / shift) ** 2)
    span = range(new.start - slack, new.start + slack + 1)
    recovered = _recovery(fit.levels[at + 1 :], old, shift)
    return Change("step", new.start, new.start, shift, span, fit.chance(old, new), recovered)


def _drifts(fit: Fit, sharp: list[int], settled: Collection[int]) -> Iterator[Change]:
    """Adds up all that is no step. A drift runs from a lowest level to the highest after it."""
    levels = fit.levels
    heights = [0.0]
    for at in range(1, len(levels)):
        heights.append(
            heights[-1] + (0 if at in sharp else levels[at].value - levels[at - 1].value)
        )
    low = high = since = 0
    for at, level in enumerate(levels):
        if heights[at] > heights[high]:
            high = at
        marks = [index for index in settled if level.start <= index < level.stop]
        has_fallen = heights[at] <= heights[low] or heights[high] - heights[at] > SMALLEST_STEP
        if not (has_fallen or marks or level is levels[-1]):
            continue
        shift = heights[high] - heights[low]
        if shift > SMALLEST_STEP:
            base, top = levels[low], levels[high]
            first, last = levels[low + 1].start, top.start
            recovered = _recovery(levels[high + 1 :], base, shift)
            if low + 1 not in sharp and (start := _bend(fit, base, levels[low + 1], since)):
                first, shift = start.commit + 1, shift + max(base.value - start.value, 0)
            if high not in sharp and (end := _bend(fit, top, levels[high - 1], since)):
                last, shift = end.commit, shift + max(end.value - top.value, 0)
            span = range(max(base.start, since), top.stop)
            yield Change("drift", first, last, shift, span, fit.chance(base, top), recovered)
        low = high = at
        since = max(marks) + 1 if marks else since


def _bend(fit: Fit, outer: Level, inner: Level, since: int) -> Bend | None:
    """Where, in its `outer` level, a drift begins or ends. What precedes `since` is left out."""
    order = 1 if outer.start < inner.start else -1
    commits = np.array(outer.own[::order] + inner.own[::order])
    values = np.concatenate([fit.tamed(outer)[::order], fit.tamed(inner)[::order]])
    counts = commits >= since - 1
    flat = int(np.count_nonzero(counts[: len(outer.own)]))
    if not 0 < flat < np.count_nonzero(counts):
        return None
    bend = _best_bend(commits[counts].tolist(), values[counts], flat)
    return bend if bend.gain > 0 else None


def _recovery(later: list[Level], old: Level, shift: float) -> int | None:
    return next((level.start for level in later if _is_back(level.value - old.value, shift)), None)


def _is_back(excess: float, shift: float) -> bool:
    return excess <= min(SMALLEST_STEP, shift / 2)


class Bend(NamedTuple):
    """The last commit of a flat stretch before a slope.

    Attributes:
        value: That of the flat stretch.
        gain: How much better this fits than a jump does, as a sum of squares.
    """

    commit: int
    value: float
    gain: float


def _best_bend(commits: Sequence[int], values: Values, flat: int) -> Bend:
    """Looks among the first `flat` commits, after which the jump would be.

    To find where a slope ends, give the commits newest first.
    """
    as_jump = values[:flat].var() * flat + values[flat:].var() * (len(values) - flat)
    along = np.abs(np.array(commits) - commits[0])
    bends = []
    for at in range(flat - 1, -1, -1 - flat // _MOST_PLACES):
        beyond = np.maximum(along - along[at], 0)
        centred = beyond - beyond.mean()
        levelled = values - beyond * (centred @ values) / (centred @ centred)
        gain = as_jump - levelled.var() * len(values)
        bends.append(Bend(commits[at], float(levelled.mean()), float(gain)))
    return max(bends, key=lambda bend: bend.gain)


@dataclass(frozen=True)
class _Placed(Generic[Note]):
    """An alarm, and the commits that can be its first bad one: later runs may lie in between."""

    alarm: Note
    suspects: range


class Announced(Generic[Note]):
    """What has been said of one trend. `indexes` gives each commit's place in `values`."""

    def __init__(
        self, alarms: Sequence[Note], indexes: Mapping[str, int], values: Sequence[float]
    ) -> None:
        self._values = values
        self._placed: list[_Placed[Note]] = []
        for alarm in alarms:
            if bad := indexes.get(alarm.first_bad):
                good = min(indexes.get(alarm.last_good, bad), bad - 1)
                self._placed.append(_Placed(alarm, range(good + 1, bad + 1)))

    def of(self, change: Change, changes: Sequence[Change]) -> list[Note]:
        """Returns the alarms that were about `change`, which is one of `changes`."""
        near = [placed for placed in self._placed if _is_near(placed, change)]
        if change.kind == "drift":
            steps = [other for other in changes if other.kind != "drift"]
            near = [
                placed
                for placed in near
                if placed.alarm.kind == "drift" or self._was_part_of_a_drift(placed, steps)
            ]
        return [placed.alarm for placed in near]

    def inherited(self, changes: Sequence[Change]) -> list[Change]:
        """Returns the steps that only an earlier release's rules found, if they have lasted."""
        kept: list[Change] = []
        for placed in self._placed:
            if placed.alarm.kind or any(_is_near(placed, change) for change in [*changes, *kept]):
                continue
            step = step_at(self._values, placed.suspects[-1])
            if step.shift > SMALLEST_STEP:
                kept.append(step)
        return kept

    def _was_part_of_a_drift(self, placed: _Placed[Note], steps: Sequence[Change]) -> bool:
        """Rather than a step of its own, or an excursion."""
        if any(_is_near(placed, step) for step in steps):
            return False
        return step_at(self._values, placed.suspects[-1]).shift > SMALLEST_STEP / 2


def has_outgrown(change: Change, alarms: Sequence[Alarm]) -> bool:
    """An earlier release's alarm has no size; it stands for the smallest step."""
    sizes = [math.log(alarm.slowdown) if alarm.slowdown else SMALLEST_STEP for alarm in alarms]
    return change.kind == "drift" and change.shift >= _GROWTH * max(sizes)


def _is_near(placed: _Placed[Note], change: Change) -> bool:
    return placed.suspects.start < change.span.stop and change.span.start < placed.suspects.stop
