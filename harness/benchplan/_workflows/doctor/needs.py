"""What a plan asks of the machines of one platform. A remote test gets only this."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from benchplan._environments.gpu_stack import GpuStack, gpu_stack
from benchplan._model.case import Case, Platform


class Needs(Struct, frozen=True):
    """`device_count` is the most that one case leases."""

    platform: Platform
    device_count: int = 1
    stacks: list[GpuStack] = []


def needs_of(cases: Iterable[Case]) -> dict[str, Needs]:
    """Returns them by the platform's name."""
    by_platform: dict[str, list[Case]] = {}
    for case in cases:
        by_platform.setdefault(case.platform.name, []).append(case)
    return {name: _needs(own) for name, own in by_platform.items()}


def _needs(cases: list[Case]) -> Needs:
    platform = cases[0].platform
    environments = {case.environment for case in cases if case.environment and platform.gpu}
    count = max(case.device_count for case in cases)
    return Needs(platform, count, [gpu_stack(item) for item in sorted(environments)])
