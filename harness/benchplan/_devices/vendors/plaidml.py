"""Any maker's devices, under the ids that PlaidML gives them."""

from benchplan._devices.vendor import Vendor


class Plaidml(Vendor):
    variable = "PLAIDML_DEVICE_IDS"
    rank = 3
    separator = " "

    def owns(self, device_id: str) -> bool:
        """Its ids read like `opencl_amd_gfx803.0`."""
        return "_" in device_id and "." in device_id


VENDOR = Plaidml()
