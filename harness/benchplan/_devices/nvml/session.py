"""Starts NVML, and asks it what only some drivers and cards can answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pynvml

from benchplan._base.errors import InputError
from benchplan._devices.nvml.location import find_library
from benchplan._devices.probe import DeviceLost

_LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)
_REMEDIES = {
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "load its kernel module, or give the container a GPU",
    pynvml.NVML_ERROR_NO_PERMISSION: "let this user open /dev/nvidia*",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "it was upgraded while in use, so reboot",
}


def start(host: Mapping[str, str]) -> None:
    """Raises InputError if the driver does not work. It stays started until the process ends."""
    # The binding itself looks only where the loader does.
    pynvml.nvmlLib = pynvml.nvmlLib or find_library(host)
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        raise broken(error) from None


def broken(error: Exception) -> InputError:
    remedy = _REMEDIES.get(
        getattr(error, "value", None), "see what `nvidia-smi` says on that machine"
    )
    return InputError(f"NVIDIA's driver does not work ({error}); {remedy}")


def ask(function: Callable[..., Any], *arguments: object) -> Any:
    """Returns None for whatever the driver will not say. Raises DeviceLost."""
    try:
        return function(*arguments)
    except pynvml.NVMLError as error:
        if error.value in _LOST:
            raise DeviceLost(str(error)) from None
        return None
    except pynvml.NVMLLibraryMismatchError:  # How the binding reports some missing functions.
        return None


def ask_any(functions: list[Callable[..., Any]], *arguments: object) -> Any:
    """For a question that older drivers know under another name."""
    answers = (ask(function, *arguments) for function in functions)
    return next((answer for answer in answers if answer is not None), None)
