"""Chooses which of a Google Benchmark program's benchmarks each pair runs, how, and for how long.

A short run can fall within a warm-up, or between two payments of a periodic cost. So a benchmark
needs a long run too, and gets further short ones only while they tell the same story.

A shared machine's CPUs change speed within a long run. So where CPU time can stand for real time,
both sides run at once on one CPU, as a duet, and the kernel alternates them every few milliseconds.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import random
from collections.abc import Callable
from statistics import median
from typing import Literal, NamedTuple

from msgspec.structs import replace

from benchplan._model.observation import Observation
from benchplan._model.series import Series
from benchplan._model.units import conversion, is_time
from benchplan._sampling.command import Command
from benchplan._sampling.suites import flags
from benchplan._sampling.suites.relay import Relay
from benchplan._sampling.suites.suite import IsOpen, Launches, Suite, series_by_side


class _Run(NamedTuple):
    """`share` is of the tool's own minimum time, and a run lasts 1.4 times its minimum."""

    length: Literal["long", "short"]
    share: float
    duet: bool = False
    warms_up: bool = True


_SHORT, _LONG = _Run("short", 0.01), _Run("long", 0.12)
_SHORT_DUET, _LONG_DUET = _Run("short", 0.03, duet=True), _Run("long", 0.12, duet=True)
# A long run holds under 100 iterations that take more than this, so those get a longer one.
_SLOW_ITERATION_SECONDS = 8e-4
_LONGER, _LONGER_DUET = (run._replace(share=0.3) for run in (_LONG, _LONG_DUET))
# For those with iterations of their own, which a warm-up would change; and so for the first pair.
_COLD = _SHORT._replace(warms_up=False)
_LEAST_SECONDS = 0.005
# Any warm-up above 0 makes one untimed call, which may fill a cache or load a library.
_ONE_CALL = "1e-9"
# In tolerances: a ratio below this is harmless.
_NEAR = 0.6
# Ratios of a slowdown are alike if they differ by no more than this share of it.
_ALIKE = 0.4
# A first few short runs may disagree with the long one by chance, unless they all do.
_SHORT_TRIES = 4
_MOST_SPOILED_DUETS = 2
# An iteration that spins until some moment gets there in the other side's slices too. That shows
# as less CPU time than it takes alone, unless it is far shorter than a slice.
_SPIN_SECONDS, _SPIN_SHARE = 5e-4, 0.93
# The library compiles the filter with std::regex, which gives up on a much longer one.
_FILTER_CHARACTERS = 10_000


class _Benchmark:
    """What the pairs so far have shown of one benchmark.

    Attributes:
        series: Its time, then its other figures.
        ratios: The logarithms of treatment over control, by the length of the run.
        least_alone: The least seconds of an iteration outside a duet, for each side.
        is_calm: It never waited in its last run, which was no spoiled duet.
    """

    def __init__(self, name: str, tolerance: float) -> None:
        self.name, self._near = name, _NEAR * tolerance
        self.series: list[Series] = []
        self.ratios: dict[str, list[float]] = {"long": [], "short": []}
        self.least_alone = [math.inf, math.inf]
        self.is_calm, self.spoiled_duets, self._is_alone_again = False, 0, False

    @property
    def is_fixed(self) -> bool:
        return "/iterations:" in self.name

    @property
    def suits_duet(self) -> bool:
        return self.is_calm and not self.is_fixed and self.spoiled_duets < _MOST_SPOILED_DUETS

    def next_run(self) -> _Run:
        if self.is_fixed:
            return _COLD
        is_slow = min(self.least_alone) > _SLOW_ITERATION_SECONDS
        long, long_duet = (_LONGER, _LONGER_DUET) if is_slow else (_LONG, _LONG_DUET)
        if self.suits_duet:
            return long_duet if self._needs_long_run() else _SHORT_DUET
        may_recover = self.spoiled_duets == 1 and not self._is_alone_again
        return long if self._needs_long_run() and not may_recover else _SHORT

    def note(self, run: _Run, seconds: list[float], is_calm: bool) -> bool:
        """Takes the control's time and the treatment's. Returns whether they may be judged."""
        alone = list(zip(seconds, self.least_alone, strict=True))
        spins = all(least > _SPIN_SECONDS and now < _SPIN_SHARE * least for now, least in alone)
        if run.duet and not self.suits_duet:  # A filter in a script has overruled ours.
            return False
        if run.duet and (spins or not is_calm):
            self.is_calm, self.spoiled_duets = False, self.spoiled_duets + 1
            return False
        if run.duet:
            self.spoiled_duets = 0
        else:
            self.least_alone = [min(pair) for pair in alone]
        self.is_calm, self._is_alone_again = is_calm, bool(self.spoiled_duets)
        self.ratios[run.length].append(math.log(seconds[1] / seconds[0]))
        return True

    def is_telling(self, run: _Run) -> bool:
        """Whether the pair just noted counts towards an early `same`, or against it.

        The two that settle a series must not both be short. And a run alone is too noisy to count
        against a benchmark whose duets are yet to come; the gate still weighs it.
        """
        if not run.duet and self.suits_duet and abs(self.ratios[run.length][-1]) > self._near:
            return False
        return self.is_fixed or bool(self.ratios["long"]) or len(self.ratios["short"]) == 1

    def _needs_long_run(self) -> bool:
        if not (self.ratios["long"] and self.ratios["short"]):
            return bool(self.ratios["short"])
        long, short = median(self.ratios["long"]), median(self.ratios["short"])
        if long < self._near:
            tries = 2 if min(self.ratios["short"]) >= self._near else _SHORT_TRIES
            return short >= self._near and len(self.ratios["short"]) >= tries
        if len(self.ratios["long"]) == 1:
            return True
        is_alike = abs(long - short) < _ALIKE * long
        may_agree = short > self._near and len(self.ratios["short"]) < _SHORT_TRIES
        return not (is_alike or may_agree)


class GoogleBenchmark(Suite):
    """With `has_device`, real time always counts: a wait for a device may spin."""

    def __init__(self, tolerance_for: Callable[[Series], float], has_device: bool) -> None:
        self._tolerance_for, self._has_device = tolerance_for, has_device
        self._benchmarks: dict[str, _Benchmark] = {}
        self._runs = itertools.cycle(
            [_SHORT, _LONG_DUET, _LONGER_DUET, _SHORT_DUET, _LONG, _LONGER, _COLD]
        )

    def choose(self, is_open: IsOpen) -> IsOpen:
        """Flags hold for a whole launch, so the kinds of run that are needed go round."""
        waiting: dict[_Run, list[str]] = {}
        for name, benchmark in self._benchmarks.items():
            if any(map(is_open, benchmark.series)):
                waiting.setdefault(benchmark.next_run(), []).append(name)
        self._run = next(run for run in self._runs if run in waiting) if waiting else _COLD
        names = waiting.get(self._run, [])
        sizes = itertools.accumulate(map(len, names))
        self._names = names[: sum(size <= _FILTER_CHARACTERS for size in sizes) or 1]
        self._relays: list[Relay] = []
        return is_open

    def prepare(self, command: Command, stack: contextlib.ExitStack) -> Command:
        # Pairs are the repetitions, and each benchmark must end within its turn.
        chosen = {"repetitions": "1", "enable_random_interleaving": "false"}
        self._min_seconds = math.inf
        if (own := flags.min_seconds(command)) is not None:
            self._min_seconds = max(own * self._run.share, min(own, _LEAST_SECONDS))
            chosen["min_time"] = f"{self._min_seconds:g}"  # 1.7 refuses the unit.
            if self._run.warms_up:
                chosen["min_warmup_time"] = flags.flag(command, "min_warmup_time") or _ONE_CALL
        if self._names:
            chosen["filter"] = flags.filter_for(self._names)
        if self._run.duet:
            cpu = random.choice(command.cpus or sorted(os.sched_getaffinity(0)))
            command = replace(command, cpus=self._relays[0].command.cpus if self._relays else [cpu])
        self._relays.append(Relay(flags.with_flags(command, chosen), stack))
        return self._relays[-1].command

    def admit(self, launches: Launches, stack: contextlib.ExitStack) -> Launches:
        for live, command in launches:
            self._relays[-1].begin(live)
            yield live, command

    def take_turns(self) -> None:
        while running := [relay for relay in self._relays if not relay.live.over]:
            for together in [running] if self._run.duet else [[relay] for relay in running]:
                for relay in together:
                    relay.resume()
                for relay in together:
                    relay.finish_turn()

    def review(self, pair: list[Observation]) -> list[Observation]:
        if len(pair) < 2:
            return pair
        given = series_by_side(pair)
        sides = [given["control"], given["treatment"]]
        is_first, spoiled = not self._benchmarks, set()
        for title, series in list(sides[1].items()):
            if all(_is_timed(side, series) for side in sides) and not self._settle(title, sides):
                spoiled.add(series.name)
        for series in sides[1].values() if is_first else ():
            if (owner := self._owner(series.name)) in self._benchmarks:
                self._benchmarks[owner].series.append(series)

        def reviewed(item: Observation) -> Observation:
            kept = [s for s in given[item.side].values() if self._owner(s.name) not in spoiled]
            return replace(item, measured=replace(item.measured, series=kept))

        return list(map(reviewed, pair))

    def _settle(self, title: str, sides: list[dict[str, Series]]) -> bool:
        """Gives both sides' series the times to judge. Returns False if this pair has none."""
        times = [side[title] for side in sides]
        name, run = times[1].name, self._run
        new = _Benchmark(name, self._tolerance_for(times[1]))
        benchmark = self._benchmarks.setdefault(name, new)
        calm = [relay.never_waited.get(name) for relay in self._relays]
        cpu_times = [side[_cpu_title(side[title])] for side in sides]
        # If neither side waited, what real time has beyond CPU time went to other programs.
        by_cpu = all(calm) and not self._has_device and "manual_time" not in name.split("/")
        by_cpu = by_cpu and all(time.typical for time in cpu_times)
        sources = cpu_times if by_cpu else times
        seconds = [(time.typical or 0) * conversion(time.unit, "s") for time in sources]
        # Without a warm-up, a first call this long is all that was timed.
        is_cold = not (run.warms_up or benchmark.is_fixed) and max(seconds) >= self._min_seconds
        if not is_cold and not benchmark.note(run, seconds, by_cpu):
            return False
        in_turns = not is_cold and None not in calm and benchmark.is_telling(run)
        for side, time, source in zip(sides, times, sources, strict=True):
            values = source.values or [source.typical or 0]
            side[title] = replace(time, values=values, summary=source.summary, in_turns=in_turns)
        return True

    def _owner(self, name: str) -> str:
        """A figure is named after its benchmark, and both names may hold spaces."""
        while name and name not in self._benchmarks:
            name = name.rpartition(" ")[0]
        return name


def _cpu_title(time: Series) -> str:
    return replace(time, name=f"{time.name} cpu_time").title


def _is_timed(side: dict[str, Series], like: Series) -> bool:
    """Whether the side has a benchmark of this name, which ran."""
    time = side.get(like.title)
    return bool(time and time.typical and is_time(time.unit) and _cpu_title(time) in side)
