"""The rates that follow from a time and the work of one call."""

from __future__ import annotations

from typing import Mapping

_UNITS = {"flops": ("GFLOP/s", 1e9), "bytes": ("GB/s", 1e9), "items": ("items/s", 1.0)}


def rates(work: Mapping[str, float], seconds: float) -> dict[str, float]:
    """Returns them by unit."""
    return {
        unit: work[kind] / size / seconds
        for kind, (unit, size) in _UNITS.items()
        if kind in work and seconds > 0
    }
