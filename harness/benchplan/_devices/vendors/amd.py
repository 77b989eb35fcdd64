"""AMD's cards, under ROCm."""

from __future__ import annotations

import os

from benchplan._devices.vendor import Device, Host, Mask, Vendor, mask_in
from benchplan._model.side import host_setting

DRIVER_FILE = "/dev/kfd"
_HIP = "HIP_VISIBLE_DEVICES"
# HIP obeys the first of these that is set, and counts into what ROCr has left it.
_INNER = (_HIP, "CUDA_VISIBLE_DEVICES")


class Amd(Vendor):
    accelerator = "amd"
    variable = "ROCR_VISIBLE_DEVICES"
    other_variables = (_HIP,)
    rank = 1
    kernel_module = "amdgpu"

    def is_installed(self, host: Host) -> bool:
        return os.access(DRIVER_FILE, os.R_OK | os.W_OK)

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
            host = {name: value for name, value in host.items() if not name.endswith(_INNER)}
        return super()._key(device_id, host)

    def _inner(self, host: Host) -> Mask | None:
        """Returns None if it only repeats ROCr's, as under Slurm, which sets every vendor's."""
        inner, outer = next(iter(_inner_masks(host)), None), mask_in(host, self.variable)
        return None if inner and outer and outer.ids in ([], inner.ids) else inner


def _inner_masks(host: Host) -> list[Mask]:
    """An empty value counts as none."""
    return [mask for name in _INNER if host_setting(host, name) and (mask := mask_in(host, name))]


VENDOR = Amd()
