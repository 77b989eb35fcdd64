"""What a card said of itself while a launch ran."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from msgspec import Struct

from benchplan._model.codec import Finite

# After one of these, every CUDA call of the process returns at once, with an error.
_KERNEL_XIDS = {
    13: "an illegal instruction or address",
    31: "an illegal memory access",
    43: "a kernel that was stopped, as by a failed assertion",
}


class Health(Struct, frozen=True, omit_defaults=True):
    """One card during one launch. A figure that its driver does not give is None, and not stored.

    Sides that take turns share the card, so both have the figures of their whole pair.

    Attributes:
        device: The UUID of the card, or of the MIG slice.
        sm_clock_mhz: The median while the card was not idle. `memory_clock_mhz` is like it.
        temperature_celsius: The highest.
        throttled_seconds: How long clocks were held down, by reason: `power cap`, `heat`,
            `power brake` or `hardware slowdown`. A reason that did not occur is absent.
        peak_memory_bytes: The most that was in use beyond what was before the launch.
        memory_share: The largest share of the card's memory that was in use, by anyone.
        own_processes: The most processes that came onto the card with the launch.
        other_processes: The processes on the card that were not the workload's. Memory that no
            listed process holds counts as one.
        exclusive: The card admits only one process at a time.
        used: Whether the workload used the card; None where that cannot be known.
        ecc_errors: New memory errors that could not be corrected.
        xids: The driver's error events, also those that a faulty kernel causes.
        fault: What went wrong with the hardware itself; empty if nothing did.
        disturbance: Why times taken meanwhile are in doubt; empty if they are not.
    """

    device: str = ""
    sm_clock_mhz: int | None = None
    lowest_sm_clock_mhz: int | None = None
    memory_clock_mhz: int | None = None
    temperature_celsius: int | None = None
    throttled_seconds: dict[str, Finite] = {}
    energy_joules: Finite | None = None
    peak_memory_bytes: int | None = None
    memory_share: Finite | None = None
    own_processes: int | None = None
    other_processes: int | None = None
    exclusive: bool = False
    used: bool | None = None
    ecc_errors: int | None = None
    xids: list[int] = []
    fault: str = ""
    disturbance: str = ""

    @property
    def kernel_fault(self) -> str:
        """Says how a kernel faulted; empty if none did."""
        faults = (f"Xid {xid}, {_KERNEL_XIDS[xid]}" for xid in self.xids if xid in _KERNEL_XIDS)
        return next(faults, "")


# Surrounds a launch. Afterwards, the list that it yielded holds an entry for each card.
Watch = Callable[[], contextlib.AbstractContextManager[list[Health]]]


def no_watch() -> contextlib.AbstractContextManager[list[Health]]:
    return contextlib.nullcontext([])
