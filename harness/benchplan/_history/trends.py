"""Each metric's values over commits, with its steps."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchplan._history.steps import Level, find_slowdowns
from benchplan._history.store import OnDamage, Run, Sample, read_runs
from benchplan._model.units import conversion
from benchplan._results.stamp import parse_time


@dataclass(frozen=True)
class Point:
    """The median of one commit's runs. `commit_time` is in ISO 8601, or empty if unknown."""

    commit: str
    commit_time: str
    value: float


@dataclass(frozen=True)
class Step:
    """A lasting change for the worse.

    Attributes:
        index: Of the first bad point. The one before it is the last good.
        slowdown: Above 1, whichever direction the metric has.
    """

    index: int
    commit: str
    slowdown: float


@dataclass(frozen=True)
class Trend:
    """One metric of one case on one kind of hardware. Points are oldest first."""

    folder: str
    metric: str
    unit: str
    hardware: str
    points: list[Point]
    steps: list[Step]


@dataclass(frozen=True)
class _Entry:
    run: Run
    sample: Sample


def load_trends(store: Path, on_damage: OnDamage | None = None) -> list[Trend]:
    """Returns the store's trends, ordered by case. `on_damage` is as for `read_runs`."""
    runs = sorted(read_runs(store, on_damage), key=lambda run: run.added)
    positions: dict[str, tuple[float, float]] = {}
    groups: dict[tuple[str, str, str], list[_Entry]] = {}
    for run in runs:
        moment = parse_time(run.commit_time)
        positions.setdefault(run.commit, (moment.timestamp() if moment else run.added, run.added))
        for sample in run.samples:
            key = run.folder, sample.metric, run.hardware
            groups.setdefault(key, []).append(_Entry(run, sample))
    return [
        _trend(entries)
        for key in sorted(groups)
        for entries in _by_unit(sorted(groups[key], key=lambda e: positions[e.run.commit]))
    ]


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


def _trend(entries: list[_Entry]) -> Trend:
    run, newest = entries[-1].run, entries[-1].sample
    factors = {unit: conversion(unit, newest.unit) for unit in {e.sample.unit for e in entries}}
    by_commit: dict[str, list[_Entry]] = {}
    for entry in entries:
        by_commit.setdefault(entry.run.commit, []).append(entry)
    points, levels = [], []
    for commit, own in by_commit.items():
        value = median(entry.sample.value * factors[entry.sample.unit] for entry in own)
        points.append(Point(commit, own[0].run.commit_time, value))
        levels.append(_level(-math.log(value) if newest.higher_is_better else math.log(value), own))
    found = find_slowdowns(levels) if newest.watched else []
    steps = [Step(index, points[index].commit, slowdown) for index, slowdown in found]
    return Trend(run.folder, newest.metric, newest.unit, run.hardware, points, steps)


def _level(raw: float, entries: list[_Entry]) -> Level:
    control = entries[0].run.control_commit
    relative = [
        math.log(entry.sample.slowdown)
        for entry in entries
        if entry.sample.slowdown and entry.run.control_commit == control
    ]
    return Level(raw, median(relative) if relative else None, control)
