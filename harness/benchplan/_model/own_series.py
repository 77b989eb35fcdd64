"""The series that the runner measures itself, whatever the workload reports."""

from __future__ import annotations

from collections.abc import Iterable

from benchplan._model.observation import Launch
from benchplan._model.series import Series

PROCESS_MEMORY = "process peak_memory"
DEVICE_MEMORY, DEVICE_ENERGY = "device peak_memory", "device energy"
OWN_UNITS = {PROCESS_MEMORY: "B", DEVICE_MEMORY: "B", DEVICE_ENERGY: "J"}
# The keys of `variants`, for a series that is timed on a GPU.
DEVICE_CLOCK, HOST_CLOCK = "device clock", "host clock"


def first_call(name: str) -> str:
    return f"{name} first call"


def host_series(name: str) -> str:
    """Names the host's time for one call of a series that is timed on a GPU."""
    return f"{name} host"


def own_series(launch: Launch, names: Iterable[str]) -> list[Series]:
    """Returns those of `names` that were measured. Several cards' figures are added up."""
    figures: dict[str, list[float | None]] = {
        PROCESS_MEMORY: [launch.peak_memory_bytes],
        DEVICE_MEMORY: [card.peak_memory_bytes for card in launch.health],
        DEVICE_ENERGY: [card.energy_joules for card in launch.health],
    }
    totals = {
        name: float(sum(filter(None, figures[name])))
        for name in names
        if figures[name] and None not in figures[name]
    }
    return [
        Series(name, {}, OWN_UNITS[name], [total], {"p50": total}, 1, better="lower", aside=True)
        for name, total in totals.items()
    ]
