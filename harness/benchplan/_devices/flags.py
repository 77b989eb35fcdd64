"""Flags that processes raise for each other, which need no file and so cannot be deleted.

A flag is a read lock on one byte of a folder. That works on a read-only mount too, and the kernel
lowers it when its last holder ends.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import struct
import zlib
from pathlib import Path

# The flags of one name are numbered from 0 to below this.
NUMBERS = 2**36
_NAME_HASHES = 2**26
_FLOCK = struct.Struct("hhqqi")


class Flags:
    """One holder's flags. They are raised on `folder`, and on `common` in case that is replaced."""

    def __init__(self, folder: Path, common: Path) -> None:
        self._folder = folder
        self.descriptors = [os.open(folder, os.O_RDONLY)]
        with contextlib.suppress(OSError):
            self.descriptors.append(os.open(common, os.O_RDONLY))

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    @property
    def work(self) -> bool:
        return bool(self._ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, "", range(1)))

    def set(self, name: str, number: int) -> None:
        self._ask(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, name, range(number, number + 1))

    def clear(self, name: str, number: int) -> None:
        self._ask(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, name, range(number, number + 1))

    def others_have(self, name: str, numbers: range) -> bool:
        answers = self._ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, name, numbers) if numbers else []
        return any(kind != fcntl.F_UNLCK for kind in answers)

    def _ask(self, command: int, kind: int, name: str, numbers: range) -> list[int]:
        answers = []
        # Containers may mount one folder at different paths, so its own flags do not name it.
        scopes = (name, f"{self._folder}/{name}")
        for descriptor, scope in zip(self.descriptors, scopes, strict=False):
            start = zlib.crc32(os.fsencode(scope)) % _NAME_HASHES * NUMBERS + numbers.start
            request = _FLOCK.pack(kind, os.SEEK_SET, start, len(numbers), 0)
            with contextlib.suppress(OSError):  # Where there are no such locks, files must do.
                answers.append(_FLOCK.unpack(fcntl.fcntl(descriptor, command, request))[0])
        return answers
