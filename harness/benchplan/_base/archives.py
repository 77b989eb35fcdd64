"""Archives whose bytes depend on their content alone, and member names that are safe to write."""

from __future__ import annotations

import contextlib
import gzip
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.atomic import replacing
from benchplan._base.errors import InputError


@contextlib.contextmanager
def reproducible_tar(
    path: Path, compressor: type[gzip.GzipFile] = gzip.GzipFile
) -> Iterator[tarfile.TarFile]:
    # Level 1 is several times faster than the default, for about a tenth more bytes.
    with (
        replacing(path) as stream,
        compressor("", "wb", compresslevel=1, fileobj=stream, mtime=0) as compressed,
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
