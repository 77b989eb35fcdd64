"""Packages: tar archives that hold wheels. A bare wheel counts as a package of one."""

from __future__ import annotations

import gzip
import lzma
import posixpath
import re
import shutil
import stat
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from benchplan._base.archives import add_member, reproducible_tar, require_inside
from benchplan._base.digests import file_digest, stream_digest, value_digest
from benchplan._base.errors import InputError


def write_package(sources: list[Path], out: Path) -> None:
    """Variants each build their own pure wheels, so a later one that differs goes in a folder."""
    digests: dict[str, set[str]] = {}
    members = {}
    with tempfile.TemporaryDirectory(dir=out.parent) as work, reproducible_tar(out) as tar:
        for number, source in enumerate(sources, 1):
            folder = Path(work, str(number))
            for name in _extract([source], folder, lambda _: True):
                seen, digest = digests.setdefault(name, set()), file_digest(folder / name)
                if digest not in seen:
                    members[f"{number}/{name}" if seen else name] = folder / name
                    seen.add(digest)
        for name, path in sorted(members.items()):
            add_member(tar, tarfile.TarInfo(name), path)


def select(sources: list[Path], names: list[str], version: str, folder: Path) -> list[Path]:
    """Copies the named wheels into `folder`. An empty `version` stands for any one version."""
    filler = re.escape(version.replace("-", "_")) if version else "[^-]+"
    patterns = [re.compile(filler.join(map(re.escape, name.split("{version}")))) for name in names]
    present = _extract(sources, folder, lambda name: any(p.fullmatch(name) for p in patterns))
    chosen = []
    for name, pattern in zip(names, patterns, strict=True):
        matches = [wheel for wheel in present if pattern.fullmatch(wheel)]
        wanted = name.replace("{version}", version or "{version}")
        if not sources:
            raise InputError(
                f"the plan installs {wanted}, but no package was given; pass `package`"
            )
        if not matches:
            raise InputError(
                f"the wheel {wanted} is not in {', '.join(source.name for source in sources)}, "
                f"which holds: {', '.join(present) or 'no wheels'}. Add it, or correct `wheels`"
            )
        if len(matches) > 1:
            raise InputError(f"{wanted} could be {' or '.join(matches)}; pass `version`")
        chosen.append(folder / matches[0])
    return chosen


def _extract(sources: list[Path], folder: Path, wanted: Callable[[str], bool]) -> list[str]:
    """Copies out the wanted wheels, and returns the names of all."""
    folder.mkdir(parents=True, exist_ok=True)
    names = set()
    for source in sources:
        try:
            for name, stream in _wheels(source):
                if wanted(name):
                    _copy(stream, folder / name, name in names)
                names.add(name)
        except (tarfile.TarError, EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
            message = f"not a wheel or a whole tar archive ({error}); fetch or build it again"
            raise InputError.at(source, None, message.replace("\n", " ")) from None
    return sorted(names)


def _copy(stream: IO[bytes], target: Path, repeated: bool) -> None:
    earlier = file_digest(target) if repeated else None
    with target.open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    if earlier and earlier != file_digest(target):
        raise InputError(f"two different wheels are named {target.name}; keep only one")


def _wheels(source: Path) -> Iterator[tuple[str, IO[bytes]]]:
    if source.is_dir():
        raise InputError.at(source, None, "it is a folder; name the wheel or the archive in it")
    if source.suffix == ".whl":
        with source.open("rb") as stream:
            yield source.name, stream
        return
    with tarfile.open(source) as tar:
        for member in tar:
            require_inside(source, member.name)
            if member.issym() or member.islnk():
                # A symbolic link starts at its own folder, a hard one at the archive's root.
                start = posixpath.dirname(member.name) if member.issym() else ""
                require_inside(source, posixpath.normpath(posixpath.join(start, member.linkname)))
            if member.name.endswith(".whl") and (content := _content(tar, member)):
                yield member.name.replace("\\", "/").rpartition("/")[2], content


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes] | None:
    try:
        return tar.extractfile(member)
    except (KeyError, RecursionError):
        raise tarfile.ReadError(f"the link {member.name} leads nowhere") from None


def wheels_digest(wheels: list[Path]) -> str:
    return value_digest([file_digest(path) for path in wheels])


def wheels_content(wheels: list[Path]) -> str:
    """Returns a digest of what they hold. Two builds of one source differ in their times."""
    return value_digest([_members(path) for path in wheels])


def _members(path: Path) -> dict[str, tuple[str, bool]]:
    members = {}
    try:
        with zipfile.ZipFile(path) as wheel:
            for info in wheel.infolist():
                with wheel.open(info) as stream:
                    executable = bool(info.external_attr >> 16 & stat.S_IXUSR)
                    members[info.filename] = stream_digest(stream), executable
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError.at(path.name, None, f"not a whole wheel ({error})") from None
    return members
