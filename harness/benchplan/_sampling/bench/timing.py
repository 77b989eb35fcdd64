"""Times one series: on one side alone, or on both in turns."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable, Iterator, Sequence

from benchplan._model.statistics import percentile, turn_differences
from benchplan._sampling.bench import placement
from benchplan._sampling.bench.conversation import Conversation, SeriesLost
from benchplan.bench import _pacing

_FEWEST_TURNS, _MOST_TURNS = 20, 200
# Turns end once their ratio lies so many standard errors from the zone, in tolerances, where a
# little more noise could change what the gate makes of it. They also end once it is very precise.
_CLEAR_ERRORS = 2.5
_DOUBTFUL = (0.6, 1.0)
_PRECISE = 0.1
# The median's standard error, for normal noise, is so many MADs over the root of the count.
_MEDIAN_ERROR = 1.253 * 1.483
# A batch starts with untimed calls, to wake its threads and refill the caches. They are lost in a
# call that takes longer than this.
_LONG_CALL_SECONDS = 0.1


def pass_over(side: Conversation) -> None:
    """Calls the function once, as the rest of the program may need what it does."""
    with contextlib.suppress(SeriesLost), running(side):
        seconds = side.run(0, 1).seconds
    if side.asked is not None:
        side.release(seconds)


def time_alone(side: Conversation) -> None:
    with contextlib.suppress(SeriesLost), running(side):
        pace = _warm_up(side)
        untimed = _lead_in(pace)
        values = _pacing.sample_alone(lambda _, calls: side.run(untimed, calls), pace.calls)
    if side.asked is not None:
        side.record(values, in_turns=False)


def time_in_turns(first: Conversation, second: Conversation, tolerance: float) -> None:
    """Nothing here depends on which side is the treatment, so the coin keeps the pair fair."""
    try:
        samples = _take_turns(first, second, tolerance)
    except SeriesLost:
        return  # The other side is still asking, and is timed alone.
    for side, values in zip((first, second), samples, strict=True):
        side.record(values, in_turns=True)


def _take_turns(first: Conversation, second: Conversation, tolerance: float) -> list[list[float]]:
    paces, busy = [], []
    for side in (first, second):
        with running(side):
            _call_first(side)
            before = _threads(side)
            paces.append(_warm_up(side))
        busy.append(placement.busy_between(before, _threads(side)))
    cpus = placement.cpus_to_share(busy[0].values(), os.sched_getaffinity(0))
    # One size for both, so that the timer's own cost weighs the same on each.
    calls = min(pace.calls for pace in paces)
    untimed = _lead_in(_pacing.Pace(calls, min(pace.seconds for pace in paces)))
    samples: list[list[float]] = [[], []]
    spent = 0.0
    while not _enough(samples, spent, tolerance):
        for side, threads, values in zip((first, second), busy, samples, strict=True):
            with running(side, cpus, threads):
                batch = side.run(untimed, calls)
            values.append(batch.seconds / calls)
            spent += batch.wall
    return samples


def _enough(samples: list[list[float]], spent: float, tolerance: float) -> bool:
    turns = len(samples[0])
    if turns and not all(values[-1] for values in samples):
        return True  # A time of zero is an error, whatever follows.
    if spent >= _pacing.SAMPLING_SECONDS:
        return turns >= _pacing.FEWEST_SAMPLES
    if turns < _FEWEST_TURNS or turns >= _MOST_TURNS:
        return turns >= _MOST_TURNS
    differences = turn_differences(*samples)
    middle = percentile(differences, 50)
    spread = percentile(sorted(abs(difference - middle) for difference in differences), 50)
    error = _MEDIAN_ERROR * spread / math.sqrt(len(differences))
    low, high = (edge * tolerance for edge in _DOUBTFUL)
    is_clear = not low - _CLEAR_ERRORS * error < abs(middle) < high + _CLEAR_ERRORS * error
    return is_clear or error <= _PRECISE * tolerance


def _lead_in(pace: _pacing.Pace) -> int:
    return 0 if pace.seconds > _LONG_CALL_SECONDS else max(1, pace.calls // 4)


def _threads(side: Conversation) -> dict[int, placement.Thread]:
    return placement.threads_of(process.pid for process in side.processes)


def _call_first(side: Conversation) -> None:
    if side.first_call is None:
        side.first_call = side.run(0, 1).seconds


def _warm_up(side: Conversation) -> _pacing.Pace:
    _call_first(side)
    pace = _pacing.warm_up(side.run)
    side.find_processes()  # Such as the workers of a compiler.
    return pace


@contextlib.contextmanager
def running(
    side: Conversation, cpus: Sequence[int] = (), threads: Iterable[int] = ()
) -> Iterator[None]:
    with placement.waking_on(cpus, threads):
        side.resume()
    try:
        yield
    finally:
        side.pause()
