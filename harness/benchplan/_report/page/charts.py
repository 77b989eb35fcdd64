"""The page's charts of a whole run: its changes, and its trends."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchplan._model.changes import SeriesChange
from benchplan._report import wording
from benchplan._report.page.axes import Axis, ChangeAxis, Mark, Plot, Ticks, Upright, evenly
from benchplan._report.run import Overview, Row

if TYPE_CHECKING:  # Only a run that has a history needs NumPy.
    from benchplan._history.trends import Step, Trend

# A chart keeps its most telling lines. The table of cases has every number.
_SLOWEST, _FASTEST = 10, 5
_EFFICIENCY_MARKS = 60
_ENGINE_LINES = 40

_CHARTS = 24
_POINTS = 200
_LABELS = 3


@dataclass
class ChangeChart:
    shown: list[tuple[Row, SeriesChange]]
    axis: ChangeAxis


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


def _positive(value: float | None) -> bool:
    return value is not None and value > 0


def change_chart(run: Overview) -> ChangeChart | None:
    """Keeps room for the speed-ups, however many series are slower."""
    gains = [item for item in run.news if item[1].row.verdict == "faster"]
    others = [item for item in run.news if item[1].row.verdict != "faster"]
    shown = others[:_SLOWEST] + gains[:_FASTEST]
    return ChangeChart(shown, ChangeAxis(change for _, change in shown)) if shown else None


def efficiency_chart(run: Overview) -> EfficiencyChart | None:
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
    return EfficiencyChart(
        lines, Axis([90, 110, *(value * 100 for value in values)], log=True, unit="%")
    )


def engine_charts(run: Overview) -> list[EngineChart]:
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


def trend_section(run: Overview) -> TrendSection:
    """Those with an open step come first, the most recent of them first."""
    rows = {row.report.folder: row for row in run.rows}
    own = list(run.trends)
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
