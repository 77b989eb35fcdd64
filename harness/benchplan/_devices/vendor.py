"""What a vendor is. To add one, put a module into `vendors`."""

from __future__ import annotations

from pathlib import Path
from typing import ClassVar, NamedTuple

from benchplan._base.plugins import Plugins


class Device(NamedTuple):
    """`key` is equal for all spellings of one device, as far as can be known."""

    id: str
    key: str
    name: str = ""
    driver: str = ""


class Vendor:
    """Lists, masks and describes one maker's devices.

    Attributes:
        variable: Selects the devices that a program sees.
        rank: Where a host sets the variables of several vendors, the lowest is leased from.
        separator: Stands between the ids in that variable.
        kernel_module: Its driver, whose version the report gives.
        settings: What else a workload needs, for the ids to mean the same to it as to us.
    """

    variable: str
    rank: ClassVar[int] = 100
    separator: ClassVar[str] = ","
    kernel_module: ClassVar[str] = ""
    settings: ClassVar[dict[str, str]] = {}

    def list_devices(self, path: str) -> list[Device]:
        """Returns this machine's, where they can be found. `path` is where to look for programs."""
        return []

    def owns(self, device_id: str) -> bool:
        """Whether an id can only be this vendor's."""
        return False

    def probe(self, device_id: str, listed: list[Device]) -> Device:
        """Describes a device. `listed` is what `list_devices` returned."""
        return Device(device_id, f"{self.variable}-{device_id}", driver=self._driver_version())

    def mask(self, devices: list[Device]) -> str:
        return self.separator.join(device.id for device in devices)

    def _driver_version(self) -> str:
        try:
            return Path("/sys/module", self.kernel_module, "version").read_text().strip()
        except OSError:
            return ""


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
