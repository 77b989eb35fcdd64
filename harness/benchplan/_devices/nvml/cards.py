"""Starts NVML, and lists the cards that this process may use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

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


class Card(NamedTuple):
    """A whole card, or a MIG slice. `position`, `board_uuid` and `board` are of the whole card."""

    position: int
    uuid: str
    name: str
    handle: Any
    board_uuid: str
    board: Any

    @property
    def is_slice(self) -> bool:
        return self.uuid != self.board_uuid


class Listing(NamedTuple):
    """What the driver has.

    Attributes:
        cuda: The newest version of CUDA that it runs, as major and minor; None if it does not say.
        unusable: A line for each card that cannot be leased.
    """

    cards: list[Card]
    driver: str
    cuda: tuple[int, int] | None
    unusable: list[str]

    @property
    def is_plain(self) -> bool:
        """Whether CUDA sees just these cards, so that it can give them the same numbers."""
        return not self.unusable and not any(card.is_slice for card in self.cards)

    def called(self, name: str) -> list[Card]:
        """A card that is divided stands for its slices. CUDA accepts the start of a UUID."""
        if name.isdigit():
            return [card for card in self.cards if card.position == int(name)]
        if name.startswith("MIG-"):
            return [card for card in self.cards if card.uuid.startswith(name)]
        return [card for card in self.cards if card.board_uuid.startswith(name)]


def list_cards(host: Mapping[str, str]) -> Listing:
    """Raises InputError if the driver does not work."""
    start(host)
    try:
        count = pynvml.nvmlDeviceGetCount()
        driver = ask(pynvml.nvmlSystemGetDriverVersion) or ""
        cuda = ask(pynvml.nvmlSystemGetCudaDriverVersion_v2)
    except (pynvml.NVMLError, DeviceLost) as error:
        raise broken(error) from None
    cards: list[Card] = []
    unusable = []
    position = 0
    for index in range(count):
        try:
            found = _cards_on(pynvml.nvmlDeviceGetHandleByIndex(index), position)
        except pynvml.NVMLError_NoPermission:
            continue  # Another job's. CUDA does not count it.
        except (pynvml.NVMLError, DeviceLost) as error:
            unusable.append(f"card {position} does not answer ({error})")
        else:
            cards += found
            if not found:
                unusable.append(f"card {position} is in MIG mode, and has no slice for this job")
        position += 1
    return Listing(cards, driver, (cuda // 1000, cuda % 1000 // 10) if cuda else None, unusable)


def _cards_on(board: Any, position: int) -> list[Card]:
    board_uuid = pynvml.nvmlDeviceGetUUID(board)
    handles = [board]
    mode = ask(pynvml.nvmlDeviceGetMigMode, board)
    if mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE:
        places = range(ask(pynvml.nvmlDeviceGetMaxMigDeviceCount, board) or 0)
        slices = (ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, board, n) for n in places)
        handles = [handle for handle in slices if handle is not None]
    return [
        Card(
            position,
            pynvml.nvmlDeviceGetUUID(handle),
            ask(pynvml.nvmlDeviceGetName, handle) or "",
            handle,
            board_uuid,
            board,
        )
        for handle in handles
    ]
