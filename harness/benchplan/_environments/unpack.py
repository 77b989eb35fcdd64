"""Unpacks an environment archive and points its files at their new place."""

from __future__ import annotations

import gzip
import json
import os
import re
import shutil
import tarfile
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError
from benchplan._environments.layout import PLACEHOLDER, RELOCATE_HEADER
from benchplan._environments.parts import open_joined

_MASTER_FILES, _MASTER_INDEX = "files", "relocate.json"
_C_STRING = re.compile(re.escape(PLACEHOLDER) + rb"[^\0]*")


def unpack(archive: Path, prefix: Path) -> None:
    _extract(archive, prefix, os.fsencode(prefix))


def unpack_master(archive: Path, master: Path) -> None:
    """Unpacks a copy that nothing runs from, for `link_copy`."""
    to_relocate = _extract(archive, master / _MASTER_FILES, PLACEHOLDER)
    (master / _MASTER_INDEX).write_text(json.dumps(to_relocate))


def link_copy(master: Path, prefix: Path) -> None:
    """Gives what `unpack` would in a quarter of the time, sharing the files that name no path."""
    files = master / _MASTER_FILES
    shutil.copytree(files, prefix, symlinks=True, copy_function=os.link)
    for name in json.loads((master / _MASTER_INDEX).read_bytes()):
        (prefix / name).unlink()
        (prefix / name).write_bytes(relocate((files / name).read_bytes(), os.fsencode(prefix)))
        shutil.copymode(files / name, prefix / name)


def _extract(archive: Path, folder: Path, prefix: bytes) -> list[str]:
    """Returns the names of the files that hold `prefix`."""
    folder.mkdir(parents=True)
    folders = {""}
    relocated = []
    # Not the stream mode, `r|gz`, which copies its whole buffer for every small read.
    with open_joined(archive) as stream, tarfile.TarFile(fileobj=_inflated(stream)) as tar:
        for member in tar:
            # A member goes only into a real folder made here, so never through a link or `..`.
            parent, _, name = member.name.rpartition("/")
            if parent not in folders or name in ("", ".", "..") or member.name.startswith("/"):
                raise InputError(f"{archive}: {member.name!r} would land outside its folder")
            target = os.path.join(folder, member.name)
            if member.isdir():
                os.mkdir(target)
                folders.add(member.name)
            elif member.issym():
                os.symlink(member.linkname, target)
            elif source := tar.extractfile(member):
                _write(source, member, target, prefix)
                if RELOCATE_HEADER in member.pax_headers:
                    relocated.append(member.name)
    return relocated


def _inflated(stream: IO[bytes]) -> gzip.GzipFile:
    try:
        from zlib_ng.gzip_ng import GzipNGFile  # It takes under half the time.
    except ImportError:  # The launcher unpacks the runner with the worker's bare Python.
        return gzip.GzipFile(fileobj=stream)
    return GzipNGFile(fileobj=stream)


def _write(source: IO[bytes], member: tarfile.TarInfo, target: str, prefix: bytes) -> None:
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, member.mode), "wb") as stream:
        if RELOCATE_HEADER in member.pax_headers:
            stream.write(relocate(source.read(), prefix))
        else:
            shutil.copyfileobj(source, stream, 2**20)


def relocate(content: bytes, prefix: bytes) -> bytes:
    if b"\0" not in content:
        return content.replace(PLACEHOLDER, prefix)
    # In a binary every offset must stay, so the shortened string is padded.
    return _C_STRING.sub(
        lambda match: match[0].replace(PLACEHOLDER, prefix).ljust(len(match[0]), b"\0"), content
    )
