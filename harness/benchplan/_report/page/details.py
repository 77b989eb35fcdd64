"""Arranges the grid, and the series of one case."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from benchplan._model.case_id import shown_path
from benchplan._model.report import Report
from benchplan._model.series import Series
from benchplan._report.page.axis import Axis, evenly
from benchplan._report.run import Row, Run

_SAMPLE_PLOTS = 6
_SAMPLE_MARKS = 100


@dataclass
class Grid:
    """One suite. `cells` has, for each workload and platform, its results, worst first."""

    platforms: list[str]
    cells: dict[str, dict[str, list[Row]]]


@dataclass
class SamplePlot:
    """The raw samples of one series. `sides` has each side's count, and where its marks go."""

    title: str
    sides: dict[str, tuple[int, list[float]]]
    axis: Axis


def grids(run: Run) -> dict[str, Grid]:
    suites: dict[str, dict[str, dict[str, list[Row]]]] = {}
    for row in run.rows:
        report = row.report
        cells = suites.setdefault(report.case.suite, {}).setdefault(report.case.workload, {})
        cells.setdefault(report.case.platform, []).append(row)
    return {
        suite: Grid(
            sorted({p for cells in rows.values() for p in cells}), dict(sorted(rows.items()))
        )
        for suite, rows in sorted(suites.items())
    }


def command_line(words: list[str]) -> str:
    return shlex.join(map(shown_path, words))


def shown_variables(report: Report) -> dict[str, str]:
    """Every workload gets PlaidML's switches, turned off. They are news only to its own plans."""
    if report.case.batch_size:
        return report.env
    return {k: v for k, v in report.env.items() if not (k.startswith("PLAIDML_") and v == "0")}


def uncompared(report: Report) -> list[Series]:
    compared = {row.title for row in report.comparisons}
    return [series for series in report.series if series.title not in compared]


def sample_plots(row: Row) -> list[SamplePlot]:
    """Returns plots of the series that have several samples, worst first."""
    series = {item.title: item for item in row.report.series}
    controls = {change.row.title: change.row.control_values for change in row.changes}
    plots: list[SamplePlot] = []
    for title in {**controls, **series}:
        if title not in series or len(series[title].values) < 2:
            continue
        values, control = series[title].values, controls.get(title)
        sides = {"treatment": values, "control": control} if control else {"samples": values}
        unit = series[title].unit
        axis = Axis([*values, *(control or ())], log=False, unit=unit)
        marks = {side: (len(own), _marks(own, axis)) for side, own in sides.items()}
        plots.append(SamplePlot(title, marks, axis))
        if len(plots) == _SAMPLE_PLOTS:
            break
    return plots


def _marks(values: list[float], axis: Axis) -> list[float]:
    return [axis.at(value) for value in evenly(sorted(values), _SAMPLE_MARKS)]
