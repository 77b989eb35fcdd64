"""Tells the adapters in `bench`, of pytest-benchmark and Triton, what later pairs need not time."""

from __future__ import annotations

import contextlib
import json
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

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
from benchplan.bench._adapting import CHOSEN, HELD, WANTED


class _Adapted(Suite):
    def __init__(self) -> None:
        self._given: list[Series] = []

    def review(self, pair: list[Observation]) -> list[Observation]:
        self._given = self._given or [series for item in pair for series in item.measured.series]
        return pair


class _Suspect(NamedTuple):
    """A series that one pair found slower by `excess`, after `place` tests on the two sides."""

    excess: float
    place: int


class PytestBenchmark(_Adapted):
    """Later pairs run only the undecided tests, and the earlier ones that they turn out to need."""

    def __init__(self, experiment: Experiment) -> None:
        super().__init__()
        self._tolerance_for = experiment.tolerance_for
        self._starts_in_pytest = all(_is_pytest(side.build) for side in experiment.sides.values())
        self._start_at_once = False
        self._wanted: list[str] = []
        self._dependent: set[str] = set()
        self._failed: set[str] = set()
        self._suspects: dict[str, _Suspect] = {}
        # How many tests ran before each, on the two sides together.
        self._places: Counter[str] = Counter()
        self._first_places: Counter[str] = Counter()

    def choose(self, is_open: IsOpen) -> IsOpen:
        self._wanted = list(map(_test_of, filter(is_open, self._given)))
        self._first_places, self._places = self._first_places or self._places, Counter()
        return is_open

    def prepare(self, command: Command, stack: contextlib.ExitStack) -> Command:
        if self._wanted:
            wanted = {test: test in self._dependent for test in self._wanted}
            (command.private / WANTED).write_text(json.dumps(wanted))
        if self._start_at_once:
            os.mkfifo(command.private / HELD)
        stack.callback(self._note_places, command.private / CHOSEN)
        return command

    def admit(self, launches: Launches, stack: contextlib.ExitStack) -> Launches:
        """Loading pytest is half of a late pair and tunes nothing, so both sides do it at once."""
        for live, command in list(launches) if self._start_at_once else launches:
            if self._start_at_once:
                stack.callback(os.close, os.open(command.private / HELD, os.O_RDWR))
            yield live, command

    def review(self, pair: list[Observation]) -> list[Observation]:
        """A test that fails on both sides, once earlier ones are left out, is failed by us."""
        failed = [{c.name for c in item.measured.checks if not c.passed} for item in pair]
        on_both = (failed[0] & failed[1]) - self._failed if len(pair) == 2 else set()
        stranded = {test for test in on_both if self._places[test] < self._first_places[test]}
        self._failed = self._failed.union(*failed) - stranded
        self._dependent |= stranded | self._lost_slowdowns(pair)
        # Only a side that has our adapter takes turns, and only that one would wait at the pipe.
        has_adapter = any(series.in_turns for item in pair for series in item.measured.series)
        self._start_at_once |= has_adapter and self._starts_in_pytest

        def reviewed(item: Observation) -> Observation:
            series = [s for s in item.measured.series if _test_of(s) not in stranded]
            checks = [check for check in item.measured.checks if check.name not in stranded]
            return replace(item, measured=replace(item.measured, series=series, checks=checks))

        return super().review(list(map(reviewed, pair)) if stranded else pair)

    def _note_places(self, chosen: Path) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._places.update(json.loads(chosen.read_bytes()))

    def _lost_slowdowns(self, pair: list[Observation]) -> set[str]:
        """Returns the tests whose slowdown went with earlier ones, which may fill a cache."""
        sides = series_by_side(pair)
        suspects, self._suspects, lost = self._suspects, {}, set()
        for title, new in sides.get("treatment", {}).items():
            old = sides.get("control", {}).get(title)
            if old and old.typical and new.typical and not new.aside:
                now = _Suspect(_ratio(old, new) - 1, self._places[_test_of(new)])
                before = suspects.get(title, now)
                if now.place < before.place and now.excess < before.excess / 2:
                    lost.add(_test_of(new))
                if now.excess > self._tolerance_for(new):
                    self._suspects[title] = now
        return lost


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
