"""Chooses and draws the trends of a run's cases."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchplan._history.trends import Step, Trend
from benchplan._report import wording
from benchplan._report.page.axis import Axis, Ticks, evenly
from benchplan._report.page.plot import Mark, Plot, Upright
from benchplan._report.run import Row, Run

_CHARTS = 24
_POINTS = 200
_LABELS = 3


@dataclass
class TrendChart:
    trend: Trend
    row: Row
    plot: Plot


@dataclass
class TrendSection:
    """`total` and `open_steps` also count the trends that have no chart."""

    charts: list[TrendChart]
    total: int
    open_steps: int


def trend_section(run: Run, trends: Sequence[Trend]) -> TrendSection:
    """Those with an open step come first, the most recent of them first."""
    rows = {row.report.folder: row for row in run.rows}
    own = [trend for trend in trends if trend.folder in rows and trend.points]
    own.sort(key=lambda t: (_age(t, _open(t)), _age(t, t.steps), rows[t.folder].index))
    charts = [TrendChart(trend, rows[trend.folder], _plot(trend)) for trend in own[:_CHARTS]]
    return TrendSection(charts, len(own), sum(len(_open(trend)) for trend in own))


def _open(trend: Trend) -> list[Step]:
    return [step for step in trend.steps if step.state == "open"]


def _age(trend: Trend, steps: Sequence[Step]) -> float:
    """In commits, of the newest."""
    return min((len(trend.points) - step.index for step in steps), default=math.inf)


def _turning_points(step: Step) -> Iterator[tuple[int, str]]:
    """Yields the points before which a line is drawn, each with the line's tone."""
    yield step.index, "slower" if step.state == "open" else "same"
    if step.recovered_index is not None:
        yield step.recovered_index, "faster"


def _plot(trend: Trend) -> Plot:
    first = max(0, len(trend.points) - _POINTS)
    points = trend.points[first:]
    values = [point.value for point in points]
    axis = Axis([*values, values[-1] * 0.9, values[-1] * 1.1], log=False, unit=trend.unit)
    width = 100 / len(points)
    marks = [
        Mark(
            round((at + 0.5) * width, 2),
            100 - axis.at(point.value),
            f"{point.commit[:12]} {point.commit_time}: {wording.quantity(point.value, trend.unit)}",
        )
        for at, point in enumerate(points)
    ]
    commits: Ticks = [
        (mark.x, f"{point.commit[:7]}\n{point.commit_time[:10]}")
        for mark, point in evenly(list(zip(marks, points, strict=True)), _LABELS)
    ]
    uprights = [
        Upright(round((index - first) * width, 2), tone)
        for step in trend.steps
        for index, tone in _turning_points(step)
        if index >= first
    ]
    description = f"{trend.metric} over {wording.counted(len(points), 'commit')}"
    return Plot(description, commits, axis.ticks, {"treatment": marks}, uprights)
