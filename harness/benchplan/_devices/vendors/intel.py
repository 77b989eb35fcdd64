"""Intel's cards, under Level Zero."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from benchplan._devices.vendor import Host, Vendor

DESCRIPTIONS, DEVICE_FILES = Path("/sys/class/drm"), Path("/dev/dri")
_PCI_VENDOR = "0x8086"


class Intel(Vendor):
    accelerator = "intel"
    variable = "ZE_AFFINITY_MASK"
    rank = 2
    kernel_module = "i915"

    def is_installed(self, host: Host) -> bool:
        for node in DEVICE_FILES.glob("renderD*"):
            with contextlib.suppress(OSError):
                maker = (DESCRIPTIONS / node.name / "device/vendor").read_text().strip()
                if maker == _PCI_VENDOR and os.access(node, os.R_OK | os.W_OK):
                    return True
        return False


VENDOR = Intel()
