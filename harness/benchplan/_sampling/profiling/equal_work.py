"""Has both sides do equal work under a profiler: the same calls, or the same iterations.

Google Benchmark runs for a fixed time, so a slower side would do less, and show the same profile.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import NamedTuple

import msgspec

from benchplan._model.matching import identity
from benchplan._model.series import Series
from benchplan._model.units import conversion
from benchplan._sampling.bench import schedule
from benchplan._sampling.bench.conversation import Conversation, SeriesLost
from benchplan._sampling.bench.timing import running
from benchplan._sampling.command import Command
from benchplan._sampling.profiling.profilers import Profiler
from benchplan._sampling.suites import flags
from benchplan._sampling.suites.suite import Launches

_TRIAL_SECONDS, _BATCH_SECONDS = 0.005, 0.05
# The first series gets the most time and each later one less, so that a sweep of shapes ends.
_MOST_SECONDS, _LEAST_SECONDS = 2.0, 0.2

_SURVEY_SECONDS = "0.01"
# The library does not report the iterations by which it finds its pace. Only the first of the
# repetitions has those, so they are a few per cent of all.
_SECONDS, _REPETITIONS = "0.05", "25"


class _Pace(NamedTuple):
    """`trials` are the sizes of the batches that found it."""

    trials: list[int]
    calls: int
    batches: int


class EqualWork:
    """The side that asks first sets the number of calls. Two that ask together take turns.

    Attributes:
        problems: Why series could not be profiled.
    """

    def __init__(self, is_wanted: Callable[[Series], bool], profiler: Profiler) -> None:
        self._is_wanted, self._profiler = is_wanted, profiler
        self._paces: dict[Hashable, _Pace] = {}
        self.problems: list[str] = []

    @property
    def has_worked(self) -> bool:
        return bool(self._paces)

    def serve(self, launches: Launches, has_company: bool) -> None:
        stops = has_company and self._profiler.bears_stopping
        sides = schedule.serve(launches, stops, self._is_wanted, self._work, _call_once)
        found = [series for side in sides for series in side.notes.series]
        self.problems += [f"{series.title}: {series.problem}" for series in found if series.problem]

    def _work(self, sides: list[Conversation], series: Series) -> None:
        least = dict.fromkeys(sides, float("inf"))
        # If one side loses the series, the other is still asking, and is served alone.
        with contextlib.suppress(SeriesLost):
            for side in sides:
                with running(side):
                    pace = self._warm_up(side, identity(series))
            for _ in range(pace.batches):
                for side in sides:
                    with running(side):
                        least[side] = min(least[side], side.run(1, pace.calls).seconds)
            for side in sides:
                side.release(least[side] / pace.calls)

    def _warm_up(self, side: Conversation, key: Hashable) -> _Pace:
        side.run(0, 1)
        if key in self._paces:
            for calls in self._paces[key].trials:
                side.run(0, calls)
        else:
            self._paces[key] = self._find_pace(side)
        return self._paces[key]

    def _find_pace(self, side: Conversation) -> _Pace:
        trials, most_calls = [1], self._profiler.most_calls
        while (wall := side.run(0, trials[-1]).wall) < _TRIAL_SECONDS and trials[-1] < most_calls:
            trials.append(10 * trials[-1])
        each = (wall or _TRIAL_SECONDS) / trials[-1]
        calls = min(max(round(_BATCH_SECONDS / each), 1), most_calls)
        seconds = max(_MOST_SECONDS / (len(self._paces) + 1), _LEAST_SECONDS)
        batches = max(round(seconds / (each * (calls + 1))), 1)
        return _Pace(trials, calls, min(batches, self._profiler.most_batches))


def _call_once(side: Conversation) -> None:
    """The rest of the program may need what the function does. More would blur the profile."""
    with contextlib.suppress(SeriesLost), running(side):
        seconds = side.run(0, 1).seconds
    if side.asked is not None:
        side.release(seconds)


class _Row(msgspec.Struct):
    run_name: str = ""
    run_type: str = ""
    iterations: int = 0
    cpu_time: float = 0.0
    time_unit: str = "ns"


class _File(msgspec.Struct):
    benchmarks: list[_Row]


class Work(NamedTuple):
    iterations: int
    seconds: float


def surveying(command: Command) -> Command:
    return _running(command, {"min_time": _SURVEY_SECONDS, "repetitions": "1"})


def focused(command: Command, name: str) -> Command:
    chosen = {"min_time": _SECONDS, "repetitions": _REPETITIONS, "filter": flags.filter_for([name])}
    return _running(command, chosen)


def _running(command: Command, chosen: dict[str, str]) -> Command:
    if flags.min_seconds(command) is None:
        del chosen["min_time"]
    out = {"out": str(command.results / "profiled.json"), "out_format": "json"}
    return flags.with_flags(command, {**chosen, **out, "report_aggregates_only": "false"})


def work_done(results: Path) -> dict[str, Work]:
    """Returns each benchmark's iterations, and the CPU's time for all of them."""
    done: dict[str, Work] = {}
    for path in results.rglob("*.json"):
        with contextlib.suppress(ValueError, msgspec.DecodeError):  # Another file of the program's.
            for row in msgspec.json.decode(path.read_bytes(), type=_File).benchmarks:
                if row.run_type == "iteration" and row.iterations and row.cpu_time:
                    seconds = row.iterations * row.cpu_time * conversion(row.time_unit, "s")
                    before = done.get(row.run_name, Work(0, 0.0))
                    done[row.run_name] = Work(before[0] + row.iterations, before[1] + seconds)
    return done


def slowed_most(
    treatment: dict[str, Work], control: dict[str, Work], is_wanted: Callable[[Series], bool]
) -> str:
    """Returns nothing if the sides share no benchmark that is wanted."""

    def ratio(name: str) -> float:
        new, old = treatment[name], control[name]
        return new.seconds / new.iterations / (old.seconds / old.iterations)

    shared = [name for name in treatment if name in control and is_wanted(Series(name))]
    return max(shared, key=ratio, default="")
