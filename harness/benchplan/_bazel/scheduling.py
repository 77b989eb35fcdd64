"""Tells Bazel how long a test may take, and keeps it from starting more than can run.

A test that waits for a lease uses up its time limit. Bazel knows no cards without a flag, but it
does share out the CPUs, so a test asks for as large a share of those as it needs of the cards.
"""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._devices.pool import find_pool
from benchplan._model.case import Platform, Procedure
from benchplan._model.experiment import Experiment
from benchplan._plan.plan import Plan

_TIMEOUTS = {"moderate": 300, "long": 900, "eternal": 3600}
# For unpacking an environment on a cold worker, and for judging.
_HEADROOM_SECONDS = 120
# Where each version of cgroups keeps a quota and its period.
QUOTA_FILES = [
    ["/sys/fs/cgroup/cpu.max"],
    ["/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us"],
]


class Scheduling:
    """For this machine. Bazel puts no tag into the key of a disk or remote cache."""

    def __init__(self) -> None:
        self._cpus = _cpus()
        self._cards: dict[str, int] = {}

    def tags(self, experiment: Experiment) -> list[str]:
        case = experiment.case
        platform = case.platform
        if not platform.gpu:
            return [f"resources:cpu:{self._cpus}"] if experiment.criteria.timing else []
        if platform.name not in self._cards:
            self._cards[platform.name] = _cards(platform)
        if (cards := self._cards[platform.name]) < case.device_count:
            return []
        # Rounded down, so that the shares of all the cards fit.
        return [f"resources:cpu:{self._cpus * case.device_count * 1000 // cards / 1000:g}"]


def timeout_of(experiment: Experiment) -> str:
    """The shortest that will do, since a remote service may refuse a long one."""
    # Another workspace's test may hold the lease.
    least = _TIMEOUTS["long"] if experiment.case.platform.gpu or experiment.criteria.timing else 0
    needed = max(least, _budget(experiment))
    return next((name for name, limit in _TIMEOUTS.items() if needed <= limit), "eternal")


def long_timeouts(plan: Plan) -> list[str]:
    longest = max(plan.cases, key=_budget)
    if _budget(longest) <= _TIMEOUTS["eternal"]:
        return []
    return [
        f"{plan.path}: note: {longest.id.name} may take longer than Bazel's longest timeout, "
        f"an hour; pass --test_timeout={_budget(longest) * 2:.0f}"
    ]


def _budget(procedure: Procedure) -> float:
    return procedure.longest_seconds + _HEADROOM_SECONDS


def _cards(platform: Platform) -> int:
    try:
        return len(find_pool(platform, 1, os.environ).devices)
    except InputError:
        return 0  # Its tests run elsewhere, or fail at once.


def _cpus() -> int:
    """Counts as Bazel's JVM does, which heeds a container's quota."""
    count = len(os.sched_getaffinity(0))
    for files in QUOTA_FILES:
        with contextlib.suppress(OSError, ValueError):  # The quota may be `max`.
            quota, period = map(int, " ".join(Path(file).read_text() for file in files).split())
            if quota > 0:
                count = min(count, math.ceil(quota / period))
    return count
