"""Archives whose bytes depend on their content alone, and member names that are safe to write."""

from __future__ import annotations

import contextlib
import gzip
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.atomic import replacing
from benchplan._base.errors import InputError

# Several times faster than the default, for about a tenth more bytes.
COMPRESSION_LEVEL = 1


@contextlib.contextmanager
def reproducible_tar(path: Path) -> Iterator[tarfile.TarFile]:
    with (
        replacing(path) as stream,
        gzip.GzipFile("", "wb", COMPRESSION_LEVEL, fileobj=stream, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as tar,
    ):
        yield tar


def add_member(tar: tarfile.TarFile, info: tarfile.TarInfo, source: Path) -> None:
    info.size = source.stat().st_size
    with source.open("rb") as stream:
        tar.addfile(info, stream)


def require_inside(archive: object, member: str) -> None:
    parts = member.replace("\\", "/").split("/")
    if not parts[0] or ".." in parts:
        message = f"member {member!r} would land outside its folder; rebuild the archive without it"
        raise InputError.at(archive, None, message)
