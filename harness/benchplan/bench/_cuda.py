"""Times calls on PyTorch's CUDA devices. cc/benchplan/cuda.h does the same for C++.

A batch runs twice. First each call is timed by the host, until every device is idle: that misses
nothing, but mixes the host's time with the device's. Then each is queued while the streams are
held, and timed by events: that is the device's time alone, but only of those streams. The two
together show whether the events saw the whole call.
"""

from __future__ import annotations

import functools
from time import perf_counter
from typing import Any, Callable, NamedTuple

from benchplan.bench._pacing import Batch

# Twice the largest L2 cache.
_FLUSH_BYTES = 256 * 2**20
# Above any card's clock, so that a hold lasts at least as long as is asked.
_CYCLES_A_SECOND = 3e9
# What a hold allows for our own launches, on each device.
_OWN_LAUNCH_SECONDS = 1e-4
# A call that keeps the host for longer waits for the device, or overflows a stream's queue.
_LONGEST_HELD_SECONDS = 0.05
# The emptiest kernel takes longer.
_LEAST_KERNEL_SECONDS = 5e-7
# By this factor the two runs of a batch may differ by chance.
_SCATTER = 1.05


class _Unheld(NamedTuple):
    """The seconds of a call until it returned, until our streams were done, and until all were.

    `round_trip` is what it takes to record the events and wait for them when nothing is queued.
    """

    host: float
    streams: float
    everything: float
    round_trip: float


class _Lane:
    """The current stream of one device."""

    def __init__(self, torch: Any, device: int) -> None:
        self.device, self.stream = device, torch.cuda.current_stream(device)
        self.cache, self.gate, self.start, self.end = _tools(torch, device)


@functools.lru_cache(maxsize=None)
def _tools(torch: Any, device: int) -> tuple[Any, ...]:
    with torch.inference_mode(False):  # Else a later series could not zero it outside that mode.
        cache = torch.empty(_FLUSH_BYTES, dtype=torch.int8, device=f"cuda:{device}")
    return (cache, *(torch.cuda.Event(enable_timing=True) for _ in range(3)))


def devices_in_use(torch: Any) -> list[int]:
    """Touching another would put a context on it, and under torchrun it is another rank's."""
    return list(filter(torch._C._cuda_hasPrimaryContext, range(torch.cuda.device_count())))


def synchronize(torch: Any) -> None:
    for device in devices_in_use(torch):
        torch.cuda.synchronize(device)


class Clock:
    """For one batch. Each call starts on idle devices, with a cold L2 cache."""

    def __init__(self, torch: Any) -> None:
        self._cuda = torch.cuda
        self._lanes = [_Lane(torch, device) for device in devices_in_use(torch)]
        self._unheld: list[_Unheld] = []
        self._hold = 0.0
        self._is_whole = True

    def time(self, function: Callable[..., object], arguments: Any) -> tuple[float, object]:
        """Returns the seconds of one call, and its result."""
        for lane in self._lanes:
            lane.cache.zero_()
        return (self._time_held if self._hold else self._time_unheld)(function, arguments)

    def completed(self, batch: Batch, calls: int, run_again: Callable[[], float] | None) -> Batch:
        """Adds our figures to a batch of the last `calls`. `run_again` makes as many by `time`."""
        host, streams, everything, round_trip = map(sum, zip(*self._unheld[-calls:]))
        if run_again is None or host > _LONGEST_HELD_SECONDS * calls:
            return batch._replace(host=host, device=streams)
        self._hold = 2 * host / calls + _OWN_LAUNCH_SECONDS * len(self._lanes)
        started = perf_counter()
        device, slack = run_again(), 2 * round_trip
        whole = (
            self._is_whole
            and device > _LEAST_KERNEL_SECONDS * calls
            # Else work went on elsewhere, after our streams were done.
            and everything < streams + slack
            # Else work that they wait for was done elsewhere, while they were held.
            and streams < _SCATTER * (host + device) + slack
        )
        wall = batch.wall + perf_counter() - started
        return batch._replace(wall=wall, host=host, device=device, whole=whole)

    def _time_unheld(self, function: Callable[..., object], arguments: Any) -> tuple[float, object]:
        self._wait()
        idle = perf_counter()
        self._record_ends()
        self._wait()
        round_trip = perf_counter() - idle
        self._record_starts()
        started = perf_counter()
        result = function(*arguments)
        returned = perf_counter()
        self._record_ends()
        self._wait()
        everything = perf_counter() - started
        streams = max(_between(lane.start, lane.end) for lane in self._lanes)
        self._unheld.append(_Unheld(returned - started, streams, everything, round_trip))
        return everything, result

    def _time_held(self, function: Callable[..., object], arguments: Any) -> tuple[float, object]:
        """The hold ends by itself, so a call that waits for the device cannot deadlock."""
        first, *others = self._lanes
        with self._cuda.device(first.device):
            self._cuda._sleep(int(self._hold * _CYCLES_A_SECOND))
        first.gate.record(first.stream)
        for lane in others:
            lane.stream.wait_event(first.gate)
            lane.gate.record(lane.stream)
        self._record_starts()
        result = function(*arguments)
        self._record_ends()
        self._is_whole &= not first.gate.query()
        self._wait()
        # Nothing lies between the first two events, so they show what an event itself takes.
        times = [_between(x.start, x.end) - _between(x.gate, x.start) for x in self._lanes]
        return max(0.0, *times), result

    def _record_starts(self) -> None:
        for lane in self._lanes:
            lane.start.record(lane.stream)

    def _record_ends(self) -> None:
        for lane in self._lanes:
            lane.end.record(lane.stream)

    def _wait(self) -> None:
        for lane in self._lanes:
            self._cuda.synchronize(lane.device)


def _between(start: Any, end: Any) -> float:
    return float(start.elapsed_time(end)) / 1000
