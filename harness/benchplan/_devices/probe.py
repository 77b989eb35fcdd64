"""What a vendor can read off a card. A figure that the driver does not give is None."""

from __future__ import annotations

from typing import NamedTuple, Protocol

POWER_CAP, HEAT, POWER_BRAKE, SLOWDOWN = "power cap", "heat", "power brake", "hardware slowdown"


class DeviceLost(Exception):
    """The card no longer answers."""


class Gauges(NamedTuple):
    """The card at one moment. `processes` may be numbered as on the host, outside a container."""

    processes: frozenset[int] | None = None
    memory_bytes: int | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_celsius: int | None = None
    idle: bool = False
    throttled_by: frozenset[str] = frozenset()


class Counters(NamedTuple):
    """Totals since the driver was loaded."""

    throttled_seconds: dict[str, float]
    energy_joules: float | None
    ecc_errors: int | None


class Event(NamedTuple):
    """An error that the driver announced. `fault` is empty if a program can cause it."""

    xid: int
    fault: str


class Probe(Protocol):
    """Each method raises DeviceLost once the card has gone."""

    def gauges(self) -> Gauges: ...

    def counters(self) -> Counters: ...

    def events(self) -> list[Event]:
        """Returns those since the last call."""
