"""Lines a store's runs up as each metric's values over commits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import median

from benchplan._history.store import Run, Sample
from benchplan._model.units import conversion
from benchplan._results.stamp import parse_time

# A commit's time, then when its first run was added.
Position = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """The median of one commit's runs. `commit_time` is in ISO 8601, or empty if unknown."""

    commit: str
    commit_time: str
    value: float


@dataclass(frozen=True)
class Line:
    """One metric of one case on one kind of hardware. `run` and `sample` are the newest.

    Attributes:
        values: What changes are looked for in: for each point, a logarithm, higher for worse.
    """

    run: Run
    sample: Sample
    points: list[Point]
    values: list[float]


@dataclass(frozen=True)
class _Entry:
    run: Run
    sample: Sample


def commit_positions(runs: Iterable[Run]) -> dict[str, Position]:
    positions: dict[str, Position] = {}
    for run in sorted(runs, key=lambda run: run.added):
        if run.commit not in positions:
            moment = parse_time(run.commit_time)
            positions[run.commit] = moment.timestamp() if moment else run.added, run.added
    return positions


def lines_of(runs: Iterable[Run], positions: dict[str, Position]) -> list[Line]:
    """Returns them ordered by case, each with its oldest point first."""
    groups: dict[tuple[str, str, str], list[_Entry]] = {}
    for run in sorted(runs, key=lambda run: (positions[run.commit], run.added)):
        for sample in run.samples:
            key = run.folder, sample.metric, run.hardware
            groups.setdefault(key, []).append(_Entry(run, sample))
    return [_line(entries) for key in sorted(groups) for entries in _by_unit(groups[key])]


def _by_unit(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    """Splits off the entries whose units cannot be converted to the others'."""
    while entries:
        units = {entry.sample.unit for entry in entries}
        alike = {unit for unit in units if _convertible(unit, entries[0].sample.unit)}
        yield [entry for entry in entries if entry.sample.unit in alike]
        entries = [entry for entry in entries if entry.sample.unit not in alike]


def _convertible(unit: str, other: str) -> bool:
    try:
        conversion(unit, other)
    except ValueError:
        return False
    return True


def _line(entries: list[_Entry]) -> Line:
    run, newest = entries[-1].run, entries[-1].sample
    factors = {unit: conversion(unit, newest.unit) for unit in {e.sample.unit for e in entries}}
    by_commit: dict[str, list[_Entry]] = {}
    for entry in entries:
        by_commit.setdefault(entry.run.commit, []).append(entry)
    points = []
    for commit, own in by_commit.items():
        value = median(entry.sample.value * factors[entry.sample.unit] for entry in own)
        points.append(Point(commit, own[0].run.commit_time, value))
    sign = -1 if newest.higher_is_better else 1
    measured = [sign * math.log(point.value) for point in points]
    return Line(run, newest, points, _steadied(measured, list(by_commit.values())))


def _steadied(measured: list[float], commits: list[list[_Entry]]) -> list[float]:
    """Takes the ratio to the control times that control's usual value, so a busy machine cancels.

    Where each commit has a control of its own, that is the measured value again.
    """
    ratios: dict[str, dict[int, float]] = {}
    for index, entries in enumerate(commits):
        control = entries[0].run.control_commit
        same = [entry.sample.slowdown for entry in entries if entry.run.control_commit == control]
        if logarithms := [math.log(slowdown) for slowdown in same if slowdown]:
            ratios.setdefault(control, {})[index] = median(logarithms)
    values = list(measured)
    for of_control in ratios.values():
        usual = median(measured[index] - ratio for index, ratio in of_control.items())
        for index, ratio in of_control.items():
            values[index] = usual + ratio
    return values
