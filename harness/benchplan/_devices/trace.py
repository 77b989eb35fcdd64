"""Sums up what one card showed during one launch."""

from __future__ import annotations

import time
from collections.abc import Iterable

from benchplan._devices.probe import POWER_CAP, Counters, Event, Gauges
from benchplan._model.health import Health

# A program's use of a card could slip through a longer gap between two looks.
_LONGEST_GAP_SECONDS = 0.5
# The driver's own use of memory varies by less, and the smallest CUDA context takes far more.
_CONTEXT_BYTES = 16 * 2**20
# Throttling for less of a launch than this share hardly moves a median.
_DISTURBING_SHARE = 0.01


class Trace:
    """`lost` says why the card stopped answering, and is empty if it did not."""

    def __init__(self, uuid: str) -> None:
        self._uuid = uuid
        self.lost = ""
        self.events: list[Event] = []
        self.saw_use = self.is_complete = False
        self._before = self._after = Gauges()
        self._first = self._last = Counters({}, None, None)
        self._during: list[Gauges] = []
        self._started = self._looked = time.monotonic()
        self._longest_gap = 0.0
        self._seen_throttled: dict[str, float] = {}

    @property
    def tenants_before(self) -> frozenset[int]:
        return self._before.processes or frozenset()

    def begin(self, gauges: Gauges, counters: Counters) -> None:
        self._before, self._first = gauges, counters
        self._started = self._looked = time.monotonic()

    def add(self, gauges: Gauges) -> None:
        gap = self._gap_until(time.monotonic())
        for reason in gauges.throttled_by:
            self._seen_throttled[reason] = self._seen_throttled.get(reason, 0) + gap
        self._during.append(gauges)
        grew = (self._memory_beyond(gauges) or 0) > _CONTEXT_BYTES
        self.saw_use = self.saw_use or grew or self.has_newcomers(gauges)

    def end(self, gauges: Gauges, counters: Counters, ended: float) -> None:
        self._gap_until(ended)
        self._after, self._last, self.is_complete = gauges, counters, True

    def has_newcomers(self, gauges: Gauges) -> bool:
        return bool((gauges.processes or frozenset()) - self.tenants_before)

    def health(self, residents: frozenset[int]) -> Health:
        """`residents` are the processes that have been on the card since before the case."""
        xids = sorted({event.xid for event in self.events})
        if self.lost:
            return Health(self._uuid, xids=xids, fault=f"the card was lost ({self.lost})")
        # A process that is there before or after the launch is not the workload's.
        tenants = self.tenants_before | (self._after.processes or frozenset())
        lists_processes = self._before.processes is not None
        busy = [gauges for gauges in self._during if not gauges.idle]
        clocks = _known(gauges.sm_clock_mhz for gauges in busy)
        every = [*self._during, self._after]
        energy = _rise(self._first.energy_joules, self._last.energy_joules)
        peak = max(_known(map(self._memory_beyond, self._during)), default=None)
        ecc_errors = _rise(self._first.ecc_errors, self._last.ecc_errors)
        own = max((len((g.processes or tenants) - tenants) for g in self._during), default=0)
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
            own_processes=own if lists_processes and self._looked_often else None,
            other_processes=len(tenants) if lists_processes else None,
            used=self._used(),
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

    def _used(self) -> bool | None:
        if self.saw_use:
            return True
        # Under MPS, on WSL and for graphics, only memory shows a use.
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


def _known(values: Iterable[int | None]) -> list[int]:
    return [value for value in values if value is not None]


def _median(values: list[int]) -> int | None:
    return sorted(values)[len(values) // 2] if values else None


def _rise(first: float | None, last: float | None) -> float | None:
    """A counter that went back has been reset."""
    return None if first is None or last is None or last < first else last - first
