"""Intel's cards, under Level Zero."""

from benchplan._devices.vendor import Vendor


class Intel(Vendor):
    variable = "ZE_AFFINITY_MASK"
    rank = 2
    kernel_module = "i915"


VENDOR = Intel()
