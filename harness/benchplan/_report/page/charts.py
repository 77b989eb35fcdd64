"""Chooses what the charts of a whole run show. The template draws them."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

from benchplan._model.changes import SeriesChange
from benchplan._report import wording
from benchplan._report.page.axis import Axis, evenly
from benchplan._report.page.change_axis import ChangeAxis
from benchplan._report.run import Row, Run

# A chart keeps its most telling lines. The table of cases has every number.
_SLOWEST, _FASTEST = 10, 5
_EFFICIENCY_MARKS = 60
_ENGINE_LINES = 40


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


def change_chart(run: Run) -> ChangeChart | None:
    """Keeps room for the speed-ups, however many series are slower."""
    gains = [item for item in run.news if item[1].row.verdict == "faster"]
    others = [item for item in run.news if item[1].row.verdict != "faster"]
    shown = others[:_SLOWEST] + gains[:_FASTEST]
    return ChangeChart(shown, ChangeAxis(change for _, change in shown)) if shown else None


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
    return EfficiencyChart(
        lines, Axis([90, 110, *(value * 100 for value in values)], log=True, unit="%")
    )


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
