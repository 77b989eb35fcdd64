"""Packs an installed prefix into an archive that is the same wherever it was built."""

from __future__ import annotations

import io
import mmap
import os
import re
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.archives import COMPRESSION_LEVEL, add_member
from benchplan._base.atomic import replacing
from benchplan._environments.bytecode import use_python_on_path
from benchplan._environments.layout import PLACEHOLDER, RELOCATE_HEADER

_MAX_SCRIPT_BYTES = 2**20
# More would only wait for the one that reads the files.
_THREADS = 3


def pack(prefix: Path, archive: Path) -> None:
    # It takes 40% of zlib's time, and gives the same bytes whichever zlib the machine has.
    from zlib_ng import gzip_ng_threaded

    relocated: set[str] = set()
    with (
        replacing(archive) as stream,
        gzip_ng_threaded.open(stream, "wb", COMPRESSION_LEVEL, threads=_THREADS) as compressed,
        tarfile.open(fileobj=compressed, mode="w|", format=tarfile.PAX_FORMAT) as tar,
    ):
        for name in _member_names(prefix):
            # Bytecode holds a hash of its source, and so of the prefix in that.
            if _source_of(name) not in relocated:
                _add(tar, prefix, name, relocated)


def _member_names(prefix: Path) -> Iterator[str]:
    for folder, folders, files in os.walk(prefix):
        folders.sort()
        parent = Path(folder).relative_to(prefix).as_posix()
        if parent != "conda-meta":  # It holds paths, times and URLs.
            for name in sorted(folders + files):
                yield name if parent == "." else f"{parent}/{name}"


def _source_of(name: str) -> str | None:
    """Returns None for all but bytecode."""
    folder, separator, file = name.rpartition("__pycache__/")
    return f"{folder}{file.partition('.')[0]}.py" if separator else None


def _add(tar: tarfile.TarFile, prefix: Path, name: str, relocated: set[str]) -> None:
    path = prefix / name
    mode = path.lstat().st_mode
    info = tarfile.TarInfo(name)
    info.mode = 0o755
    if stat.S_ISLNK(mode):
        target = os.readlink(path)
        inside = f"{target}/".startswith(f"{prefix}/")
        info.type = tarfile.SYMTYPE
        info.linkname = os.path.relpath(target, path.parent) if inside else target
        tar.addfile(info)
    elif stat.S_ISDIR(mode):
        info.type = tarfile.DIRTYPE
        tar.addfile(info)
    else:
        info.mode = 0o555 if mode & stat.S_IXUSR else 0o444
        content = _portable_content(prefix, path, name)
        if content is None:
            add_member(tar, info, path)
            return
        if PLACEHOLDER in content:
            if path.suffix == ".pyc":  # Its strings carry their length; the source serves instead.
                return
            info.pax_headers = {RELOCATE_HEADER: "1"}
            relocated.add(name)
        info.size = len(content)
        tar.addfile(info, io.BytesIO(content))


def _portable_content(prefix: Path, path: Path, name: str) -> bytes | None:
    """Returns the file without traces of where it was installed; None if it has none."""
    size, needle = path.stat().st_size, os.fsencode(prefix)
    if name.endswith(".dist-info/RECORD"):
        # Its hashes of scripts cover their `#!` lines.
        return re.sub(rb"(?m)^(\.\./[^,\n]*),.*$", rb"\1,,", path.read_bytes())
    if name.startswith("bin/") and size < _MAX_SCRIPT_BYTES:
        return use_python_on_path(path.read_bytes()).replace(needle, PLACEHOLDER)
    if size < len(needle):
        return None
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as view:
        return view[:].replace(needle, PLACEHOLDER) if view.find(needle) >= 0 else None
