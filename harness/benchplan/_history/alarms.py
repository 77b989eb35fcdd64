"""Tells the changes that have been announced from new ones."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchplan._history.changes import Change, step_at
from benchplan._history.levels import SMALLEST_STEP
from benchplan._history.store import Alarm

# A drift that goes on is announced again each time that it has grown so many times as large.
_GROWTH = 2

Note = TypeVar("Note", bound=Alarm)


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
