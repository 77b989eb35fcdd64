"""NVIDIA's cards, as nvidia-smi lists them."""

from __future__ import annotations

import shutil
import subprocess
from typing import ClassVar

from benchplan._devices.vendor import Device, Vendor

_QUERY = ("--query-gpu=index,uuid,name,driver_version", "--format=csv,noheader")
_TIMEOUT_SECONDS = 60


class Nvidia(Vendor):
    variable = "CUDA_VISIBLE_DEVICES"
    rank = 0
    kernel_module = "nvidia"
    # nvidia-smi and the leases number cards by bus; CUDA's default order is by speed.
    settings: ClassVar[dict[str, str]] = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}

    def list_devices(self, path: str) -> list[Device]:
        """Each one's `key` is its UUID."""
        program = shutil.which("nvidia-smi", path=path)
        if not program:
            return []
        try:
            table = subprocess.check_output(
                [program, *_QUERY], stderr=subprocess.DEVNULL, text=True, timeout=_TIMEOUT_SECONDS
            )
        except (OSError, subprocess.SubprocessError):
            return []
        rows = [[cell.strip() for cell in line.split(",")] for line in table.splitlines()]
        return [Device(*row) for row in rows if len(row) == len(Device._fields)]

    def probe(self, device_id: str, listed: list[Device]) -> Device:
        for card in listed:
            by_uuid = device_id.startswith("GPU-") and card.key.startswith(device_id)
            if by_uuid or device_id == card.id:
                return card._replace(id=device_id, key=f"{self.variable}-{card.id}")
        return super().probe(device_id, listed)


VENDOR = Nvidia()
