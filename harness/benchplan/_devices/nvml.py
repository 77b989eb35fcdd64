"""NVML: the cards that this process may use, and their gauges, counters and error events."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pynvml

from benchplan._base.errors import InputError
from benchplan._devices.driver import find_library
from benchplan._devices.probe import (
    HEAT,
    POWER_BRAKE,
    POWER_CAP,
    SLOWDOWN,
    Counters,
    DeviceLost,
    Event,
    Gauges,
)

_LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)
_REMEDIES = {
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "load its kernel module, or give the container a GPU",
    pynvml.NVML_ERROR_NO_PERMISSION: "let this user open /dev/nvidia*",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "it was upgraded while in use, so reboot",
}

_IDLE_BIT = 0x1
_REASON_BITS = {POWER_CAP: 0x4, SLOWDOWN: 0x8, HEAT: 0x20 | 0x40, POWER_BRAKE: 0x80}
# The fields that count nanoseconds, by the first driver that numbers them so. Under another driver
# the same numbers mean other things. Software and hardware each have one for heat.
_REASON_FIELDS = {
    (580, 82): {74: POWER_CAP, 269: HEAT, 270: HEAT, 271: POWER_BRAKE},
    (575,): {74: POWER_CAP, 251: HEAT, 252: HEAT, 253: POWER_BRAKE},
    (): {74: POWER_CAP},
}
# Any other Xid, such as 13 or 31, may be a kernel's own doing.
_HARDWARE_XIDS = {
    48: "a double-bit memory error",
    64: "memory that could not be retired",
    74: "an NVLink error",
    79: "it fell off the bus",
    94: "a contained memory error",
    95: "an uncontained memory error",
    119: "its firmware timed out",
    120: "its firmware failed",
    140: "a memory error that was not recovered",
}
_WHOLE_CARD = 0xFFFFFFFF
# A failing card can announce errors without end.
_MAX_EVENTS = 100
_REASONS = [
    pynvml.nvmlDeviceGetCurrentClocksEventReasons,
    pynvml.nvmlDeviceGetCurrentClocksThrottleReasons,
]
_TEMPERATURE = [pynvml.nvmlDeviceGetTemperatureV, pynvml.nvmlDeviceGetTemperature]
_PROCESSES = [
    pynvml.nvmlDeviceGetComputeRunningProcesses_v3,
    pynvml.nvmlDeviceGetComputeRunningProcesses_v2,
]
_CLIENTS = [
    pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v3,
    pynvml.nvmlDeviceGetGraphicsRunningProcesses_v3,
]
# From driver 510 on, the first version counts what the driver reserves as used.
_MEMORY = [
    functools.partial(pynvml.nvmlDeviceGetMemoryInfo, version=pynvml.nvmlMemory_v2),
    pynvml.nvmlDeviceGetMemoryInfo,
]
# Under WSL the card belongs to Windows, whose list of processes is not ours to go by.
_WSL_DEVICE = "/dev/dxg"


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


def probe_of(uuid: str, host: Mapping[str, str]) -> NvmlProbe:
    listing = list_cards(host)
    for card in listing.cards:
        if card.uuid == uuid:
            return NvmlProbe(card, listing.driver)
    raise DeviceLost("the driver no longer lists it")


class NvmlProbe:
    """A slice has its own memory and processes, and shares the rest with its card."""

    def __init__(self, card: Card, driver: str) -> None:
        self._card = card
        version = tuple(map(int, re.findall(r"\d+", driver)))
        self._fields = next(own for first, own in _REASON_FIELDS.items() if version >= first)
        self._lists_processes = not os.path.exists(_WSL_DEVICE)
        mode = ask(pynvml.nvmlDeviceGetComputeMode, card.board)
        self._exclusive = mode == pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
        self._instance: int | None = None
        if card.is_slice:
            self._instance = ask(pynvml.nvmlDeviceGetGpuInstanceId, card.handle)
        self._events: Any = ask(pynvml.nvmlEventSetCreate)
        if self._events is not None:
            kind = pynvml.nvmlEventTypeXidCriticalError
            ask(pynvml.nvmlDeviceRegisterEvents, card.board, kind, self._events)

    def gauges(self) -> Gauges:
        own, board = self._card.handle, self._card.board
        processes = ask_any(_PROCESSES, own) if self._lists_processes else None
        memory = ask_any(_MEMORY, own)
        bits = ask_any(_REASONS, board) or 0
        reasons = {reason for reason, mask in _REASON_BITS.items() if bits & mask}
        if reasons & {HEAT, POWER_BRAKE}:
            reasons.discard(SLOWDOWN)  # Its bit is set with either.
        return Gauges(
            None if processes is None else frozenset(process.pid for process in processes),
            None if memory is None else memory.used,
            ask(pynvml.nvmlDeviceGetClockInfo, board, pynvml.NVML_CLOCK_SM),
            ask(pynvml.nvmlDeviceGetClockInfo, board, pynvml.NVML_CLOCK_MEM),
            ask_any(_TEMPERATURE, board, pynvml.NVML_TEMPERATURE_GPU),
            idle=bool(bits & _IDLE_BIT),
            throttled_by=frozenset(reasons),
            clients=frozenset(one.pid for listed in _CLIENTS for one in ask(listed, own) or ()),
            total_memory_bytes=None if memory is None else memory.total,
            exclusive=self._exclusive,
        )

    def counters(self) -> Counters:
        board = self._card.board
        throttled: dict[str, float] = {}
        for field in ask(pynvml.nvmlDeviceGetFieldValues, board, list(self._fields)) or ():
            if field.nvmlReturn == pynvml.NVML_SUCCESS:
                reason = self._fields[field.fieldId]
                throttled[reason] = throttled.get(reason, 0) + field.value.ullVal / 1e9
        if self._card.is_slice:  # The other counters take in what its neighbours do.
            return Counters(throttled, None, None)
        millijoules = ask(pynvml.nvmlDeviceGetTotalEnergyConsumption, board)
        uncorrected = (pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC)
        return Counters(
            throttled,
            None if millijoules is None else millijoules / 1000,
            ask(pynvml.nvmlDeviceGetTotalEccErrors, board, *uncorrected),
        )

    def events(self) -> list[Event]:
        found = []
        for _ in range(0 if self._events is None else _MAX_EVENTS):
            event = ask(pynvml.nvmlEventSetWait_v2, self._events, 0)
            if event is None:
                break
            if self._instance is None or event.gpuInstanceId in (self._instance, _WHOLE_CARD):
                found.append(Event(event.eventData, _HARDWARE_XIDS.get(event.eventData, "")))
        return found
