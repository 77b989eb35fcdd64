"""What a vendor is. To add one, put a module into `vendors`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from benchplan._base.plugins import Plugins
from benchplan._model.side import host_setting

if TYPE_CHECKING:
    from benchplan._devices.probe import Probe

Host = Mapping[str, str]

_NONE = ("-1", "none", "void", "nodevfiles")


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
        rank: Of vendors that are equally likely, the lowest is leased from.
        separator: Stands between the ids in a mask.
        kernel_module: Its driver, whose version the report gives.
    """

    variable: str
    accelerator: ClassVar[str] = ""
    other_variables: ClassVar[tuple[str, ...]] = ()
    can_list: ClassVar[bool] = False
    rank: ClassVar[int] = 100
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


_VENDORS = Plugins[Vendor]("benchplan._devices.vendors", "VENDOR")


def vendors() -> list[Vendor]:
    return sorted(_VENDORS.all().values(), key=lambda vendor: vendor.rank)


def vendor_of(variable: str) -> Vendor:
    """For a variable that a platform names itself, returns a vendor that only sets it."""
    for vendor in vendors():
        if vendor.variable == variable:
            return vendor
    unknown = Vendor()
    unknown.variable = variable
    return unknown
