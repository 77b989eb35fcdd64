"""Tells the adapters in `bench`, of pytest-benchmark and Triton, what later pairs need not time."""

from __future__ import annotations

import contextlib
import json
import os
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from benchplan._model.case import Build
from benchplan._model.case_id import is_label
from benchplan._model.experiment import Experiment
from benchplan._model.matching import plain_value
from benchplan._model.observation import Observation
from benchplan._model.series import Series
from benchplan._model.statistics import took_turns, turns_ratio
from benchplan._sampling.command import Command
from benchplan._sampling.suites.suite import IsOpen, Launches, Suite, series_by_side
from benchplan.bench._adapting import HELD, LEFT_OUT, WANTED


class _Adapted(Suite):
    def __init__(self) -> None:
        self._given: list[Series] = []

    def review(self, pair: list[Observation]) -> list[Observation]:
        self._given = self._given or [series for item in pair for series in item.measured.series]
        return pair


class PytestBenchmark(_Adapted):
    """Only the first pair runs every test, unless one turns out to need those that are left out."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__()
        self._tolerance_for = experiment.tolerance_for
        self._starts_in_pytest = all(_is_pytest(side.build) for side in experiment.sides.values())
        # The slowdowns of the last pair, by title.
        self._suspects: dict[str, float] = {}
        # The tests that this pair and the last were narrowed to; none if they ran all.
        self._tests: list[str] = []
        self._tests_before: list[str] = []
        self._marks: list[Path] = []
        self._failed: set[str] = set()
        # All tests run while one of these is undecided.
        self._dependent: set[str] = set()
        self._needs_all = self._start_at_once = False

    def choose(self, is_open: IsOpen) -> IsOpen:
        wanted = list(map(_test_of, filter(is_open, self._given)))
        needs_all = self._needs_all or self._dependent.intersection(wanted)
        self._tests_before, self._tests, self._marks = self._tests, [] if needs_all else wanted, []
        return is_open

    def prepare(self, command: Command, stack: contextlib.ExitStack) -> Command:
        if self._tests:
            (command.private / WANTED).write_text(json.dumps(self._tests))
            self._marks.append(command.private / LEFT_OUT)
        if self._start_at_once:
            os.mkfifo(command.private / HELD)
        return command

    def admit(self, launches: Launches, stack: contextlib.ExitStack) -> Launches:
        """Loading pytest is half of a late pair and tunes nothing, so both sides do it at once."""
        for live, command in list(launches) if self._start_at_once else launches:
            if self._start_at_once:
                stack.callback(os.close, os.open(command.private / HELD, os.O_RDWR))
            yield live, command

    def review(self, pair: list[Observation]) -> list[Observation]:
        """A test that fails on both sides, and only once others are left out, is failed by us."""
        if not any(map(Path.exists, self._marks)):
            self._tests = []
        failed = [{c.name for c in item.measured.checks if not c.passed} for item in pair]
        is_narrowed = self._tests and len(pair) == 2
        stranded = (failed[0] & failed[1]) - self._failed if is_narrowed else set()
        self._failed = self._failed.union(*failed) - stranded
        self._needs_all |= bool(stranded)
        self._dependent |= self._lost_slowdowns(pair)
        # Only a side that has our adapter takes turns, and only that one would wait at the pipe.
        has_adapter = any(series.in_turns for item in pair for series in item.measured.series)
        self._start_at_once |= has_adapter and self._starts_in_pytest

        def reviewed(item: Observation) -> Observation:
            series = [s for s in item.measured.series if _test_of(s) not in stranded]
            checks = [check for check in item.measured.checks if check.name not in stranded]
            return replace(item, measured=replace(item.measured, series=series, checks=checks))

        return super().review(list(map(reviewed, pair)) if stranded else pair)

    def _lost_slowdowns(self, pair: list[Observation]) -> set[str]:
        """Returns their tests. One may come from what another leaves behind, like a full cache."""
        sides = series_by_side(pair)
        suspects, self._suspects, lost = self._suspects, {}, set()
        for title, new in sides.get("treatment", {}).items():
            old = sides.get("control", {}).get(title)
            if old and old.typical and new.typical and not new.aside:
                excess = _ratio(old, new) - 1
                if title in suspects and excess < suspects[title] / 2:
                    lost.add(_test_of(new))
                if excess > self._tolerance_for(new):
                    self._suspects[title] = excess
        return lost if self._tests and self._tests != self._tests_before else set()


def _ratio(old: Series, new: Series) -> float:
    """Returns the worse of the two that the gate weighs: the typical call's, and the total's."""
    typical = medians = (new.typical or 0) / (old.typical or 1)
    if took_turns(old, new) and old.values and all([*old.values, *new.values]):
        typical = turns_ratio(old.values, new.values)
    stalls = (new.stall_factor or 1) / (old.stall_factor or 1)
    return typical if stalls == 1 else max(typical, medians * stalls)


def _is_pytest(build: Build) -> bool:
    """Anything else may run code of its own before it calls pytest."""
    program = os.path.basename(build.runner)
    if program.startswith("python"):
        return build.args[:2] == ["-m", "pytest"]
    return program == "pytest" and not is_label(build.runner)


def _test_of(series: Series) -> str:
    return f"{series.params.get('module')}::{series.name}"


class Triton(_Adapted):
    """The series are those of the script's table, which spells a point's axes in its own way."""

    def choose(self, is_open: IsOpen) -> IsOpen:
        lines = defaultdict(list)
        for series in self._given:
            lines[series.name].append(series)

        def is_point_open(asked: Series) -> bool:
            cells = [series for series in lines[asked.name] if _agree(series, asked)]
            return not cells or any(map(is_open, cells))

        return is_point_open


def _agree(one: Series, other: Series) -> bool:
    shared = one.params.keys() & other.params.keys()
    return all(plain_value(one.params[key]) == plain_value(other.params[key]) for key in shared)
