"""The named pipes of one launch, and the messages that come through them."""

from __future__ import annotations

import contextlib
import json
import os
from collections import deque
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from benchplan._model.codec import decode
from benchplan._model.series import MAX_MAGNITUDE, title_of
from benchplan.bench._channel import MESSAGES, ORDERS, VERSION, orders_of

MAX_MESSAGE_BYTES = 2**20
# Each takes a descriptor, and `select` sees only the first 1,024.
_MOST_RANKS = 256

_Name = Annotated[str, Meta(min_length=1)]
_Number = Annotated[float, Meta(gt=-MAX_MAGNITUDE, lt=MAX_MAGNITUDE)]
# Within these, no rate overflows.
_Amount = Annotated[float, Meta(gt=0, lt=1e50)]
_Seconds = Annotated[float, Meta(ge=0, lt=1e50)]


class Refusal(Exception):
    """Why the workload is ended."""


class ProtocolError(Refusal):
    def __str__(self) -> str:
        return f"the workload broke the bench protocol: {self.args[0]}"


class _Message(Struct, tag_field="kind", kw_only=True):
    pid: int = 0
    rank: int = 0


class Time(_Message, tag="time"):
    name: _Name
    params: dict[str, str] = {}
    work: dict[str, _Amount] = {}
    reference: bool = False
    self_timed: bool = False
    ranks: Annotated[int, Meta(ge=1, le=_MOST_RANKS)] = 1

    @property
    def title(self) -> str:
        return title_of(self.name, self.params)


class Ran(_Message, tag="ran"):
    seconds: _Seconds
    wall: _Seconds = 0.0
    lead: _Seconds = 0.0
    waited: _Seconds = 0.0
    arguments: Literal["", "none", "equal", "varied"] = ""
    host: _Seconds = 0.0
    device: _Seconds = 0.0
    whole: bool = False


class Failed(_Message, tag="failed"):
    error: str


class Refused(_Message, tag="refusal"):
    reason: _Name


class Value(_Message, tag="value"):
    name: _Name
    value: _Number
    params: dict[str, str] = {}
    unit: str = ""
    better: Literal["", "lower", "higher"] = ""


class Checked(_Message, tag="check"):
    name: _Name
    passed: bool
    params: dict[str, str] = {}
    detail: str = ""


Message = Time | Ran | Failed | Refused | Value | Checked


class _Envelope(Struct):
    message: Message


def make_pipes(folder: Path) -> None:
    for name in (MESSAGES, ORDERS):
        os.mkfifo(folder / name, 0o600)


class Channel:
    """Holds both ends of each pipe, so that processes may come and go at the other."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.descriptor = self._open(MESSAGES)
        # By rank. All but the first make their own.
        self._orders = [self._open(ORDERS)]
        self._lines: deque[bytes] = deque()
        self._unfinished = b""

    def close(self) -> None:
        for descriptor in (self.descriptor, *self._orders):
            os.close(descriptor)

    def order(self, line: str, ranks: int) -> None:
        try:
            while len(self._orders) < ranks:
                self._orders.append(self._open(orders_of(len(self._orders))))
            for descriptor in self._orders[:ranks]:
                os.write(descriptor, f"{line}\n".encode())
        except FileNotFoundError:
            raise ProtocolError(f"it has not made `{orders_of(len(self._orders))}`") from None
        except BlockingIOError:
            raise ProtocolError(f"it answers without reading `{ORDERS}`") from None

    def receive(self) -> Message | None:
        """Returns the next message that has come in whole, without waiting."""
        with contextlib.suppress(BlockingIOError):
            while not self._lines:
                data = self._unfinished + os.read(self.descriptor, 2**16)
                *lines, self._unfinished = data.split(b"\n")
                if len(self._unfinished) > MAX_MESSAGE_BYTES:
                    raise ProtocolError(f"a message is longer than {MAX_MESSAGE_BYTES:,} bytes")
                self._lines.extend(line for line in lines if line.strip())
        return _parse(self._lines.popleft()) if self._lines else None

    def require_whole(self) -> None:
        if self._unfinished.strip():
            raise ProtocolError(f"its last message, {_start(self._unfinished)}, has no line end")

    def _open(self, name: str) -> int:
        return os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK)


def _parse(line: bytes) -> Message:
    try:
        fields = json.loads(line.decode(errors="replace"))
        if isinstance(fields, dict) and fields.get("protocol") != VERSION:
            version = f"{fields.get('protocol')!r:.20}"
            raise ProtocolError(f"it speaks version {version}, and this release speaks {VERSION}")
        return decode({"message": fields}, _Envelope).message
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"{_start(line)} is no message ({error})") from None


def _start(line: bytes) -> str:
    return repr(line[:80].decode(errors="replace"))
