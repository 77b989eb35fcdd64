"""An axis of changes: no change in the middle, and the same round factors to either side."""

from __future__ import annotations

import math
from collections.abc import Iterable

from benchplan._model.changes import NO_CHANGE, SeriesChange
from benchplan._model.scale import SPEED, Scale
from benchplan._report.page.axis import Ticks

# The axis ends at the first that holds every change, and so is never so narrow that noise looks
# like one. Each has the factor of the tick between.
_ENDS = {1.1: 1.05, 1.2: 1.1, 1.5: 1.2, 2: 1.5, 3: 2, 5: 2, 10: 3, 100: 10, 1000: 30}
# An interval may stretch the axis to this power of the largest change, and is cut off there.
_FURTHEST_BOUND = 1.5
_MARGIN = 4
_ANY = Scale("worse", "better")


class ChangeAxis:
    """Worse is towards 100."""

    def __init__(self, changes: Iterable[SeriesChange]) -> None:
        rated = [change for change in changes if change.row.slowdown]
        largest = min(max((change.size for change in rated), default=1), max(_ENDS))
        bounds = [b for change in rated for b in change.row.interval or () if b]
        reach = max([largest, *(min(max(b, 1 / b), largest**_FURTHEST_BOUND) for b in bounds)])
        self._end = next((end for end in _ENDS if end >= reach), max(_ENDS))
        scales = {change.scale for change in rated} or {SPEED}
        self._scale = scales.pop() if len(scales) == 1 else _ANY

    @property
    def ticks(self) -> Ticks:
        factors = (_ENDS[self._end], self._end)
        better = [(self.at(1 / f), f"{f:g}x {self._scale.better}") for f in reversed(factors)]
        worse = [(self.at(f), f"{f:g}x {self._scale.worse}") for f in factors]
        return [*better, (self.at(1), NO_CHANGE), *worse]

    def at(self, slowdown: float) -> float:
        share = math.log(slowdown) / math.log(self._end)
        return round(min(100, max(0, 50 + (50 - _MARGIN) * share)), 1)

    def span(self, change: SeriesChange) -> tuple[float, float] | None:
        """An open bound is drawn as none, or the least evidence would have the largest mark."""
        estimate, interval = change.row.slowdown, change.row.interval
        if not (estimate and interval and any(interval)):
            return None
        return self.at(interval[0] or estimate), self.at(interval[1] or estimate)
