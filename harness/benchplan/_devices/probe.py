"""What a vendor can read off a card. A figure that the driver does not give is None."""

from __future__ import annotations

from typing import NamedTuple, Protocol

POWER_CAP, HEAT, POWER_BRAKE, SLOWDOWN = "power cap", "heat", "power brake", "hardware slowdown"


class DeviceLost(Exception):
    """The card no longer answers."""


class Gauges(NamedTuple):
    """The card at one moment.

    Attributes:
        processes: Those that compute on it. An old driver numbers them as the host does, and a
            current one leaves out those of other containers and sandboxes.
        clients: Those that use it for graphics, or through a server such as MPS.
        memory_bytes: What programs hold, without what the driver keeps for itself.
        exclusive: It admits only one process at a time.
    """

    processes: frozenset[int] | None = None
    memory_bytes: int | None = None
    sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_celsius: int | None = None
    idle: bool = False
    throttled_by: frozenset[str] = frozenset()
    clients: frozenset[int] = frozenset()
    total_memory_bytes: int | None = None
    exclusive: bool = False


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
