"""Splits an archive into parts, since remote services limit the size of one file.

The first part has the archive's own name, and the others add `.1`, `.2` and so on.
"""

from __future__ import annotations

import hashlib
import io
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

# Buildbarn's sample deployment takes no blob over 862 MiB.
PART_BYTES = 512 * 2**20
_BLOCK_BYTES = 2**20


def copy_in_parts(source: Path, archive: Path) -> None:
    with source.open("rb") as stream:
        for part in _names(archive):
            with part.open("wb") as out:
                while block := stream.read(min(_BLOCK_BYTES, PART_BYTES - out.tell())):
                    out.write(block)
            if not stream.peek(1):
                return


def open_joined(archive: Path) -> io.BufferedReader:
    """Reads the parts as one stream, from start to end."""
    return io.BufferedReader(_Joined(archive), _BLOCK_BYTES)


def joined_digest(archive: Path) -> str:
    digest = hashlib.sha256()
    with open_joined(archive) as stream:
        while block := stream.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _names(archive: Path) -> Iterator[Path]:
    yield archive
    for number in itertools.count(1):
        yield archive.with_name(f"{archive.name}.{number}")


class _Joined(io.RawIOBase):
    def __init__(self, archive: Path) -> None:
        self._rest = itertools.takewhile(Path.exists, itertools.islice(_names(archive), 1, None))
        self._part = archive.open("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        """Lets zlib-ng's reader skip forward, which it does by reading. Going back still fails."""
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._part.readinto(buffer)) and (path := next(self._rest, None)):
            self._part.close()
            self._part = path.open("rb", buffering=0)
        return count or 0

    def close(self) -> None:
        if hasattr(self, "_part"):
            self._part.close()
        super().close()
