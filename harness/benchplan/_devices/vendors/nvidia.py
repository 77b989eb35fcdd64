"""NVIDIA's cards and MIG slices, as the driver's own library lists them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from benchplan._devices.nvml.location import find_library
from benchplan._devices.vendor import Device, Host, Vendor

if TYPE_CHECKING:
    from benchplan._devices.probe import Probe

ORDER_VARIABLE, BY_BUS = "CUDA_DEVICE_ORDER", "PCI_BUS_ID"


class Nvidia(Vendor):
    accelerator = "nvidia"
    variable = "CUDA_VISIBLE_DEVICES"
    can_list = True
    rank = 0
    kernel_module = "nvidia"

    def is_installed(self, host: Host) -> bool:
        return find_library(host) is not None

    def owns(self, device_id: str) -> bool:
        return device_id.startswith("MIG-")

    def find(self, ids: list[str] | None, host: Host) -> list[Device]:
        if not self.is_installed(host):
            return super().find(ids, host)
        from benchplan._devices.nvml.cards import list_cards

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
        from benchplan._devices.nvml.probe import probe_of

        return probe_of(device.uuid, host)


VENDOR = Nvidia()
