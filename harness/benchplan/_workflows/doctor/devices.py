"""Examines a machine's devices, for one platform or for none."""

from __future__ import annotations

import os
from collections.abc import Iterator

from benchplan._base.errors import InputError
from benchplan._devices.masks import cards_in_sight
from benchplan._devices.nvml.location import driver_folders
from benchplan._devices.pool import Pool, find_pool
from benchplan._devices.probe import POWER_CAP, DeviceLost
from benchplan._devices.vendor import Device, vendors
from benchplan._environments.gpu_stack import GpuStack
from benchplan._model.case import Platform
from benchplan._workflows.doctor.diagnosis import Diagnosis
from benchplan._workflows.doctor.needs import Needs

_WHERE_THE_DRIVER_IS = {
    "nvidia": "libnvidia-ml.so.1 was not found; install the driver, start the container with a "
    "GPU, or put the driver's folder on LD_LIBRARY_PATH",
    "amd": "/dev/kfd cannot be opened; install amdgpu, and let this user or container open it",
    "intel": "no /dev/dri/renderD* of Intel's can be opened; let this user or container open one",
}


def examine_devices() -> list[Diagnosis]:
    """Without a plan, it is no problem to have none."""
    found = []
    for vendor in vendors():
        if not vendor.is_installed(os.environ):
            continue
        if vendor.can_list:
            platform = Platform(vendor.accelerator, gpu=True, accelerator=vendor.accelerator)
            found += examine_platform(Needs(platform))
        else:
            found.append(Diagnosis("ok", f"the driver for `{vendor.accelerator}` is there"))
    return found or [Diagnosis("ok", "there is no GPU driver, so only CPU platforms can run here")]


def examine_platform(needs: Needs) -> list[Diagnosis]:
    platform = needs.platform
    if not platform.is_linux:
        return [Diagnosis("ok", f"it is for {platform.system}, so its tests are skipped")]
    if not platform.gpu:
        if not platform.accelerator and cards_in_sight(os.environ):
            remedy = "give it `accelerator: none`"
            return [Diagnosis("warning", f"its workloads can see this machine's cards; {remedy}")]
        return [Diagnosis("ok", "it needs no device")]
    found = [
        Diagnosis("problem", f"{stack.file} has a CPU build of PyTorch; ask for a GPU build")
        for stack in needs.stacks
        if stack.cpu_torch
    ]
    for vendor in vendors():
        named = platform.accelerator and vendor.accelerator == platform.accelerator
        if named and not vendor.is_installed(os.environ):
            return [Diagnosis("problem", _WHERE_THE_DRIVER_IS[vendor.accelerator]), *found]
    try:
        pool = find_pool(platform, needs.device_count, os.environ)
    except InputError as error:
        return [Diagnosis("problem", str(error)), *found]
    if not pool.devices[0].uuid:
        message = f"devices {pool.vendor.joined(pool.devices)} are leased, but are unverified"
        if platform.accelerator:
            return [Diagnosis("ok", message), *found]
        return [Diagnosis("warning", f"{message}; give the platform an `accelerator`"), *found]
    return [*_driver(pool, needs.stacks), *_cards(pool), *found]


def _driver(pool: Pool, stacks: list[GpuStack]) -> Iterator[Diagnosis]:
    from benchplan._devices.nvml.cards import list_cards

    listing = list_cards(pool.host)
    newest = "{}.{}".format(*listing.cuda) if listing.cuda else "of an unknown version"
    yield Diagnosis("ok", f"driver {listing.driver} runs CUDA {newest}")
    yield from (Diagnosis("warning", f"{line}; it is passed over") for line in listing.unusable)
    # NVIDIA's forward compatibility package lifts the driver's limit.
    lifted = any("compat" in folder.split("/") for folder in driver_folders(pool.host))
    for stack in stacks:
        if not (stack.cuda and listing.cuda):
            continue
        has = f"{stack.file} has CUDA {'.'.join(map(str, stack.cuda))}"
        remedy = f"upgrade the driver, or pin the environment to CUDA {newest}"
        if stack.cuda <= list(listing.cuda) or lifted:
            yield Diagnosis("ok", has)
        elif stack.cuda[0] > listing.cuda[0]:
            yield Diagnosis("problem", f"{has}, which this driver cannot run; {remedy}")
        else:
            yield Diagnosis("warning", f"{has}, so kernels that ship as PTX may fail; {remedy}")


def _cards(pool: Pool) -> Iterator[Diagnosis]:
    if len(names := {device.name for device in pool.devices}) > 1:
        remedy = "stored times hold for one kind only, so give each kind a platform"
        yield Diagnosis("warning", f"its cards differ ({', '.join(sorted(names))}); {remedy}")
    for device in pool.devices:
        try:
            yield from _card(pool, device)
        except DeviceLost as error:
            yield Diagnosis("problem", f"device {device.id} does not answer ({error})")


def _card(pool: Pool, device: Device) -> Iterator[Diagnosis]:
    probe = pool.vendor.probe(device, pool.host)
    assert probe
    gauges, counters, name = probe.gauges(), probe.counters(), f"device {device.id}"
    figures = {
        "clocks": gauges.sm_clock_mhz,
        "temperature": gauges.temperature_celsius,
        "memory": gauges.memory_bytes,
        "processes": gauges.processes,
        "time throttled": counters.throttled_seconds or None,
        "energy": counters.energy_joules,
        "ECC errors": counters.ecc_errors,
    }
    missing = ", ".join(figure for figure, value in figures.items() if value is None)
    lacks = f"; it does not report {missing}" if missing else ""
    yield Diagnosis("ok", f"{name} is {device.name}, {device.uuid}{lacks}")
    if gauges.processes:
        pids = ", ".join(map(str, sorted(gauges.processes)))
        yield Diagnosis("warning", f"{name} is in use by process {pids}; end it if it is no test")
    if reasons := " and ".join(sorted(gauges.throttled_by - {POWER_CAP})):
        yield Diagnosis("warning", f"{name} is throttled by {reasons}; check its cooling and power")
    if counters.ecc_errors:
        count = counters.ecc_errors
        yield Diagnosis("warning", f"{name} has had {count} uncorrected ECC errors; reset it")
