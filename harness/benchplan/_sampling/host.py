"""Describes the machine, and quietens it for a measurement."""

from __future__ import annotations

import contextlib
import os
import sys

# Several times the largest common last-level cache.
_EVICTION_BYTES = 160 * 2**20


def describe_host() -> dict[str, str]:
    system = os.uname()
    return {
        "worker": os.environ.get("BENCHPLAN_WORKER", system.nodename),
        "hostname": system.nodename,
        "system": f"{system.sysname} {system.release} {system.machine}",
        "cpu": _cpu_model() or system.machine,
        "cores": str(os.cpu_count()),
        "runner": f"Python {' '.join(sys.version.split())}",
        "user": os.environ.get("USER", str(os.getuid())),
    }


def hardware(host: dict[str, str], device: dict[str, str]) -> str:
    return ", ".join(filter(None, [device.get("name"), host["cpu"], f"{host['cores']} cores"]))


def evict_cpu_caches() -> None:
    (b"\1" * _EVICTION_BYTES).count(0)


def _cpu_model() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as stream:
        for line in stream:
            if line.startswith("model name"):
                return " ".join(line.partition(":")[2].split())
    return ""
