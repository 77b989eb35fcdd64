"""Finds the devices that a case may use on this machine."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._devices.vendors import (
    ORDER_VARIABLE,
    VENDORS,
    Device,
    Host,
    Mask,
    Vendor,
    mask_in,
    vendor_of,
)
from benchplan._model.case import Platform
from benchplan._model.side import host_setting, platform_variables


class Pool(NamedTuple):
    """`host` is the machine's variables, as the vendor is to read them."""

    vendor: Vendor
    devices: list[Device]
    host: Host


def find_pool(platform: Platform, count: int, host: Host) -> Pool:
    """Raises InputError unless `count` devices are there, and work as far as can be known."""
    if order := platform_variables(platform, host).get(ORDER_VARIABLE):
        host = {**host, ORDER_VARIABLE: order}
    elif ORDER_VARIABLE in host:  # The workload would not get it.
        host = {name: value for name, value in host.items() if name != ORDER_VARIABLE}
    vendor = _vendor_for(platform, host)
    if platform.accelerator and not vendor.is_installed(host):
        raise InputError(
            f"the platform {platform.name} has `accelerator: {platform.accelerator}`, and this "
            "machine has no driver for that; `benchplan doctor` says what is missing"
        )
    inherited = vendor.inherited(host)
    ids = platform.devices or None
    if inherited:
        ids = _inside(platform.devices, inherited.ids) if platform.devices else inherited.ids
    devices = list({device.key: device for device in vendor.find(ids, host)}.values())
    if len(devices) < count:
        found = f"only {len(devices)} of {count} devices" if devices else "no device"
        reason = _shortage(vendor, inherited, ids or [], host)
        raise InputError(f"{found} for the GPU platform {platform.name} {reason}")
    return Pool(vendor, devices, host)


def mask_variables() -> list[str]:
    return [variable for vendor in VENDORS for variable in vendor.variables]


def _vendor_for(platform: Platform, host: Host) -> Vendor:
    for vendor in VENDORS:
        if platform.accelerator and vendor.accelerator == platform.accelerator:
            return vendor
    if platform.device_variable:
        return vendor_of(platform.device_variable)
    owners = [vendor for vendor in VENDORS if any(map(vendor.owns, platform.devices))]
    candidates = owners or VENDORS
    masks = {vendor: [mask_in(host, name) for name in vendor.variables] for vendor in candidates}
    masked = [vendor for vendor in candidates if any(masks[vendor])]
    # An AMD host may well hide CUDA devices with an empty value.
    granted = [vendor for vendor in masked if any(mask and mask.ids for mask in masks[vendor])]
    if len(granted) < 2:
        return (granted or masked or candidates)[0]
    # Slurm sets every vendor's mask. Without NVIDIA's library, CUDA's cannot be the one.
    installed = [vendor for vendor in granted if vendor.is_installed(host)]
    return (installed or [vendor for vendor in granted if vendor.accelerator != "nvidia"])[0]


def _inside(declared: list[str], inherited: list[str]) -> list[str]:
    """Declared ids are taken as they are if all were inherited; else numbers count into those."""
    if set(declared) <= set(inherited):
        return declared
    by_position = {str(position): name for position, name in enumerate(inherited)}
    names = [by_position.get(name, name) for name in declared]
    return [name for name in names if name in inherited]


def _shortage(vendor: Vendor, inherited: Mask | None, ids: list[str], host: Host) -> str:
    source = "the plan or on this machine"
    if inherited:
        source = f"the inherited {inherited.variable}={host_setting(host, inherited.variable)!r}"
    if absent := [name for name in ids if not vendor.find([name], host)]:
        return (
            f"in {source}: the driver has no working card {', '.join(absent)}; "
            "`benchplan doctor` lists those that it has"
        )
    return (
        f"in {source}; give the platform `devices`, or set {vendor.variable} on the machine that "
        "runs the test"
    )
