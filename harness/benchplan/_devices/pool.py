"""Finds the devices that a case may use on this machine."""

from __future__ import annotations

import re
from collections.abc import Mapping

from benchplan._base.errors import InputError
from benchplan._devices.vendor import Device, Vendor, vendor_of, vendors
from benchplan._model.case import Platform
from benchplan._model.invocation import host_setting, host_variables

_NONE = ("-1", "none", "void", "nodevfiles")


def find_devices(
    platform: Platform, count: int, host: Mapping[str, str], path: str
) -> tuple[Vendor, list[Device]]:
    """Raises InputError if there are fewer than `count`."""
    vendor, inherited = _inherited(platform, host)
    listed = vendor.list_devices(path)
    if inherited is None:
        ids = platform.devices or [device.id for device in listed]
        source = "the plan or on this machine"
    else:
        ids = _inside(platform.devices, inherited) if platform.devices else inherited
        source = f"the inherited {vendor.variable}={host_setting(host, vendor.variable)!r}"
    described = (vendor.probe(name, listed) for name in ids)
    devices = list({device.key: device for device in described}.values())
    if len(devices) < count:
        found = f"only {len(devices)} of {count} devices" if devices else "no device"
        raise InputError(
            f"{found} for the GPU platform {platform.name} in {source}; give the platform "
            f"`devices`, or set {vendor.variable} on the machine that runs the test"
        )
    return vendor, devices


def inherited_masks(host: Mapping[str, str]) -> dict[str, str]:
    """One runtime can obey several variables, as HIP does, so those not leased must stay set."""
    names = [vendor.variable for vendor in vendors()]
    return {name: value for name in names if (value := host_setting(host, name))}


def host_variables_of(platform: Platform) -> list[str]:
    """Returns every host variable that can change how a case runs on the platform."""
    settings = list(platform.host_settings)
    if platform.gpu:
        settings += [*(vendor.variable for vendor in vendors()), platform.device_variable]
    return host_variables(filter(None, settings))


def _inherited(platform: Platform, host: Mapping[str, str]) -> tuple[Vendor, list[str] | None]:
    """Returns whose devices to lease, and the ids that the host allows; None if it does not say."""
    if platform.device_variable:
        candidates = [vendor_of(platform.device_variable)]
    else:
        owners = [vendor for vendor in vendors() if any(map(vendor.owns, platform.devices))]
        candidates = owners or vendors()
    settings = [(vendor, host_setting(host, vendor.variable)) for vendor in candidates]
    found = [(vendor, _ids(value)) for vendor, value in settings if value is not None]
    if not found:
        return candidates[0], None
    # An AMD host may well hide CUDA devices with an empty value.
    return next((entry for entry in found if entry[1]), found[0])


def _ids(value: str) -> list[str]:
    ids = []
    # PlaidML's ids spell out a vendor's name, which may hold `,_inc.`.
    for name in re.sub(",(?!_)", " ", value).split():
        if name.lower() in _NONE:  # CUDA ignores all that follows an invalid id.
            break
        if "cpu" not in name.lower():  # PlaidML lists its CPU fallback as a device.
            ids.append(name)
    return ids


def _inside(declared: list[str], inherited: list[str]) -> list[str]:
    """Declared ids are taken as they are if all were inherited; else numbers count into those."""
    if set(declared) <= set(inherited):
        return declared
    by_position = {str(position): name for position, name in enumerate(inherited)}
    names = [by_position.get(name, name) for name in declared]
    return [name for name in names if name in inherited]
