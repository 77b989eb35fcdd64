"""Has both sides of a `bench` workload make the same calls, so that their profiles compare."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

from benchplan._model.matching import identity
from benchplan._model.series import Series
from benchplan._sampling.bench import schedule
from benchplan._sampling.bench.conversation import Conversation, SeriesLost
from benchplan._sampling.bench.timing import running
from benchplan._sampling.profiling.profiler import Profiler

_TRIAL_SECONDS, _BATCH_SECONDS = 0.005, 0.05
# The first series gets the most time and each later one less, so that a sweep of shapes ends.
_MOST_SECONDS, _LEAST_SECONDS = 2.0, 0.2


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

    def serve(self, launches: schedule.Launches, has_company: bool) -> None:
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
