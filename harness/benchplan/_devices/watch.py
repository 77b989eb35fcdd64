"""Watches the leased cards while a launch runs."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping

from benchplan._devices.probe import DeviceLost, Probe
from benchplan._devices.trace import Trace
from benchplan._model.health import Health

# Often at first, so as not to miss a short use of the card, and seldom once it has been seen.
_SEARCHING_SECONDS, _WATCHING_SECONDS = 0.025, 0.1
# The driver may list a process for a moment after it has ended.
_SETTLING_SECONDS = 0.5
# Calls into the driver of a failing card can hang for good.
ANSWER_SECONDS = 30.0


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
                while trace.has_newcomers(gauges) and time.monotonic() < ended + _SETTLING_SECONDS:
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
