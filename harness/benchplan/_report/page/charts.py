"""Chooses what the charts of a whole run show. The template draws them."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchplan._history.trends import Trend
from benchplan._report import wording
from benchplan._report.page.axis import Axis, evenly
from benchplan._report.run import Row, Run

# A chart keeps its most telling lines. The table of cases has every number.
_SLOWEST, _FASTEST = 14, 6
_EFFICIENCY_MARKS = 60
_ENGINE_LINES = 40
_TRENDS = 24
_TREND_POINTS = 200


@dataclass
class RatioChart:
    rows: list[Row]
    total: int
    axis: Axis


@dataclass
class EfficiencyLine:
    platform: str
    median: float
    rows: list[Row]


@dataclass
class EfficiencyChart:
    lines: list[EfficiencyLine]
    axis: Axis


@dataclass
class EngineChart:
    """The engines on one device.

    Attributes:
        lines: For each workload, each platform's result.
        axes: For `execution_duration` and `compile_duration`, where any result has one.
    """

    device: str
    platforms: list[str]
    lines: dict[str, dict[str, Row]]
    total: int
    axes: dict[str, Axis]


@dataclass
class TrendChart:
    """The recent part of a trend. Positions run from 0 to 100; a step is x, commit, slowdown."""

    trend: Trend
    row: Row
    first: int
    points: list[tuple[float, float]]
    steps: list[tuple[float, str, float]]
    axis: Axis


def _positive(value: float | None) -> bool:
    return value is not None and value > 0


def ratio_chart(run: Run) -> RatioChart | None:
    rows = [row for row in run.rows if _positive(row.report.ratio)]
    if not rows:
        return None
    rows.sort(key=lambda row: row.report.ratio or 0)
    shown = rows[:_SLOWEST] + rows[_SLOWEST:][-_FASTEST:]
    values = [v for row in shown for v in (row.report.ratio, *(row.report.interval or ()))]
    # Never so narrow that noise looks like a change.
    axis = Axis([0.9, 1.1, *(v for v in values if v and v > 0)], log=True)
    return RatioChart(shown, len(rows), axis)


def efficiency_chart(run: Run) -> EfficiencyChart | None:
    platforms: dict[str, list[tuple[float, Row]]] = {}
    for row in run.rows:
        if (efficiency := row.report.efficiency) and efficiency > 0:
            platforms.setdefault(row.report.case.platform, []).append((efficiency, row))
    if not platforms:
        return None
    lines = []
    for platform, pairs in platforms.items():
        pairs.sort(key=lambda pair: pair[0])
        median = statistics.median(value for value, _ in pairs)
        rows = [row for _, row in evenly(pairs, _EFFICIENCY_MARKS)]
        lines.append(EfficiencyLine(platform, median, rows))
    values = [value for pairs in platforms.values() for value, _ in pairs]
    lines.sort(key=lambda line: -line.median)
    return EfficiencyChart(lines, Axis([0.9, 1.1, *values], log=True))


def engine_charts(run: Run) -> list[EngineChart]:
    """Returns a chart for each device on which several platforms timed the same workload."""
    devices: dict[str, dict[str, dict[str, Row]]] = {}
    for row in run.rows:
        report = row.report
        if _positive(report.execution_duration):
            lines = devices.setdefault(wording.split_platform(report.case.platform)[1], {})
            name = f"{report.case.suite}/{report.case.workload} {report.variation}".rstrip()
            lines.setdefault(name, {})[report.case.platform] = row
    charts = []
    for device, lines in sorted(devices.items()):
        shared = [name for name, rows in lines.items() if len(rows) > 1]
        shared.sort(key=lambda name: -_spread(lines[name]))
        shown = {name: lines[name] for name in sorted(shared[:_ENGINE_LINES])}
        reports = [row.report for rows in shown.values() for row in rows.values()]
        axes = {
            field: Axis(values, log=True, unit="s")
            for field in ("execution_duration", "compile_duration")
            if (values := [getattr(r, field) for r in reports if _positive(getattr(r, field))])
        }
        if shown:
            platforms = sorted({report.case.platform for report in reports})
            charts.append(EngineChart(device, platforms, shown, len(shared), axes))
    return sorted(charts, key=lambda chart: -len(chart.platforms))


def _spread(rows: dict[str, Row]) -> float:
    times = [row.report.execution_duration or 1.0 for row in rows.values()]
    return max(times) / min(times)


def trend_charts(run: Run, trends: Sequence[Trend]) -> tuple[list[TrendChart], int]:
    """Returns charts of this run's cases, most recent step first, and how many trends they have."""
    rows = {row.report.folder: row for row in run.rows}
    own = [trend for trend in trends if trend.folder in rows and trend.points]
    own.sort(key=lambda trend: (_commits_since_step(trend), rows[trend.folder].index))
    return [_trend_chart(trend, rows[trend.folder]) for trend in own[:_TRENDS]], len(own)


def _commits_since_step(trend: Trend) -> float:
    return min((len(trend.points) - step.index for step in trend.steps), default=float("inf"))


def _trend_chart(trend: Trend, row: Row) -> TrendChart:
    first = max(0, len(trend.points) - _TREND_POINTS)
    values = [point.value for point in trend.points[first:]]
    axis = Axis([*values, values[-1] * 0.9, values[-1] * 1.1], log=False, unit=trend.unit)
    width = 100 / len(values)
    points = [(round((n + 0.5) * width, 2), 100 - axis.at(v)) for n, v in enumerate(values)]
    steps = [
        (round((step.index - first) * width, 2), step.commit, step.slowdown)
        for step in trend.steps
        if step.index >= first
    ]
    return TrendChart(trend, row, first, points, steps, axis)
