"""Gets a case its devices, or the CPU, for as long as it runs."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._devices.driver import driver_folders
from benchplan._devices.leases import first_free, lease
from benchplan._model.case import Case, Platform
from benchplan._model.health import Watch, no_watch
from benchplan._model.side import host_setting, platform_variables
from benchplan._model.verdict import Finding

DEVICES_VARIABLE = "BENCHPLAN_DEVICES"
CPU = "cpu"

Say = Callable[[str], None]

# Each variable that a runtime obeys, with a value that hides every device. An empty one would
# show them all to HIP and to Level Zero.
HIDING = {
    "CUDA_VISIBLE_DEVICES": "",
    "ROCR_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "-1",
    "ZE_AFFINITY_MASK": "9999",
}
# Intel's is left out, since nearly every desktop has its graphics.
DRIVER_FILES = ["/dev/nvidiactl", "/dev/kfd"]


class Claim(Struct, frozen=True):
    """What a case holds.

    Attributes:
        variables: Name the devices to a workload.
        description: Names them to a report.
        cpus: Those to pin the workload to; empty for no pinning.
    """

    variables: dict[str, str] = {}
    description: dict[str, str] = {}
    warnings: list[Finding] = []
    watch: Watch = no_watch
    cpus: list[int] = []


@contextlib.contextmanager
def claimed(case: Case, patience: float, say: Say, timed: bool = True) -> Iterator[Claim]:
    """Waits up to `patience` seconds."""
    with contextlib.ExitStack() as stack:
        if case.platform.gpu:
            claim = _claim_devices(case, patience, say, stack)
        else:
            _lease_cpu(timed, patience, say, stack)
            claim = _without_devices(case.platform)
        yield replace(claim, cpus=_claim_cpus(case.sampling.pin_cpus, stack))


def _lease_cpu(timed: bool, patience: float, say: Say, stack: contextlib.ExitStack) -> None:
    message = "waiting for other tests to end" if timed else "waiting for a timed test to end"
    try:
        stack.enter_context(lease([CPU], 1, patience, lambda: say(message), shared=not timed))
    except InputError as error:
        if timed:
            raise
        say(f"running without a lease, since nothing is timed: {error}")


def _without_devices(platform: Platform) -> Claim:
    if platform.accelerator == "none":
        return Claim(dict(HIDING))
    warning = (
        f"{platform.name} leases no device, yet its workload can see this machine's; give the "
        "platform `accelerator: none` to hide them, or the maker's name to lease one"
    )
    warnings = [Finding("note", "device", warning)] if cards_in_sight(os.environ) else []
    return Claim(kept_masks(os.environ), warnings=warnings)


def _claim_devices(case: Case, patience: float, say: Say, stack: contextlib.ExitStack) -> Claim:
    from benchplan._devices.pool import find_pool
    from benchplan._devices.probe import DeviceLost
    from benchplan._devices.watch import CardWatch

    platform, count, deadline = case.platform, case.device_count, time.monotonic() + patience
    while True:
        vendor, candidates, host = find_pool(platform, count, os.environ)
        keys, left = [device.key for device in candidates], max(0, deadline - time.monotonic())
        with contextlib.ExitStack() as attempt:
            waiting = lease(keys, count, left, lambda: say("waiting for a device"))
            held = attempt.enter_context(waiting)
            devices = [device for device in candidates if device.key in held]
            try:
                probes = {d.uuid: probe for d in devices if (probe := vendor.probe(d, host))}
            except DeviceLost as error:
                # It went while this case waited. Being always free, it would fail the whole queue.
                if find_pool(platform, count, os.environ).devices == candidates:
                    raise InputError(f"the leased card does not answer ({error})") from None
                continue
            stack.push(attempt.pop_all())
            break
    ids = vendor.joined(devices)
    variables = {
        **platform_variables(platform, host),
        # One runtime can obey several masks, as HIP does, so those not leased must stay set.
        **{name: value for name, value in kept_masks(host).items() if value},
        **vendor.mask(devices, host),
        **({platform.device_variable: ids} if platform.device_variable else {}),
        DEVICES_VARIABLE: ids,
    }
    description = {"ids": ids, "name": devices[0].name, "driver": devices[0].driver}
    if probes:
        return Claim(variables, {**description, "uuids": ",".join(probes)}, [], CardWatch(probes))
    warning = f"device {ids} is unverified: no driver could be asked whether it exists or was used"
    if not platform.accelerator:
        warning += f"; give {platform.name} an `accelerator`, so that a missing driver is an error"
    # Where the plan has done all that it can, this is no warning.
    kind = "unverified" if platform.accelerator else "device"
    return Claim(variables, description, [Finding("note", kind, warning)])


def _claim_cpus(wanted: list[str], stack: contextlib.ExitStack) -> list[int]:
    allowed = sorted(os.sched_getaffinity(0))
    if wanted == ["auto"]:
        # From the last, as the first CPU serves most interrupts. With none free, it is shared.
        cores = {f"core-{number}": number for number in reversed(allowed)}
        with contextlib.suppress(InputError):
            return [cores.get(stack.enter_context(first_free(list(cores))) or "", allowed[-1])]
        return allowed[-1:]
    cpus = [int(number) for number in wanted]
    if not set(cpus) <= set(allowed):
        raise InputError(f"`pin_cpus` is {cpus}, but this machine allows {allowed}; use `yes`")
    return cpus


def kept_masks(host: Mapping[str, str]) -> dict[str, str]:
    values = {name: host_setting(host, name) for name in HIDING}
    return {name: value for name, value in values.items() if value is not None}


def cards_in_sight(host: Mapping[str, str]) -> bool:
    if masks := kept_masks(host):
        return any(value not in ("", "-1", HIDING[name]) for name, value in masks.items())
    return any(map(os.path.exists, DRIVER_FILES)) or bool(driver_folders(host))
