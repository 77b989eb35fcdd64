"""AMD's cards, under ROCm."""

from benchplan._devices.vendor import Vendor


class Amd(Vendor):
    variable = "ROCR_VISIBLE_DEVICES"
    rank = 1
    kernel_module = "amdgpu"


VENDOR = Amd()
