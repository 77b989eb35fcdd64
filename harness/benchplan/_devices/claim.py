"""Gets a case its devices, or the CPU, for as long as it runs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from benchplan._devices.leases import lease
from benchplan._model.case import Case
from benchplan._model.invocation import platform_variables

DEVICES_VARIABLE = "BENCHPLAN_DEVICES"


class Claim(NamedTuple):
    """`variables` name the devices to a workload, and `description` to a report."""

    variables: dict[str, str]
    description: dict[str, str]


@contextlib.contextmanager
def claimed(case: Case, patience: float, path: str, say: Callable[[str], None]) -> Iterator[Claim]:
    """Waits up to `patience` seconds. `path` is where to look for a vendor's programs."""
    if case.platform.gpu:
        with _claimed_devices(case, patience, path, say) as claim:
            yield claim
    elif case.criteria.timing:
        with lease(["cpu"], 1, patience, lambda: say("waiting for another timed test to end")):
            yield Claim({}, {})
    else:
        yield Claim({}, {})


@contextlib.contextmanager
def _claimed_devices(
    case: Case, patience: float, path: str, say: Callable[[str], None]
) -> Iterator[Claim]:
    from benchplan._devices.pool import find_devices, inherited_masks

    vendor, candidates = find_devices(case.platform, case.device_count, os.environ, path)
    keys = [device.key for device in candidates]
    with lease(keys, case.device_count, patience, lambda: say("waiting for a device")) as held:
        devices = [device for device in candidates if device.key in held]
        ids = vendor.mask(devices)
        variables = {
            **vendor.settings,
            **platform_variables(case.platform, os.environ),
            **inherited_masks(os.environ),
            vendor.variable: ids,
            DEVICES_VARIABLE: ids,
        }
        yield Claim(variables, {"ids": ids, "name": devices[0].name, "driver": devices[0].driver})
