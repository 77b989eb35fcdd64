"""Hands out cache entries that are whole and unchanged, filling them where needed."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive, open_lock, try_exclusive
from benchplan._base.markup import say
from benchplan._environments import cache
from benchplan._environments.layout import ARCHIVE, BESIDE, DIGEST, PREFIX_LENGTH


def acquire(folder: Path, scratch: Path) -> Path:
    """Returns the prefix of the environment archived in `folder`, locked until this process ends.

    The copy that Bazel's fetch left beside the archive is used only behind a read-only mount, so
    no workload can have changed it and it needs no check. The cache's copy is checked each time.
    If that cannot be had, the environment is unpacked into `scratch`.
    """
    archive = Path(os.path.realpath(folder / ARCHIVE))
    name = _entry_name(folder)
    beside = archive.parent / BESIDE / name
    if _marker(beside).get("path") == str(beside) and os.statvfs(beside).f_flag & os.ST_RDONLY:
        return beside
    root = Path(os.path.realpath(cache.cache_root()))
    try:
        return hold(root / cache.UNPACKED / name, lambda prefix: _unpack(folder, prefix), root)
    except OSError as error:
        say(
            f"unpacking a private environment, as {root} is not usable ({error}). "
            "That is slower; run `benchplan prune`, or point BENCHPLAN_CACHE at a writable folder.",
        )
    try:
        return hold(scratch / name, lambda prefix: _unpack(folder, prefix))
    except OSError as error:
        raise InputError(f"the environment cannot be unpacked into {scratch}: {error}") from None


def unpack_beside(folder: Path) -> Path:
    """Leaves the copy that is only ever used read-only, and so can share its files with others."""
    folder = Path(os.path.realpath(folder))
    entry = folder / BESIDE / _entry_name(folder)
    with contextlib.suppress(OSError):  # The cache is not usable, or allows no link from here.
        return hold(entry, lambda prefix: _link(folder, prefix))
    return hold(entry, lambda prefix: _unpack(folder, prefix))


def hold(entry: Path, fill: Callable[[Path], None], prune_root: Path | None = None) -> Path:
    """Returns `entry`, first calling `fill` if it is absent, half made or changed."""
    entry.parent.mkdir(parents=True, exist_ok=True)
    use = open_lock(entry.with_suffix(".use"))
    try:
        if not _join(entry, use):
            with exclusive(entry.with_suffix(".fill")):
                if not _join(entry, use):
                    _refill(entry, use, fill)
            if prune_root:
                with contextlib.suppress(OSError):  # The entry is good even so.
                    cache.prune(prune_root, cache.limit_bytes())
    except BaseException:
        os.close(use)
        raise
    os.set_inheritable(use, True)  # The launcher holds the runner's interpreter across an exec.
    with contextlib.suppress(OSError):
        os.utime(use)
    return entry


def _join(entry: Path, use: int) -> bool:
    if not _marker(entry):
        return False
    fcntl.flock(use, fcntl.LOCK_SH)
    with contextlib.suppress(OSError):
        if _marker(entry) == _survey(entry):
            return True
    fcntl.flock(use, fcntl.LOCK_UN)
    return False


def _refill(entry: Path, use: int, fill: Callable[[Path], None]) -> None:
    if not try_exclusive(use):
        raise OSError("its copy was changed and is still in use")
    cache.remove(entry)
    try:
        fill(entry)
        write_json(entry.with_suffix(".ready"), _survey(entry))
    except BaseException:
        cache.remove(entry)
        raise
    fcntl.flock(use, fcntl.LOCK_SH)


def _survey(entry: Path) -> dict[str, object]:
    """Describes a folder by its files' names, sizes, modes and times, without reading them."""
    size = checksum = 0
    pending = [str(entry)]
    while pending:
        for item in os.scandir(pending.pop()):
            state = ""
            if item.is_dir(follow_symlinks=False):
                pending.append(item.path)
            else:
                stat = item.stat(follow_symlinks=False)
                size += stat.st_size
                state = f"{stat.st_size} {stat.st_mode} {stat.st_mtime_ns}"
            checksum += zlib.crc32(os.fsencode(item.path + state))
    return {"path": str(entry), "bytes": size, "checksum": checksum}


def _marker(entry: Path) -> dict[str, object]:
    try:
        return dict(json.loads(entry.with_suffix(".ready").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _entry_name(folder: Path) -> str:
    name = (folder / DIGEST).read_bytes()[:20]
    if len(name) < 20 or not name.isalnum():
        raise _damaged(folder / DIGEST)
    return name.decode()


def _unpack(folder: Path, prefix: Path) -> None:
    from benchplan._environments.archive import unpack

    _require_room(prefix)
    unpack(_checked_archive(folder), prefix)


def _link(folder: Path, prefix: Path) -> None:
    from benchplan._environments.archive import link_copy, unpack_master

    _require_room(prefix)
    root = Path(os.path.realpath(cache.cache_root()))
    if root.stat().st_dev != folder.stat().st_dev:
        raise OSError(f"{root} is on another file system")
    entry = root / cache.MASTERS / _entry_name(folder)
    master = hold(entry, lambda target: unpack_master(_checked_archive(folder), target), root)
    link_copy(master, prefix)


def _require_room(prefix: Path) -> None:
    if len(os.fsencode(prefix)) > PREFIX_LENGTH:
        raise OSError(f"the path {prefix} is longer than {PREFIX_LENGTH} bytes")


def _checked_archive(folder: Path) -> Path:
    from benchplan._environments.archive import joined_digest

    # tarfile takes some cuts for the archive's end, and checks no checksum of a stream.
    if joined_digest(folder / ARCHIVE).encode() != (folder / DIGEST).read_bytes().strip():
        raise _damaged(folder / ARCHIVE)
    return folder / ARCHIVE


def _damaged(path: Path) -> InputError:
    remedy = "run `benchplan prune`, and under Bazel also `bazel clean --expunge`"
    return InputError.at(path, None, f"cut off or damaged; {remedy}")
