"""Watches the leased cards while a launch runs, and sums up what each showed."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from benchplan._devices.probe import POWER_CAP, Counters, DeviceLost, Event, Gauges, Probe
from benchplan._model.health import Health

# Often at first, so as not to miss a short use of the card, and seldom once it has been seen.
_SEARCHING_SECONDS, _WATCHING_SECONDS = 0.025, 0.1
# The driver may list a process, or count its memory, for a moment after it has ended.
_SETTLING_SECONDS = 0.5
# Calls into the driver of a failing card can hang for good.
ANSWER_SECONDS = 30.0

# A program's use of a card could slip through a longer gap between two looks.
_LONGEST_GAP_SECONDS = 0.5
# The driver's own use of memory varies by less, and the smallest CUDA context takes far more.
_CONTEXT_BYTES = 16 * 2**20
# An idle card or slice has less than this in use.
_TENANT_BYTES = 96 * 2**20
# They stand for processes that the driver does not list: one that holds memory, and one that took
# more during a launch and kept it.
_UNLISTED, _UNLISTED_NEWCOMER = -1, -2
# Throttling for less of a launch than this share hardly moves a median.
_DISTURBING_SHARE = 0.01

_Figure = TypeVar("_Figure", int, float)


class CardWatch:
    """A `Watch`. All calls into the driver are made by a thread, which can be left behind."""

    def __init__(self, probes: Mapping[str, Probe]) -> None:
        self._probes = probes
        # The processes that were on each card before the first launch.
        self._residents: dict[str, frozenset[int]] = {}

    @contextlib.contextmanager
    def __call__(self) -> Iterator[list[Health]]:
        traces = {uuid: Trace(uuid) for uuid in self._probes}
        begun, over = threading.Event(), threading.Event()
        thread = threading.Thread(target=self._follow, args=(traces, begun, over), daemon=True)
        thread.start()
        health: list[Health] = []
        try:
            begun.wait(ANSWER_SECONDS)
            yield health
        finally:
            over.set()
        thread.join(ANSWER_SECONDS)
        for uuid, trace in traces.items():
            if not (trace.is_complete or trace.lost):
                assert thread.is_alive(), "the thread that watches the cards failed"
                trace.lost = f"its driver gave no answer in {ANSWER_SECONDS:g} s"
            health.append(trace.health(self._residents.setdefault(uuid, trace.tenants_before)))

    def _follow(
        self, traces: Mapping[str, Trace], begun: threading.Event, over: threading.Event
    ) -> None:
        cards = [(trace, self._probes[uuid]) for uuid, trace in traces.items()]
        for trace, probe in cards:
            with _noting_loss(trace):
                probe.events()  # Those from before are not this launch's.
                trace.begin(probe.gauges(), probe.counters())
        begun.set()
        while not over.wait(_interval(traces)):
            for trace, probe in cards:
                with _noting_loss(trace):
                    trace.add(probe.gauges())
        ended = time.monotonic()
        for trace, probe in cards:
            with _noting_loss(trace):
                trace.events = probe.events()
                counters, gauges = probe.counters(), probe.gauges()
                while not trace.is_settled(gauges) and time.monotonic() < ended + _SETTLING_SECONDS:
                    time.sleep(_SEARCHING_SECONDS)
                    gauges = probe.gauges()
                trace.end(gauges, counters, ended)


def _interval(traces: Mapping[str, Trace]) -> float:
    seen = any(trace.saw_use for trace in traces.values())
    return _WATCHING_SECONDS if seen else _SEARCHING_SECONDS


@contextlib.contextmanager
def _noting_loss(trace: Trace) -> Iterator[None]:
    try:
        yield
    except DeviceLost as error:
        trace.lost = trace.lost or str(error)


class Trace:
    """`lost` says why the card stopped answering, and is empty if it did not."""

    def __init__(self, uuid: str) -> None:
        self._uuid = uuid
        self.lost = ""
        self.events: list[Event] = []
        self.saw_use = self._saw_memory = self.is_complete = False
        self._before = self._after = Gauges()
        self._first = self._last = Counters({}, None, None)
        self._during: list[Gauges] = []
        self._started = self._looked = time.monotonic()
        self._longest_gap = 0.0
        self._seen_throttled: dict[str, float] = {}

    @property
    def tenants_before(self) -> frozenset[int]:
        return _tenants(self._before)

    def begin(self, gauges: Gauges, counters: Counters) -> None:
        self._before, self._first = gauges, counters
        self._started = self._looked = time.monotonic()

    def add(self, gauges: Gauges) -> None:
        gap = self._gap_until(time.monotonic())
        for reason in gauges.throttled_by:
            self._seen_throttled[reason] = self._seen_throttled.get(reason, 0) + gap
        self._during.append(gauges)
        self._saw_memory |= (self._memory_beyond(gauges) or 0) > _CONTEXT_BYTES
        self.saw_use |= self._saw_memory or bool(self._newcomers(gauges))

    def end(self, gauges: Gauges, counters: Counters, ended: float) -> None:
        self._gap_until(ended)
        self._after, self._last, self.is_complete = gauges, counters, True

    def is_settled(self, gauges: Gauges) -> bool:
        """Whether the card has let go of all that came with the launch."""
        return not self._newcomers(gauges) and (self._memory_beyond(gauges) or 0) <= _TENANT_BYTES

    def health(self, residents: frozenset[int]) -> Health:
        """`residents` are the processes that have been on the card since before the case."""
        xids = sorted({event.xid for event in self.events})
        if self.lost:
            return Health(self._uuid, xids=xids, fault=f"the card was lost ({self.lost})")
        # A process that is there before or after the launch is not the workload's.
        tenants = self.tenants_before | _tenants(self._after)
        if _UNLISTED in self.tenants_before and not self.is_settled(self._after):
            tenants |= {_UNLISTED_NEWCOMER}
        lists_processes = self._before.processes is not None
        busy = [gauges for gauges in self._during if not gauges.idle]
        clocks = _known(gauges.sm_clock_mhz for gauges in busy)
        every = [*self._during, self._after]
        energy = _rise(self._first.energy_joules, self._last.energy_joules)
        peak = max(_known(map(self._memory_beyond, self._during)), default=None)
        ecc_errors = _rise(self._first.ecc_errors, self._last.ecc_errors)
        others = tenants | self._after.clients
        own = max((len(self._newcomers(g) - others) for g in self._during), default=0)
        throttled = self._throttled()
        return Health(
            self._uuid,
            sm_clock_mhz=_median(clocks),
            lowest_sm_clock_mhz=min(clocks, default=None),
            memory_clock_mhz=_median(_known(gauges.memory_clock_mhz for gauges in busy)),
            temperature_celsius=max(_known(g.temperature_celsius for g in every), default=None),
            throttled_seconds=throttled,
            # With a tenant, neither figure is the workload's own.
            energy_joules=None if tenants or energy is None else round(energy, 3),
            peak_memory_bytes=None if tenants else peak,
            memory_share=max(_known(map(_memory_share, self._during)), default=None),
            own_processes=own if lists_processes and (own or self._looked_often) else None,
            other_processes=len(tenants) if lists_processes else None,
            exclusive=self._before.exclusive,
            used=self._used(own, tenants),
            ecc_errors=None if ecc_errors is None else int(ecc_errors),
            xids=xids,
            fault=self._fault(ecc_errors),
            disturbance=self._disturbance(tenants - residents, throttled),
        )

    @property
    def _looked_often(self) -> bool:
        return self._longest_gap <= _LONGEST_GAP_SECONDS

    def _gap_until(self, now: float) -> float:
        gap, self._looked = max(0.0, now - self._looked), now
        self._longest_gap = max(self._longest_gap, gap)
        return gap

    def _memory_beyond(self, gauges: Gauges) -> int | None:
        if gauges.memory_bytes is None or self._before.memory_bytes is None:
            return None
        return max(0, gauges.memory_bytes - self._before.memory_bytes)

    def _newcomers(self, gauges: Gauges) -> frozenset[int]:
        listed = (gauges.processes or frozenset()) | gauges.clients
        return listed - self.tenants_before - self._before.clients

    def _used(self, own: int, tenants: frozenset[int]) -> bool | None:
        # Memory shows a workload that the driver does not list, unless it may be another's.
        if own or (self._saw_memory and not tenants):
            return True
        can_see = self._before.processes is not None and self._before.memory_bytes is not None
        return False if can_see and self._looked_often else None

    def _throttled(self) -> dict[str, float]:
        """The driver's counters miss nothing. Where it has none, what was seen must do."""
        first, last = self._first.throttled_seconds, self._last.throttled_seconds
        counted = {reason: last[reason] - first[reason] for reason in first if reason in last}
        seconds = {**self._seen_throttled, **counted}
        return {reason: round(time, 3) for reason, time in seconds.items() if time >= 0.001}

    def _fault(self, ecc_errors: float | None) -> str:
        for event in self.events:
            if event.fault:
                return f"the card reported Xid {event.xid}: {event.fault}"
        return "the card's memory had an error that it could not correct" if ecc_errors else ""

    def _disturbance(self, newcomers: frozenset[int], throttled: dict[str, float]) -> str:
        if newcomers:
            return "another process came onto the card"
        least = _DISTURBING_SHARE * (self._looked - self._started)
        # A power cap is how a busy card normally runs, and may be the build's own doing.
        reasons = [name for name, time in throttled.items() if name != POWER_CAP and time > least]
        return f"the card was throttled by {' and '.join(sorted(reasons))}" if reasons else ""


def _tenants(gauges: Gauges) -> frozenset[int]:
    """Of a card on which none of the workload's processes can be."""
    is_held = gauges.processes is not None and (gauges.memory_bytes or 0) > _TENANT_BYTES
    return gauges.processes or frozenset([_UNLISTED] if is_held else [])


def _memory_share(gauges: Gauges) -> float | None:
    if gauges.memory_bytes is None or not gauges.total_memory_bytes:
        return None
    return round(gauges.memory_bytes / gauges.total_memory_bytes, 3)


def _known(values: Iterable[_Figure | None]) -> list[_Figure]:
    return [value for value in values if value is not None]


def _median(values: list[int]) -> int | None:
    return sorted(values)[len(values) // 2] if values else None


def _rise(first: float | None, last: float | None) -> float | None:
    """A counter that went back has been reset."""
    return None if first is None or last is None or last < first else last - first
