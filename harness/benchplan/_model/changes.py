"""How each series of a result changed, and the case as a whole, in words."""

from __future__ import annotations

import math
from typing import NamedTuple

from benchplan._model.direction import SPEED, Scale, scale_of
from benchplan._model.report import Report
from benchplan._model.series import EXECUTION, Series
from benchplan._model.verdict import Comparison

NO_CHANGE, _NOT_PROVED = "no change", "no proved change"
# Past this factor, the two figures of a series that is `same` plainly differ.
_VISIBLE = 1.05
_NEWS = ("slower", "changed", "inconclusive", "faster")
_UNCOMPARED = {"invalid": "not comparable", "missing": "lost", "added": "new"}
_EXCUSED = {"waiver": "waived", "quarantine": "quarantined"}
_ORDER = (*_NEWS, *_UNCOMPARED, "same")


class SeriesChange(NamedTuple):
    row: Comparison
    scale: Scale

    @property
    def is_news(self) -> bool:
        return self.row.verdict in _NEWS

    @property
    def is_compared(self) -> bool:
        return self.row.verdict not in _UNCOMPARED

    @property
    def excuse(self) -> str:
        """Why a change for the worse does not count, in one word; else empty."""
        return _EXCUSED.get(self.row.excuse, "") if self.row.verdict == "slower" else ""

    @property
    def verdict(self) -> str:
        """The stored verdict says `slower` of memory too."""
        if self.excuse:
            return self.excuse
        if self.scale == SPEED:
            return self.row.verdict
        return {"slower": "worse", "faster": "better"}.get(self.row.verdict, self.row.verdict)

    @property
    def size(self) -> float:
        """The factor, whichever way. A change from or to 0 is larger than any other."""
        slowdown = self.row.slowdown
        return max(slowdown, 1 / slowdown) if slowdown else math.inf

    @property
    def before(self) -> float | None:
        """The reference as it is shown beside a proved factor, which the two figures must give.

        That factor is a median over pairs, and the ratio of two medians can be another.
        """
        row = self.row
        is_proved = row.pairs and self.is_news and row.verdict != "inconclusive"
        if not (is_proved and row.slowdown and row.current):
            return row.reference
        return row.current * (row.slowdown if row.better == "higher" else 1 / row.slowdown)

    @property
    def words(self) -> str:
        return f"{self._change} ({self.excuse})" if self.excuse else self._change

    @property
    def _change(self) -> str:
        row = self.row
        if row.verdict in _UNCOMPARED:
            return _UNCOMPARED[row.verdict]
        if row.verdict == "inconclusive":
            return row.verdict
        if row.verdict == "same":
            is_still = row.reference == row.current or self.size < _VISIBLE
            return NO_CHANGE if is_still else _NOT_PROVED
        if not row.slowdown:
            return f"from {row.reference or 0:g} to {row.current or 0:g}"
        said = self.scale.say(row.slowdown)
        demands_a_gain = row.verdict == "slower" and row.slowdown < 1
        return f"only {said}" if demands_a_gain else said

    @property
    def interval(self) -> str:
        return self.scale.between(self.row.interval) if self.row.interval else ""

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Slowdowns, then what is undecided, then speed-ups; the largest of each first."""
        return _ORDER.index(self.row.verdict), bool(self.excuse), -self.size


def changes_in(report: Report) -> list[SeriesChange]:
    """Returns them in the order of their `rank`."""
    if not report.comparisons:
        return _of_a_bare_ratio(report)
    measured = {series.title: series for series in report.series}
    changes = []
    for row in report.comparisons:
        series = measured.get(row.title) or Series(row.name, row.params, row.unit)
        changes.append(SeriesChange(row, scale_of(series, report.direction)))
    return sorted(changes, key=lambda change: change.rank)


def headline(changes: list[SeriesChange]) -> str:
    """Sums up a case, as `1.43x faster in 1 of 6 series`; empty if nothing was compared."""
    compared = [change for change in changes if change.is_compared]
    if not compared:
        return ""
    first = compared[0]
    if len(compared) == 1 or not first.is_news:
        return first.words
    alike = sum((c.verdict, c.scale) == (first.verdict, first.scale) for c in compared)
    start = "up to " if alike > 1 and first.words[0].isdigit() else ""
    return f"{start}{first.words} in {alike:,} of {len(compared):,} series"


def _of_a_bare_ratio(report: Report) -> list[SeriesChange]:
    """A report of PlaidML's harness has a ratio, and no series."""
    if not report.ratio or report.ratio < 0:
        return []
    # It does not say what kind its failures are.
    too_slow = report.status == "FAIL" and 1 / report.ratio > _VISIBLE
    row = Comparison(
        EXECUTION,
        "slower" if too_slow else "same",
        unit="s",
        current=report.execution_duration,
        reference=report.reference_duration,
        slowdown=1 / report.ratio,
    )
    return [SeriesChange(row, SPEED)]
