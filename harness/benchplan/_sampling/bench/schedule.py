"""Decides, as live workloads ask for series, which are timed together and which alone."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable

from benchplan._base.atomic import write_json
from benchplan._model.matching import identity
from benchplan._model.observation import BENCH_FILE, BENCH_RESULTS, TURNS_FILE, BenchResults
from benchplan._model.series import Series
from benchplan._sampling.bench import timing
from benchplan._sampling.bench.conversation import Conversation, CutShort
from benchplan._sampling.command import Command
from benchplan._sampling.suites.suite import Launches
from benchplan.bench._adapting import DRIVER_VARIABLE


def converse(
    launches: Launches,
    has_company: bool,
    is_open: Callable[[Series], bool],
    tolerance_for: Callable[[Series], float],
) -> None:
    """Serves one workload, or two, until they end. Leaves a file among each one's results."""

    def time(asking: list[Conversation], series: Series) -> None:
        timing.time_series(asking, tolerance_for(series))

    for side, command in serve(launches, has_company, is_open, time, timing.pass_over).items():
        results = side.live.redactor.value(BenchResults(side.notes.series, side.notes.checks))
        name = TURNS_FILE if DRIVER_VARIABLE in command.variables else BENCH_FILE
        write_json(command.results / name, BENCH_RESULTS.encode(results))


def serve(
    launches: Launches,
    has_company: bool,
    is_open: Callable[[Series], bool],
    time: Callable[[list[Conversation], Series], None],
    pass_over: Callable[[Conversation], None],
) -> dict[Conversation, Command]:
    """Calls `time` with the one side, or the two, that ask for an open series; else `pass_over`.

    Only one side runs at a time, even while it starts: any of its code may time or tune something.
    """
    sides: dict[Conversation, Command] = {}
    with contextlib.ExitStack() as stack, contextlib.suppress(CutShort):
        for live, command in launches:
            side = Conversation(live, command.private, has_company)
            stack.callback(side.channel.close)
            sides[side] = command
            side.advance()
        _answer(list(sides), is_open, time, pass_over)
    return sides


def _answer(
    sides: list[Conversation],
    is_open: Callable[[Series], bool],
    time: Callable[[list[Conversation], Series], None],
    pass_over: Callable[[Conversation], None],
) -> None:
    served: set[Hashable] = set()
    while asking := [(side, side.asked) for side in sides if side.asked is not None]:
        keys = [identity(series) for _, series in asking]
        if closed := [side for side, series in asking if not is_open(series)]:
            for side in closed:
                pass_over(side)
        elif len(keys) == 2 and keys[0] == keys[1]:
            time(sides, asking[0][1])
        else:
            # One that asks for what the other has had is behind, and may yet catch up.
            behind = [side for side, series in asking if identity(series) in served]
            for side in behind or [side for side, _ in asking]:
                assert side.asked is not None
                served.add(identity(side.asked))
                time([side], side.asked)
        for side in sides:
            side.advance()
