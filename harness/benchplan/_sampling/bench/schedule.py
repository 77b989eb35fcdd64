"""Decides, as live workloads ask for series, which are timed together and which alone."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Sequence

from benchplan._base.atomic import write_json
from benchplan._model.bench_results import BENCH_FILE, BENCH_RESULTS, BenchResults
from benchplan._model.matching import identity
from benchplan._model.series import Series
from benchplan._sampling.bench import timing
from benchplan._sampling.bench.conversation import Conversation, CutShort, advance
from benchplan._sampling.command import Command
from benchplan._sampling.live import LiveLaunch


def converse(
    launches: Sequence[tuple[LiveLaunch, Command]],
    is_open: Callable[[Series], bool],
    tolerance_for: Callable[[Series], float],
) -> None:
    """Serves one workload, or two, until they end. Leaves BENCH_FILE among each one's results."""

    def time(asking: list[Conversation], series: Series) -> None:
        if len(asking) == 2:
            timing.time_in_turns(asking[0], asking[1], tolerance_for(series))
        else:
            timing.time_alone(asking[0])

    with contextlib.ExitStack() as stack:
        sides = []
        for live, command in launches:
            sides.append(Conversation(live, command.private, has_company=len(launches) > 1))
            stack.callback(sides[-1].channel.close)
        with contextlib.suppress(CutShort):
            serve(sides, is_open, time)
    for side, (_, command) in zip(sides, launches, strict=True):
        results = BENCH_RESULTS.encode(BenchResults(side.notes.series, side.notes.checks))
        write_json(command.results / BENCH_FILE, results)


def serve(
    sides: list[Conversation],
    is_open: Callable[[Series], bool],
    time: Callable[[list[Conversation], Series], None],
) -> None:
    """Calls `time` with the one side, or the two, that ask for an open series."""
    # Imports take most of a launch, so they overlap. After that, only one side runs at a time,
    # as a program may measure or tune something of its own between two series.
    advance(sides)
    served: set[Hashable] = set()
    while asking := [(side, side.asked) for side in sides if side.asked is not None]:
        keys = [identity(series) for _, series in asking]
        if closed := [side for side, series in asking if not is_open(series)]:
            for side in closed:
                timing.pass_over(side)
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
            advance([side])
