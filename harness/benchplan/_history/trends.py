"""Each series' history: its points, its changes, and their listing."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Literal

from benchplan._history import changes
from benchplan._history.changes import Announced, Change, Kind, Note, has_outgrown
from benchplan._history.levels import SMALLEST_STEP
from benchplan._history.store import (
    Acceptance,
    Alarm,
    CaseRun,
    OnDamage,
    Sample,
    bisect_command,
    read_acceptances,
    read_alarms,
    read_machine_changes,
    read_runs,
    short,
)
from benchplan._model.case_id import shown_folder
from benchplan._model.direction import COST, GUESS, SCORE, SPEED, Scale, scale_of
from benchplan._model.series import Series
from benchplan._model.units import conversion
from benchplan._results.stamp import parse_time

# A commit's time, then when its first run was added.
Position = tuple[float, float]

__all__ = ["Point", "Step", "Trend", "load_trends"]

State = Literal["open", "recovered", "accepted"]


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

    run: CaseRun
    sample: Sample
    points: list[Point]
    values: list[float]


@dataclass(frozen=True)
class _Entry:
    run: CaseRun
    sample: Sample

    @property
    def control(self) -> tuple[str, str]:
        return self.run.control_commit, self.run.control_digest


def _commit_positions(runs: Iterable[CaseRun]) -> dict[str, Position]:
    positions: dict[str, Position] = {}
    for run in sorted(runs, key=lambda run: run.added):
        if run.commit not in positions:
            moment = parse_time(run.commit_time)
            positions[run.commit] = moment.timestamp() if moment else run.added, run.added
    return positions


def _lines_of(runs: Iterable[CaseRun], positions: dict[str, Position]) -> list[Line]:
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
    # A count may be 0, which has no logarithm. It stands a clear step below all other values.
    least = min(filter(None, (point.value for point in points)), default=1)
    measured = [sign * (math.log(p.value) if p.value else math.log(least) - 1) for p in points]
    return Line(run, newest, points, _steadied(measured, list(by_commit.values())))


def _steadied(measured: list[float], commits: list[list[_Entry]]) -> list[float]:
    """Takes the ratio to the control times that control's usual value, so a busy machine cancels.

    Where each commit has a control of its own, that is the measured value again.
    """
    ratios: dict[tuple[str, str], dict[int, float]] = {}
    for index, entries in enumerate(commits):
        control = entries[0].control
        same = [entry.sample.slowdown for entry in entries if entry.control == control]
        if logarithms := [math.log(slowdown) for slowdown in same if slowdown]:
            ratios.setdefault(control, {})[index] = median(logarithms)
    values = list(measured)
    for of_control in ratios.values():
        usual = median(measured[index] - ratio for index, ratio in of_control.items())
        for index, ratio in of_control.items():
            values[index] = usual + ratio
    return values


@dataclass(frozen=True)
class Step:
    """A lasting change for the worse. Indexes are those of the trend's points.

    Attributes:
        index: Of the first bad point, whose commit is `commit`. The one before is the last good.
        slowdown: Above 1, whichever direction the metric has.
        kind: A `drift` is spread over many commits. A change of `machine` is always accepted.
        last_index: Where it has reached its size; `index` unless it is a drift.
        recovered_index: Where the old level is back.
        reason: Why it was accepted.
        bisect: The command that searches its commits; empty for a change of machine.
        is_news: Its state, or a drift's present size, has not been announced.
        fell: It goes the way that is taken for better, in a trend whose direction is unknown.
    """

    index: int
    commit: str
    slowdown: float
    kind: Kind = "step"
    state: State = "open"
    last_index: int = 0
    recovered_index: int | None = None
    reason: str = ""
    bisect: str = ""
    is_news: bool = False
    fell: bool = False

    @property
    def commits(self) -> int:
        """How many a drift took."""
        return self.last_index - self.index + 1


@dataclass(frozen=True)
class Trend:
    """One metric of one case on one kind of hardware. Points are oldest first."""

    folder: str
    metric: str
    unit: str
    hardware: str
    points: list[Point]
    steps: list[Step]
    scale: Scale = SPEED

    def say(self, step: Step) -> str:
        """Returns its size, such as `1.30x slower`."""
        before, after = (self.points[at].value for at in (step.index - 1, step.last_index))
        if (before == 0) != (after == 0):
            return f"{'up' if after else 'down'} from {before:g} to {after:g}"
        return self.scale.say(1 / step.slowdown if step.fell else step.slowdown)


def load_trends(store: Path, on_damage: OnDamage | None = None) -> list[Trend]:
    """Returns the store's trends, ordered by case. `on_damage` is as for `read_runs`."""
    runs = list(read_runs(store, on_damage))
    positions = _commit_positions(runs)
    lines = _lines_of(runs, positions)
    alarms = _by_trend(read_alarms(store, on_damage))
    acceptances = _by_trend(read_acceptances(store, on_damage))
    machine_changes = list(read_machine_changes(store, on_damage))
    watched = [line for line in lines if line.sample.watched]
    searched = sum(len(line.points) >= changes.FEWEST_COMMITS for line in watched)
    trends = []
    for line in lines:
        run, sample = line.run, line.sample
        key = run.folder, sample.metric, run.hardware
        places = [positions[point.commit] for point in line.points]
        machines = {
            bisect_left(places, positions[change.commit]): change.reason
            for change in machine_changes
            if change.hardware == run.hardware and change.commit in positions
        }
        known = alarms.get(key, []), acceptances.get(key, []), machines, searched
        steps = _steps(line, *known) if sample.watched else []
        if sample.watched and _scale(sample) == GUESS:
            falls = _steps(replace(line, values=[-value for value in line.values]), *known)
            steps += [replace(step, fell=True) for step in falls]
            ends = {step.recovered_index for step in steps}
            steps = sorted((s for s in steps if s.index not in ends), key=lambda s: s.index)
        names = run.folder, sample.metric, sample.unit, run.hardware
        trends.append(Trend(*names, line.points, steps, _scale(sample)))
    return trends


def _by_trend(notes: Iterable[Note]) -> dict[tuple[str, str, str], list[Note]]:
    grouped: dict[tuple[str, str, str], list[Note]] = {}
    for note in notes:
        grouped.setdefault((note.folder, note.metric, note.hardware), []).append(note)
    return grouped


def _scale(sample: Sample) -> Scale:
    for scale in (SPEED, COST, SCORE, GUESS):
        if scale.worse == sample.worse:
            return scale
    better = "higher" if sample.higher_is_better else "lower"
    return scale_of(Series(sample.metric, unit=sample.unit), {"*": better})


def _steps(
    line: Line,
    alarms: list[Alarm],
    acceptances: list[Acceptance],
    machines: dict[int, str],
    searched: int,
) -> list[Step]:
    """`machines` has the reason for each index at which the machine changed."""
    indexes = {point.commit: index for index, point in enumerate(line.points)}
    announced = Announced(alarms, indexes, line.values)
    accepted = Announced(acceptances, indexes, line.values)
    settled = [indexes[item.until] for item in acceptances if item.until in indexes]
    found = _changes_on_each_machine(line.values, sorted(machines), settled)
    found += announced.inherited(found)
    steps = []
    for change in sorted(found, key=lambda change: change.first):
        said, marks = announced.of(change, found), accepted.of(change, found)
        if not (said or marks or changes.stands_out(change, searched)):
            continue
        step = _open_step(line, change)
        if change.kind == "machine":
            step = replace(step, state="accepted", reason=machines[change.first], bisect="")
        elif change.recovered is not None:
            is_news = bool(said) and not any(alarm.recovered for alarm in said)
            step = replace(step, state="recovered", is_news=is_news)
        elif marks:
            step = replace(step, state="accepted", reason=marks[0].reason)
        else:
            step = replace(step, is_news=not said or has_outgrown(change, said))
        steps.append(step)
    return steps


def _changes_on_each_machine(
    values: list[float], machines: list[int], settled: list[int]
) -> list[Change]:
    found = []
    for start, stop in pairwise(sorted({0, *machines, len(values)})):
        if start:
            jump = changes.step_at(values[:stop], start)
            if jump.shift > SMALLEST_STEP:
                found.append(replace(jump, kind="machine", recovered=None))
        own = changes.find_changes(values[start:stop], [index - start for index in settled])
        found += [change.moved(start) for change in own]
    return found


def _open_step(line: Line, change: Change) -> Step:
    points = line.points
    return Step(
        change.first,
        points[change.first].commit,
        change.slowdown,
        change.kind,
        last_index=change.last,
        recovered_index=change.recovered,
        bisect=bisect_command(
            line.run, points[change.first - 1].commit, points[change.last].commit
        ),
    )


def step_lines(trend: Trend, step: Step) -> list[str]:
    place = shown_folder(trend.folder) + (f" on {trend.hardware}" if trend.hardware else "")
    good = short(trend.points[step.index - 1].commit)
    lines = [
        f"{_heading(step)} in {place}",
        f"  {_change(trend, step)}: first bad commit {short(step.commit)}, last good {good}",
    ]
    if step.recovered_index is not None:
        lines.append(f"  recovered at {short(trend.points[step.recovered_index].commit)}")
    elif step.state == "open":
        lines.append(f"  bisect: {step.bisect}")
    elif step.reason:
        lines.append(f"  reason: {step.reason}")
    return lines


def is_alarm(step: Step) -> bool:
    return step.is_news and step.state == "open"


def _heading(step: Step) -> str:
    if step.kind == "machine":
        return "Change of machine"
    if step.state == "open":
        return "NEW STEP" if step.is_news else step.kind.capitalize()
    return f"{step.state.capitalize()} {step.kind}"


def _change(trend: Trend, step: Step) -> str:
    size, has_passed = trend.say(step), step.state == "recovered"
    if step.kind != "drift":
        return f"{trend.metric} {'was' if has_passed else 'is'} {size}"
    verb = "had drifted" if has_passed else "has drifted"
    return f"{trend.metric} {verb} {size} in {step.commits} commits"
