"""The makers of devices: how each one's are found, masked and probed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, NamedTuple

from benchplan._devices.driver import find_library
from benchplan._devices.probe import Probe
from benchplan._model.side import host_setting

Host = Mapping[str, str]

_NONE = ("-1", "none", "void", "nodevfiles")

ORDER_VARIABLE, BY_BUS = "CUDA_DEVICE_ORDER", "PCI_BUS_ID"

AMD_DRIVER_FILE = "/dev/kfd"
_HIP_MASK = "HIP_VISIBLE_DEVICES"
# HIP obeys the first of these that is set, and counts into what ROCr has left it.
_INNER_AMD_MASKS = (_HIP_MASK, "CUDA_VISIBLE_DEVICES")

DRM_DESCRIPTIONS, DRM_FILES = Path("/sys/class/drm"), Path("/dev/dri")
_INTEL_PCI_ID = "0x8086"


class Device(NamedTuple):
    """One card, or one slice of a card.

    Attributes:
        id: What a mask calls it.
        key: Equal for all spellings of it, in every job and container, as far as can be known.
        uuid: Empty if its driver could not be asked whether it exists.
    """

    id: str
    key: str
    name: str = ""
    driver: str = ""
    uuid: str = ""


class Mask(NamedTuple):
    """The devices that a host allows, and the variable in which it says so."""

    variable: str
    ids: list[str]


class Vendor:
    """Finds, masks and probes one maker's devices. This base class knows only masks.

    Attributes:
        accelerator: Its name in a plan; empty if it has none.
        variable: Selects the devices that a program sees.
        other_variables: Further masks that only its programs obey.
        can_list: Whether it finds devices that no plan or mask names.
        separator: Stands between the ids in a mask.
        kernel_module: Its driver, whose version the report gives.
    """

    variable: str
    accelerator: ClassVar[str] = ""
    other_variables: ClassVar[tuple[str, ...]] = ()
    can_list: ClassVar[bool] = False
    separator: ClassVar[str] = ","
    kernel_module: ClassVar[str] = ""

    @property
    def variables(self) -> list[str]:
        return [self.variable, *self.other_variables]

    def is_installed(self, host: Host) -> bool:
        """Whether this machine has the vendor's driver, working or not."""
        return False

    def owns(self, device_id: str) -> bool:
        """Whether an id can only be this vendor's."""
        return False

    def inherited(self, host: Host) -> Mask | None:
        return mask_in(host, self.variable)

    def find(self, ids: list[str] | None, host: Host) -> list[Device]:
        """Returns those of `ids` that work, or all devices for None.

        Raises InputError if the driver is there and broken.
        """
        driver = self._driver_version()
        return [Device(name, self._key(name, host), driver=driver) for name in ids or ()]

    def mask(self, devices: list[Device], host: Host) -> dict[str, str]:
        """Returns the variables under which a program sees these devices, and no others."""
        return {self.variable: self.joined(devices)}

    def probe(self, device: Device, host: Host) -> Probe | None:
        return None

    def joined(self, devices: list[Device]) -> str:
        return self.separator.join(device.id for device in devices)

    def _key(self, device_id: str, host: Host) -> str:
        """Slurm numbers each job's devices from 0, and gives the machine's own numbers apart."""
        granted = host.get("SLURM_STEP_GPUS") or host.get("SLURM_JOB_GPUS") or ""
        real, seen = granted.split(","), self.inherited(host)
        if granted and seen and len(seen.ids) == len(real) and device_id in seen.ids:
            device_id = real[seen.ids.index(device_id)]
        return f"{self.variable}-{device_id}"

    def _driver_version(self) -> str:
        try:
            return Path("/sys/module", self.kernel_module, "version").read_text().strip()
        except OSError:
            return ""


def mask_in(host: Host, variable: str) -> Mask | None:
    """Returns None if the host does not set the variable."""
    value = host_setting(host, variable)
    if value is None:
        return None
    ids = []
    # PlaidML's ids spell out a vendor's name, which may hold `,_inc.`.
    for name in re.sub(",(?!_)", " ", value).split():
        if name.lower() in _NONE:  # CUDA ignores all that follows an invalid id.
            break
        if "cpu" not in name.lower():  # PlaidML lists its CPU fallback as a device.
            ids.append(name)
    return Mask(variable, ids)


class Nvidia(Vendor):
    """Cards and MIG slices, as the driver's own library lists them."""

    accelerator = "nvidia"
    variable = "CUDA_VISIBLE_DEVICES"
    can_list = True
    kernel_module = "nvidia"

    def is_installed(self, host: Host) -> bool:
        return find_library(host) is not None

    def owns(self, device_id: str) -> bool:
        return device_id.startswith("MIG-")

    def find(self, ids: list[str] | None, host: Host) -> list[Device]:
        if not self.is_installed(host):
            return super().find(ids, host)
        from benchplan._devices.nvml import list_cards

        listing = list_cards(host)
        if ids is None:
            found = [(str(card.position), card) for card in listing.cards]
        else:
            found = [(name, card) for name in ids for card in listing.called(name)]
        # Many programs take the mask for numbers, so it keeps them while they mean the same to
        # CUDA as to us.
        by_bus = host.get(ORDER_VARIABLE, BY_BUS) == BY_BUS
        numbers_hold = listing.is_plain and by_bus
        return [
            Device(
                name if numbers_hold and name.isdigit() else card.uuid,
                key=card.uuid,
                name=card.name,
                driver=listing.driver,
                uuid=card.uuid,
            )
            for name, card in found
        ]

    def mask(self, devices: list[Device], host: Host) -> dict[str, str]:
        # CUDA's default order is by speed.
        order = host.get(ORDER_VARIABLE, BY_BUS)
        return {ORDER_VARIABLE: order, **super().mask(devices, host)}

    def probe(self, device: Device, host: Host) -> Probe | None:
        if not device.uuid:
            return None
        from benchplan._devices.nvml import probe_of

        return probe_of(device.uuid, host)


class Amd(Vendor):
    """Cards under ROCm."""

    accelerator = "amd"
    variable = "ROCR_VISIBLE_DEVICES"
    other_variables = (_HIP_MASK,)
    kernel_module = "amdgpu"

    def is_installed(self, host: Host) -> bool:
        return os.access(AMD_DRIVER_FILE, os.R_OK | os.W_OK)

    def inherited(self, host: Host) -> Mask | None:
        return self._inner(host) or mask_in(host, self.variable)

    def mask(self, devices: list[Device], host: Host) -> dict[str, str]:
        if inner := self._inner(host):
            return {inner.variable: self.joined(devices)}
        # Where they only repeated ROCr's list, they must now count into the shorter one.
        positions = ",".join(map(str, range(len(devices))))
        repeated = [mask.variable for mask in _inner_masks(host)]
        return {self.variable: self.joined(devices), **dict.fromkeys(repeated, positions)}

    def _key(self, device_id: str, host: Host) -> str:
        outer = mask_in(host, self.variable)
        if outer and self._inner(host):
            by_position = {str(position): name for position, name in enumerate(outer.ids)}
            device_id = by_position.get(device_id, device_id)
            host = {
                name: value for name, value in host.items() if not name.endswith(_INNER_AMD_MASKS)
            }
        return super()._key(device_id, host)

    def _inner(self, host: Host) -> Mask | None:
        """Returns None if it only repeats ROCr's, as under Slurm, which sets every vendor's."""
        inner, outer = next(iter(_inner_masks(host)), None), mask_in(host, self.variable)
        return None if inner and outer and outer.ids in ([], inner.ids) else inner


def _inner_masks(host: Host) -> list[Mask]:
    """An empty value counts as none."""
    return [
        mask
        for name in _INNER_AMD_MASKS
        if host_setting(host, name) and (mask := mask_in(host, name))
    ]


class Intel(Vendor):
    """Cards under Level Zero."""

    accelerator = "intel"
    variable = "ZE_AFFINITY_MASK"
    kernel_module = "i915"

    def is_installed(self, host: Host) -> bool:
        for node in DRM_FILES.glob("renderD*"):
            with contextlib.suppress(OSError):
                maker = (DRM_DESCRIPTIONS / node.name / "device/vendor").read_text().strip()
                if maker == _INTEL_PCI_ID and os.access(node, os.R_OK | os.W_OK):
                    return True
        return False


class Plaidml(Vendor):
    """Any maker's devices, under the ids that PlaidML gives them."""

    variable = "PLAIDML_DEVICE_IDS"
    separator = " "

    def owns(self, device_id: str) -> bool:
        """Its ids read like `opencl_amd_gfx803.0`."""
        return "_" in device_id and "." in device_id


# Of those that are equally likely, the first is leased from.
VENDORS = (Nvidia(), Amd(), Intel(), Plaidml())


def vendor_of(variable: str) -> Vendor:
    """For a variable that a platform names itself, returns a vendor that only sets it."""
    for vendor in VENDORS:
        if vendor.variable == variable:
            return vendor
    unknown = Vendor()
    unknown.variable = variable
    return unknown
