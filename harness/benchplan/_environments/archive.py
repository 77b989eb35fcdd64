"""An environment's archive: packed alike wherever it was built, cut into parts, and unpacked.

The first part has the archive's own name, and the others add `.1`, `.2` and so on.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import itertools
import json
import mmap
import os
import re
import shutil
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from benchplan._base.archives import COMPRESSION_LEVEL, add_member
from benchplan._base.atomic import replacing
from benchplan._base.errors import InputError
from benchplan._environments.bytecode import use_python_on_path
from benchplan._environments.layout import PLACEHOLDER, RELOCATE_HEADER

_MAX_SCRIPT_BYTES = 2**20
# More would only wait for the one that reads the files.
_THREADS = 3

# Buildbarn's sample deployment takes no blob over 862 MiB.
PART_BYTES = 512 * 2**20
_BLOCK_BYTES = 2**20

_MASTER_FILES, _MASTER_INDEX = "files", "relocate.json"
_C_STRING = re.compile(re.escape(PLACEHOLDER) + rb"[^\0]*")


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


def copy_in_parts(source: Path, archive: Path) -> None:
    with source.open("rb") as stream:
        for part in _names(archive):
            with part.open("wb") as out:
                while block := stream.read(min(_BLOCK_BYTES, PART_BYTES - out.tell())):
                    out.write(block)
            if not stream.peek(1):
                return


def _open_joined(archive: Path) -> io.BufferedReader:
    """Reads the parts as one stream, from start to end."""
    return io.BufferedReader(_Joined(archive), _BLOCK_BYTES)


def joined_digest(archive: Path) -> str:
    digest = hashlib.sha256()
    with _open_joined(archive) as stream:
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
    with _open_joined(archive) as stream, tarfile.TarFile(fileobj=_inflated(stream)) as tar:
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
