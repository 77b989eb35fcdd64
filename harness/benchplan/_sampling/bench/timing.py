"""Times one series: on one side alone, or on both in turns."""

from __future__ import annotations

import contextlib
import math
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from benchplan._model.own_series import DEVICE_CLOCK, HOST_CLOCK
from benchplan._model.statistics import percentile, turn_differences, turns_ratio
from benchplan._sampling.bench.conversation import Conversation, SeriesLost
from benchplan._sampling.bench.notes import Samples
from benchplan.bench import _pacing
from benchplan.bench._pacing import Batch, median

_FEWEST_TURNS, _MOST_TURNS = 12, 200
# Weighing the turns takes as long as a short one.
_TURNS_PER_LOOK = 4
# A cost that comes in every tenth call shows only in so many. They may take so many seconds.
_FEWEST_CALLS, _LONGEST_SECONDS = 10, 20.0
# Turns end once their ratio lies so many standard errors from the tolerance.
_CLEAR_ERRORS = 2.5
# In tolerances: below it, the ratio must also be one that counts for `same`. And an error that is
# too small to be worth more turns.
_HARMLESS, _PRECISE = 0.6, 0.1
# The median's standard error, for normal noise, is so many MADs over the root of the count.
_MEDIAN_ERROR = 1.253 * 1.483
# A batch starts with untimed calls, to wake its threads and refill the caches. They are lost in a
# call that takes longer than this.
_LONG_CALL_SECONDS = 0.1
# A turn is followed by a checked batch with this chance, while those have taken no more than this
# share of the series' time. The last turn always is.
_CHECK_CHANCE, _CHECK_SHARE, _MOST_CHECKS = 0.2, 0.05, 8
# Another tool's own measurements take turns for so long, on both sides together.
_SELF_TIMED_SECONDS = 0.06
# A first one that is so many times the later ones, and so many seconds more, has filled a cache.
_COLD_RATIO, _COLD_SECONDS = 4, 2e-4

# A thread is busy if it ran for this share of the time of the busiest.
_BUSY_SHARE = 0.1
_CPU_FIELD = 36

# The turns are cut into at most so many spells, of at least so many turns.
_SPELLS, _SPELL_TURNS = 5, 10


def pass_over(side: Conversation) -> None:
    """Keeps no sample. The program may need what the function does, and its warm time."""
    with contextlib.suppress(SeriesLost):
        if side.is_self_timed:
            with running(side):
                seconds = side.run(0, 1).seconds
            side.release(seconds)
            return
        turns = _Turns([side], _pacing.SHORT_WINDOW_SECONDS)
        turns.check()
        side.release(turns.pace.seconds)


def time_series(sides: Sequence[Conversation], tolerance: float) -> None:
    """Nothing here depends on which side is the treatment, so the coin keeps a pair fair."""
    take = _take_own_measurements if all(side.is_self_timed for side in sides) else _take_batches
    try:
        taken = take(sides, tolerance)
    except SeriesLost:
        return  # Any other side is still asking, and is timed alone.
    for side, samples in zip(sides, taken, strict=True):
        side.record(samples, in_turns=len(sides) > 1)


def _take_batches(sides: Sequence[Conversation], tolerance: float) -> list[Samples]:
    turns = _Turns(sides, _pacing.SHORT_WINDOW_SECONDS if sides[1:] else _pacing.WINDOW_SECONDS)
    with _joining(turns.shared_cpu):
        while not turns.are_enough(tolerance):
            turns.take()
    turns.check()
    return turns.conclude(tolerance)


def _take_own_measurements(sides: Sequence[Conversation], tolerance: float) -> list[Samples]:
    """The tool has done its own warm-up and batching. If its author times a cold call, so do we."""
    values: list[list[float]] = [[] for _ in sides]
    busy = [busy_between({}, _threads(side)) for side in sides]
    cpus = cpus_to_share(busy[0].values(), os.sched_getaffinity(0))
    spent = 0.0
    while spent < _SELF_TIMED_SECONDS and len(values[0]) < _MOST_TURNS:
        for side, threads, own in zip(sides, busy, values, strict=True):
            with running(side, cpus, threads):
                batch = side.run(0, 1)
            own.append(batch.seconds)
            side.first_call, spent = own[0], spent + batch.wall
        has_enough = len(sides) > 1 and len(values[0]) >= _FEWEST_TURNS
        if not all(map(all, values)) or (has_enough and _is_clear(values, tolerance)):
            break
    if any(map(_starts_cold, values)):
        values = [own[:1] for own in values]
    return [Samples({HOST_CLOCK: own}, []) for own in values]


def _starts_cold(values: list[float]) -> bool:
    later = _pacing.median(values[1:] or values)
    return values[0] > max(_COLD_RATIO * later, later + _COLD_SECONDS)


class _Turns:
    """Warms the sides up at once, and then gathers their samples.

    All get the same orders. So the timer's cost weighs the same on each, and a cost that comes in
    every so many calls of both falls into the same turns.
    """

    def __init__(self, sides: Sequence[Conversation], window: float) -> None:
        self._sides, self._started = sides, monotonic()
        self._cpus: list[int] = []
        self._busy: list[dict[int, int]] = [{} for _ in sides]
        self._turns: list[list[TurnSeconds]] = [[] for _ in sides]
        self._batches: list[list[Batch]] = [[] for _ in sides]
        self._spent = self._spent_checking = 0.0
        self._checks = 0
        self.pace = self._warm_up(window)
        is_light = len(sides) > 1 and max(map(len, self._busy)) < 2
        self.shared_cpu = self._cpus[0] if is_light else None
        # A CPU changes speed within a millisecond, so halves of a batch are more alike than wholes.
        # Several threads take too long to wake for that.
        self._parts = 2 if is_light and self.pace.calls > 1 else 1
        self.pace = self.pace._replace(calls=math.ceil(self.pace.calls / self._parts))
        is_long = self.pace.wall > _LONG_CALL_SECONDS
        self._untimed = 0 if is_long else max(1, self.pace.calls // 4)

    def take(self) -> None:
        # The untimed calls of several threads hold their waking, which is the machine's doing.
        untimed, counts_lead = self._untimed, max(map(len, self._busy)) < 2
        if untimed and (len(self._sides) == 1 or not counts_lead):
            untimed += random.randint(0, 1)  # Else a stall might be in every batch, or none.
        for number, batch in enumerate(self._run(untimed, self.pace.calls)):
            timed = batch.seconds / self.pace.calls
            calls = self.pace.calls + (untimed if batch.lead else 0)
            whole = (batch.seconds + batch.lead) / calls if counts_lead else timed
            self._turns[number].append(TurnSeconds(timed, whole, batch.waited / calls))
            self._batches[number].append(batch)
            self._spent += batch.wall
        is_cheap = self._spent_checking <= _CHECK_SHARE * (monotonic() - self._started)
        if is_cheap and self._checks < _MOST_CHECKS and random.random() < _CHECK_CHANCE:
            self.check()

    def check(self) -> None:
        """Orders a batch like the others. Its reference disturbs it, so its time is left out."""
        if any(side.has_reference for side in self._sides):
            started, calls = monotonic(), self.pace.calls
            self._run(self._untimed + random.randint(0, 1), calls, random.randint(1, calls))
            self._checks += 1
            self._spent_checking += monotonic() - started

    def samples(self) -> list[Samples]:
        """If one side needs the host's clock, all get it. A few late launches do not need it."""
        calls = self.pace.calls
        on_device = all(2 * sum(batch.whole for batch in own) > len(own) for own in self._batches)
        return [
            Samples(
                {
                    **(
                        {DEVICE_CLOCK: [batch.device / calls for batch in own]} if on_device else {}
                    ),
                    HOST_CLOCK: [batch.seconds / calls for batch in own],
                },
                [batch.host / calls for batch in own] if all(batch.host for batch in own) else [],
            )
            for own in self._batches
        ]

    def conclude(self, tolerance: float) -> list[Samples]:
        """Returns the samples, with what the turns showed besides."""
        samples = self.samples()
        is_timed = all(turn.timed for own in self._turns for turn in own)
        factors = Stalls(self._turns, tolerance).factors if is_timed else [1.0] * len(samples)
        for number, side in enumerate(self._sides):
            arguments = self._batches[number][0].arguments
            proof = arguments if side.has_reference or not arguments else "none"
            samples[number] = samples[number]._replace(stall_factor=factors[number], proof=proof)
        return samples

    def are_enough(self, tolerance: float) -> bool:
        turns = len(self._batches[0])
        if turns and not all(own[-1].seconds for own in self._batches):
            return True  # A time of zero is an error, whatever follows.
        if self._spent >= _pacing.SAMPLING_SECONDS:
            calls = turns * (self._untimed + self.pace.calls)
            is_seen = calls >= _FEWEST_CALLS or self._spent >= _LONGEST_SECONDS
            return turns >= _pacing.FEWEST_SAMPLES and is_seen
        if self._parts > 1 and turns % _TURNS_PER_LOOK:
            return False
        if len(self._sides) == 1:
            is_clear = turns >= _pacing.SAMPLES
        else:
            is_clear = turns >= _FEWEST_TURNS * self._parts and all(
                _is_clear(values, tolerance) for values in self._judged()
            )
        is_over = turns >= _MOST_TURNS * self._parts
        return is_over or (is_clear and not Stalls(self._turns, tolerance).in_doubt)

    def _judged(self) -> list[list[list[float]]]:
        """Returns both sides' values, for each series that these turns give."""
        samples = self.samples()
        series = [own.values for own in samples], [own.host for own in samples]
        return [values for values in series if all(own and all(own) for own in values)]

    def _warm_up(self, window: float) -> _pacing.Pace:
        for side in self._sides:
            if side.first_call is None:
                with running(side):
                    side.first_call = side.run(0, 1).seconds

        def run_all(untimed: int, timed: int) -> Batch:
            batches = self._run(untimed, timed)
            seconds = sum(item.best_seconds for item in batches)
            return Batch(seconds, max(item.wall for item in batches))

        before = [_threads(side) for side in self._sides]
        pace = _pacing.warm_up(run_all, window)
        for number, side in enumerate(self._sides):
            self._busy[number] = busy_between(before[number], _threads(side))
            side.find_processes()  # Such as the workers of a compiler.
            side.pause()
        self._cpus = cpus_to_share(self._busy[0].values(), os.sched_getaffinity(0))
        return pace

    def _run(self, untimed: int, timed: int, checked: int = 0) -> list[Batch]:
        batches = []
        for side, threads in zip(self._sides, self._busy, strict=True):
            with running(side, self._cpus, threads):
                batches.append(side.run(untimed, timed, checked))
        return batches


def _is_clear(values: list[list[float]], tolerance: float) -> bool:
    differences = turn_differences(*values)
    middle = percentile(differences, 50)
    spread = percentile(sorted(abs(difference - middle) for difference in differences), 50)
    error = _MEDIAN_ERROR * spread / math.sqrt(len(differences))
    is_doubtful = _HARMLESS * tolerance < abs(middle) < tolerance
    is_clear = abs(abs(middle) - tolerance) > _CLEAR_ERRORS * error and not is_doubtful
    return is_clear or error <= _PRECISE * tolerance


def _threads(side: Conversation) -> dict[int, Thread]:
    return threads_of(process.pid for process in side.processes)


@contextlib.contextmanager
def running(
    side: Conversation, cpus: Sequence[int] = (), threads: Iterable[int] = ()
) -> Iterator[None]:
    with waking_on(cpus, threads):
        side.resume()
    try:
        yield
    finally:
        side.pause()


@contextlib.contextmanager
def _joining(cpu: int | None) -> Iterator[None]:
    """Keeps the runner on the sides' CPU, which would otherwise fall asleep between their turns."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, allowed & {cpu} or allowed)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


class Thread(NamedTuple):
    nanoseconds: int
    last_cpu: int


def threads_of(pids: Iterable[int]) -> dict[int, Thread]:
    """Returns them by id. A kernel that keeps no such times gives none."""
    threads = {}
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            for task in Path(f"/proc/{pid}/task").iterdir():
                cpu = (task / "stat").read_bytes().rpartition(b")")[2].split()[_CPU_FIELD]
                ran = (task / "schedstat").read_bytes().split()[0]
                threads[int(task.name)] = Thread(int(ran), int(cpu))
    return threads


def busy_between(before: dict[int, Thread], after: dict[int, Thread]) -> dict[int, int]:
    """Returns the last CPU of each thread that did the work, oldest thread first."""
    ran = {
        tid: thread.nanoseconds - before.get(tid, Thread(0, 0)).nanoseconds
        for tid, thread in sorted(after.items())
    }
    least = _BUSY_SHARE * max(ran.values(), default=0)
    return {tid: after[tid].last_cpu for tid, time in ran.items() if time > least}


def cpus_to_share(in_use: Iterable[int], allowed: Iterable[int]) -> list[int]:
    """Those that the scheduler chose come first, as they are near the workload's memory."""
    return list(dict.fromkeys([*in_use, *sorted(allowed)]))


@contextlib.contextmanager
def waking_on(cpus: Sequence[int], threads: Iterable[int]) -> Iterator[None]:
    """Binds stopped threads only for the block, in which they are continued.

    A thread that is continued goes back to where it last ran. On a busy machine one process may so
    keep two threads on one core all its life, and read three times slower than its twin.
    """
    masks, free = {}, list(cpus)
    for tid in threads:
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(tid)
            if (cpu := next((cpu for cpu in free if cpu in allowed), None)) is not None:
                free.remove(cpu)
                os.sched_setaffinity(tid, {cpu})
                masks[tid] = allowed
    try:
        yield
    finally:
        for tid, allowed in masks.items():
            with contextlib.suppress(OSError):
                os.sched_setaffinity(tid, allowed)


class TurnSeconds(NamedTuple):
    """One side's seconds for one call: of its timed calls, of all, and without a CPU."""

    timed: float
    whole: float
    waited: float


class Stalls:
    """A cost that comes in only some calls, in the turns of one side or of two, in either order.

    The machine stalls a workload too. Two things tell its stalls from the function's own: Linux
    counts how long a thread was kept from a CPU, and the function's own recur all through.
    """

    def __init__(self, sides: Sequence[list[TurnSeconds]], tolerance: float) -> None:
        self._own = [_own_seconds(turns) for turns in sides]
        self._timed = timed = [[turn.timed for turn in turns] for turns in sides]
        self._typical = turns_ratio(*timed) if len(sides) == 2 else median(timed[0])
        self._limit = math.log1p(tolerance)
        count = len(timed[0])
        self._whole = self._departure(range(count))
        spells = max(min(count // _SPELL_TURNS, _SPELLS), 1)
        self._spans = [range(count * n // spells, count * (n + 1) // spells) for n in range(spells)]
        self._spells = list(map(self._departure, self._spans))

    @property
    def in_doubt(self) -> bool:
        """Whether the total time differs from the typical call's, and more turns may show why."""
        if not self._whole or len(self._spells) < _SPELLS:
            return bool(self._whole)
        # A stall that recurs leaves at least half of its cost in the spells besides the worst.
        worst = max(self._spans, key=lambda span: self._whole * self._excess(span))
        others = [turn for span in self._spans if span is not worst for turn in span]
        recurs = self._whole * self._excess(others) > self._limit / 2
        return recurs and 1 < self._spells.count(self._whole) < _SPELLS

    @property
    def factors(self) -> list[float]:
        """Each side's mean call over its typical call; 1 if the two say the same."""
        if not self._whole or set(self._spells) != {self._whole}:
            return [1.0] * len(self._own)
        means = [math.fsum(own) / len(own) for own in self._own]
        return [mean / median(timed) for mean, timed in zip(means, self._timed, strict=True)]

    def _departure(self, turns: Sequence[int]) -> int:
        """Returns which way these turns' total departs from the typical call: -1, 0 or 1."""
        excess = self._excess(turns)
        return (excess > self._limit) - (excess < -self._limit)

    def _excess(self, turns: Sequence[int]) -> float:
        totals = [math.fsum(own[turn] for turn in turns) for own in self._own]
        mean = totals[1] / totals[0] if len(totals) == 2 else totals[0] / len(turns)
        return math.log(mean / self._typical)


def _own_seconds(turns: list[TurnSeconds]) -> list[float]:
    """A wait may have fallen outside the clock, so it never takes a turn below the usual."""
    usual = median([turn.whole for turn in turns])
    return [max(turn.whole - turn.waited, min(turn.whole, usual)) for turn in turns]
