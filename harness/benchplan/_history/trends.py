"""Each metric's values over commits, with its steps and what has become of them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from benchplan._history import changes
from benchplan._history.alarms import Announced, Note, has_outgrown
from benchplan._history.bisecting import bisect_command
from benchplan._history.changes import Change, Kind
from benchplan._history.levels import SMALLEST_STEP
from benchplan._history.points import Line, Point, commit_positions, lines_of
from benchplan._history.store import (
    Acceptance,
    Alarm,
    OnDamage,
    Sample,
    read_acceptances,
    read_alarms,
    read_machine_changes,
    read_runs,
)
from benchplan._model.scale import COST, GUESS, SCORE, SPEED, Scale, scale_of
from benchplan._model.series import Series

__all__ = ["Point", "Step", "Trend", "load_trends"]

State = Literal["open", "recovered", "accepted"]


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

    @property
    def commits(self) -> int:
        """How many a drift took."""
        return self.last_index - self.index + 1


@dataclass(frozen=True)
class Trend:
    """One metric of one case on one kind of hardware. Points are oldest first.

    Attributes:
        scale: Words a step's `slowdown`.
    """

    folder: str
    metric: str
    unit: str
    hardware: str
    points: list[Point]
    steps: list[Step]
    scale: Scale = SPEED


def load_trends(store: Path, on_damage: OnDamage | None = None) -> list[Trend]:
    """Returns the store's trends, ordered by case. `on_damage` is as for `read_runs`."""
    runs = list(read_runs(store, on_damage))
    positions = commit_positions(runs)
    lines = lines_of(runs, positions)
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
        steps = []
        if sample.watched:
            steps = _steps(line, alarms.get(key, []), acceptances.get(key, []), machines, searched)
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
