"""Digests of what archives hold. Two builds of one source differ in their members' times."""

from __future__ import annotations

import hashlib
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO

from benchplan._base.digests import file_digest, value_digest
from benchplan._base.errors import InputError

_EXECUTABLE = 0o100


def file_content(path: Path) -> tuple[str, bool]:
    return file_digest(path), bool(path.stat().st_mode & _EXECUTABLE)


def wheel_content(path: Path) -> str:
    members = {}
    try:
        with zipfile.ZipFile(path) as wheel:
            for info in wheel.infolist():
                with wheel.open(info) as stream:
                    members[info.filename] = _digest(stream), info.external_attr >> 16 & _EXECUTABLE
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError.at(path.name, None, f"not a whole wheel ({error})") from None
    return value_digest(members)


def bundle_content(path: Path) -> str:
    members = {}
    with tarfile.open(path) as tar:
        for info in tar:
            if stream := tar.extractfile(info):
                members[info.name] = _digest(stream), info.mode & _EXECUTABLE
    return value_digest(members)


def _digest(stream: IO[bytes]) -> str:
    digest = hashlib.sha256()
    while block := stream.read(2**20):
        digest.update(block)
    return digest.hexdigest()
