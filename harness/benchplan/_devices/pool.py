"""Finds the devices that a case may use on this machine."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._environments.variables import find_program
from benchplan._model.case import Platform
from benchplan._model.invocation import DEVICE_VARIABLES, host_setting

_CUDA, _PLAIDML = "CUDA_VISIBLE_DEVICES", "PLAIDML_DEVICE_IDS"
_NONE = ("-1", "none", "void", "nodevfiles")


class Device(NamedTuple):
    """`key` is equal for all spellings of one device, as far as can be known."""

    id: str
    key: str
    name: str = ""
    driver: str = ""


class Pool(NamedTuple):
    variable: str
    devices: list[Device]

    def setting(self, devices: list[Device]) -> str:
        return (" " if self.variable == _PLAIDML else ",").join(device.id for device in devices)


def find_devices(platform: Platform, count: int, host: Mapping[str, str], path: str) -> Pool:
    """Raises InputError if there are fewer than `count`."""
    variable, inherited = _inherited(platform, host)
    cards = _nvidia_cards(path) if variable == _CUDA else []
    if inherited is None:
        ids, source = platform.devices or [card.id for card in cards], "the plan and nvidia-smi"
    else:
        ids = _inside(platform.devices, inherited) if platform.devices else inherited
        source = f"the inherited {variable}={host_setting(host, variable)!r}"
    described = (_describe(variable, name, cards) for name in ids)
    devices = list({device.key: device for device in described}.values())
    if len(devices) < count:
        found = f"only {len(devices)} of {count} devices" if devices else "no device"
        raise InputError(
            f"{found} for the GPU platform {platform.name} in {source}; give the platform "
            f"`devices`, or set {variable} on the machine that runs the test"
        )
    return Pool(variable, devices)


def inherited_masks(host: Mapping[str, str]) -> dict[str, str]:
    """One runtime can obey several variables, as HIP does, so those not leased must stay set."""
    return {name: value for name in DEVICE_VARIABLES if (value := host_setting(host, name))}


def _inherited(platform: Platform, host: Mapping[str, str]) -> tuple[str, list[str] | None]:
    fixed = platform.device_variable or (_CUDA if "cuda" in platform.name else "")
    if not fixed and any("_" in name and "." in name for name in platform.devices):
        fixed = _PLAIDML  # Its ids read like `opencl_amd_gfx803.0`.
    settings = [
        (name, host_setting(host, name)) for name in ([fixed] if fixed else DEVICE_VARIABLES)
    ]
    found = [(name, _ids(value)) for name, value in settings if value is not None]
    if found:
        # An AMD host may well hide CUDA devices with an empty value.
        return next((entry for entry in found if entry[1]), found[0])
    return fixed or _CUDA, None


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


def _describe(variable: str, name: str, cards: list[Device]) -> Device:
    for card in cards:
        if name == card.id or (name.startswith("GPU-") and card.key.startswith(name)):
            return card._replace(id=name, key=f"{variable}-{card.id}")
    return Device(name, f"{variable}-{name}", driver=_kernel_driver(variable))


def _kernel_driver(variable: str) -> str:
    modules = {_CUDA: "nvidia", "ROCR_VISIBLE_DEVICES": "amdgpu", "ZE_AFFINITY_MASK": "i915"}
    try:
        with open(f"/sys/module/{modules[variable]}/version") as stream:
            return stream.read().strip()
    except (OSError, KeyError):
        return ""


def _nvidia_cards(path: str) -> list[Device]:
    program = find_program("nvidia-smi", path)
    if not program:
        return []
    import subprocess

    query = [program, "--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader"]
    try:
        table = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [[cell.strip() for cell in line.split(",")] for line in table.splitlines()]
    return [Device(*row) for row in rows if len(row) == 4]
