"""The masks of a case that leases no device. Every CPU test runs this, so it imports no vendor."""

from __future__ import annotations

import os
from collections.abc import Mapping

from benchplan._devices.nvml.location import driver_folders
from benchplan._model.side import host_setting

# Each variable that a runtime obeys, with a value that hides every device. An empty one would
# show them all to HIP and to Level Zero.
HIDING = {
    "CUDA_VISIBLE_DEVICES": "",
    "ROCR_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "-1",
    "ZE_AFFINITY_MASK": "9999",
}
# Intel's is left out, since nearly every desktop has its graphics.
DRIVER_FILES = ["/dev/nvidiactl", "/dev/kfd"]


def kept_masks(host: Mapping[str, str]) -> dict[str, str]:
    values = {name: host_setting(host, name) for name in HIDING}
    return {name: value for name, value in values.items() if value is not None}


def cards_in_sight(host: Mapping[str, str]) -> bool:
    if masks := kept_masks(host):
        return any(value not in ("", "-1", HIDING[name]) for name, value in masks.items())
    return any(map(os.path.exists, DRIVER_FILES)) or bool(driver_folders(host))
