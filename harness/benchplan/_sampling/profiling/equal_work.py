"""Has both sides of a `bench` workload make the same calls, so that their profiles compare."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable
from typing import NamedTuple

from benchplan._model.matching import identity
from benchplan._model.series import Series
from benchplan._sampling.bench import timing
from benchplan._sampling.bench.conversation import Conversation, CutShort, SeriesLost, advance
from benchplan._sampling.command import Command
from benchplan._sampling.live import LiveLaunch

_BATCHES, _BATCH_SECONDS = 5, 0.15
_TRIAL_SECONDS = 0.005
# One batch of a function that takes this long is enough.
_LONG_CALL_SECONDS = 1.0


class _Pace(NamedTuple):
    """`trials` are the sizes of the batches that found it."""

    trials: list[int]
    calls: int
    batches: int = _BATCHES


class EqualWork:
    """The side that is launched first sets the number of calls.

    Attributes:
        problems: Why series could not be profiled.
    """

    def __init__(self, is_wanted: Callable[[Series], bool], most_calls: int) -> None:
        self._is_wanted, self._most_calls = is_wanted, most_calls
        self._paces: dict[Hashable, _Pace] = {}
        self.problems: list[str] = []

    def serve(self, live: LiveLaunch, command: Command) -> None:
        side = Conversation(live, command.private, has_company=False)
        with contextlib.closing(side.channel), contextlib.suppress(CutShort):
            advance([side])
            while series := side.asked:
                if self._is_wanted(series):
                    with contextlib.suppress(SeriesLost):
                        side.release(self._work(side, series))
                else:
                    timing.pass_over(side)
                advance([side])
        self.problems += [f"{s.title}: {s.problem}" for s in side.notes.series if s.problem]

    def _work(self, side: Conversation, series: Series) -> float:
        """Returns the seconds of one call."""
        side.run(0, 1)
        if pace := self._paces.get(identity(series)):
            for trial in pace.trials:
                side.run(0, trial)
        else:
            pace = self._paces[identity(series)] = self._find_pace(side)
        return min(side.run(1, pace.calls).seconds for _ in range(pace.batches)) / pace.calls

    def _find_pace(self, side: Conversation) -> _Pace:
        trials = [1]
        while (wall := side.run(0, trials[-1]).wall) < _TRIAL_SECONDS:
            if trials[-1] >= self._most_calls:
                return _Pace(trials, self._most_calls)
            trials.append(10 * trials[-1])
        calls = min(max(round(trials[-1] * _BATCH_SECONDS / wall), 1), self._most_calls)
        return _Pace(trials, calls, 1 if wall > _LONG_CALL_SECONDS else _BATCHES)
