"""What the page shows of an opened case: its samples and its device's health."""

from __future__ import annotations

import shlex
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from benchplan._model.case_id import shown_path
from benchplan._model.direction import SPEED, Scale, direction_of, scale_of
from benchplan._model.health import Health
from benchplan._model.observation import Launch
from benchplan._model.report import Report
from benchplan._model.series import Series
from benchplan._report import wording
from benchplan._report.page.axes import Axis, Mark, Plot, Upright, evenly
from benchplan._report.run import Overview, Row

_SAMPLE_PLOTS = 6
_SAMPLE_MARKS = 100

_LABELS = 4


@dataclass
class Grid:
    """One suite. `cells` has, for each workload and platform, its results, most telling first."""

    platforms: list[str]
    cells: dict[str, dict[str, list[Row]]]


@dataclass
class SamplePlot:
    """The raw samples of one series.

    Attributes:
        rightwards: What a larger value is, such as `slower`; empty if that is unknown.
        sides: Each side's count, and where its marks go.
    """

    title: str
    rightwards: str
    sides: dict[str, tuple[int, list[float]]]
    axis: Axis


def grids(run: Overview) -> dict[str, Grid]:
    suites: dict[str, dict[str, dict[str, list[Row]]]] = {}
    for row in sorted(run.rows, key=_telling):
        report = row.report
        cells = suites.setdefault(report.case.suite, {}).setdefault(report.case.workload, {})
        cells.setdefault(report.case.platform, []).append(row)
    return {
        suite: Grid(
            sorted({p for cells in rows.values() for p in cells}), dict(sorted(rows.items()))
        )
        for suite, rows in sorted(suites.items())
    }


def _telling(row: Row) -> tuple[bool, bool, bool]:
    """Among plain passes, one that has something to show stands for its cell."""
    is_plain = not row.notable
    return is_plain, is_plain and not row.open_steps, is_plain and not row.news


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
        plots.append(SamplePlot(title, _rightwards(series[title], row.report), marks, axis))
        if len(plots) == _SAMPLE_PLOTS:
            break
    return plots


def _rightwards(series: Series, report: Report) -> str:
    words = SPEED if scale_of(series, report.direction) == SPEED else Scale("worse", "better")
    way = direction_of(series, report.direction)
    return {"lower": words.worse, "higher": words.better}.get(way, "")


def _marks(values: list[float], axis: Axis) -> list[float]:
    return [axis.at(value) for value in evenly(sorted(values), _SAMPLE_MARKS)]


class _Gauge(NamedTuple):
    """`worst` chooses among the cards of one launch."""

    name: str
    unit: str
    read: Callable[[Health], float | None]
    worst: Callable[[list[float]], float]

    def of(self, launch: Launch) -> float | None:
        values = [value for card in launch.health if (value := self.read(card)) is not None]
        return self.worst(values) if values else None


_CLOCK = _Gauge("Clock", "MHz", lambda card: card.sm_clock_mhz, min)
_HEAT = _Gauge("Temperature", "\N{DEGREE SIGN}C", lambda card: card.temperature_celsius, max)
_MEMORY = _Gauge("Peak memory", "B", lambda card: card.peak_memory_bytes, max)
_ENERGY = _Gauge("Energy a launch", "J", lambda card: card.energy_joules, sum)


def health_figures(report: Report) -> dict[str, str]:
    """Returns the median over the launches of each figure that the driver gave."""
    figures = {}
    for gauge in (_CLOCK, _HEAT, _MEMORY, _ENERGY):
        values = [value for launch in report.launches if (value := gauge.of(launch)) is not None]
        if values:
            figures[gauge.name] = wording.quantity(statistics.median(values), gauge.unit)
    return figures


def health_troubles(report: Report) -> list[str]:
    counts = Counter(
        text for launch in report.launches for text in dict.fromkeys(_troubles(launch))
    )
    total = len(report.launches)
    return [f"In {count} of {total} launches: {text}" for text, count in counts.items()]


def _troubles(launch: Launch) -> Iterator[str]:
    for card in launch.health:
        yield from (f"throttled by {reason}" for reason in card.throttled_seconds)
        if card.other_processes:
            yield "another process was on the card"
        if card.fault:
            yield card.fault
    if launch.discarded:
        yield f"times left out, as {launch.discarded}"


def health_plots(report: Report) -> list[Plot]:
    plots = [_plot(gauge, report.launches) for gauge in (_CLOCK, _HEAT)]
    return [plot for plot in plots if plot]


def _plot(gauge: _Gauge, launches: list[Launch]) -> Plot | None:
    readings = [
        (number, launch.side, value)
        for number, launch in enumerate(launches, 1)
        if (value := gauge.of(launch)) is not None
    ]
    if len(readings) < 2:
        return None
    values = [value for _, _, value in readings]
    x = Axis([1, len(launches)], log=False)
    # Never so narrow that one step of the sensor looks like a change.
    y = Axis([*values, values[0] * 0.95, values[0] * 1.05], log=False, unit=gauge.unit)
    lines: dict[str, list[Mark]] = {}
    for number, side, value in readings:
        title = f"Launch {number}, {side}: {wording.quantity(value, gauge.unit)}"
        lines.setdefault(side, []).append(Mark(x.at(number), 100 - y.at(value), title))
    numbers = list(range(1, len(launches) + 1))
    return Plot(
        f"{gauge.name}, launch by launch",
        [(x.at(number), str(number)) for number in evenly(numbers, _LABELS)],
        y.ticks,
        lines,
        [Upright(x.at(n), "inconclusive") for n in numbers if launches[n - 1].discarded],
    )
