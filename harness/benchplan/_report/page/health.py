"""Shows how the card fared during a case, to set beside its samples."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchplan._model.health import Health
from benchplan._model.observation import Launch
from benchplan._model.report import Report
from benchplan._report import wording
from benchplan._report.page.axis import Axis, evenly
from benchplan._report.page.plot import Mark, Plot, Upright

_LABELS = 4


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
