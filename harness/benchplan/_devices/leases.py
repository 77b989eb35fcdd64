"""Gives a test sole use of devices, across sandboxes, workspaces and users.

A lease is a file lock, which the workload inherits, so it outlasts a runner that is killed. As a
process may close its descriptors, each also inherits a mark. A note beside the lock names that mark
until the lease is given back, and a device stays taken while a process has a noted mark.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock, try_exclusive

# The one folder that Bazel's sandbox shares with the machine, writable, without a flag.
_DEFAULT_FOLDER = "/dev/shm/benchplan-leases"
_RETRY_SECONDS = 0.05
# The mark is a value of this limit, which Linux no longer enforces. Unlike a variable, it survives
# `env -i`, and every user can read it.
_RLIMIT_LOCKS = 10
_MARK_IN_LIMITS = re.compile(rb"^Max file locks +(\d+)", re.MULTILINE)
_NOTE_INFIX = ".marked-"


@contextlib.contextmanager
def lease(
    keys: list[str], count: int, patience: float, on_wait: Callable[[], None]
) -> Iterator[list[str]]:
    """Holds `count` of `keys` for the block, waiting up to `patience` seconds for them."""
    folder = Path(os.environ.get("BENCHPLAN_LEASES") or _DEFAULT_FOLDER)
    with contextlib.ExitStack() as stack:

        def lock(path: Path) -> int:
            descriptor = open_lock(path)
            stack.callback(os.close, descriptor)
            return descriptor

        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        paths = {key: folder / key.replace("/", "_") for key in keys}
        locks = {key: lock(paths[key]) for key in keys}
        # Devices are kept while waiting for more, so only one test at a time may collect several.
        turn = lock(folder / "collecting") if count > 1 else None
        deadline = time.monotonic() + patience
        held: list[str] = []
        waited = False
        while True:
            if turn is None or try_exclusive(turn):
                for key in keys:
                    if len(held) < count and key not in held and _try_take(paths[key], locks[key]):
                        held.append(key)
            if len(held) == count:
                break
            if time.monotonic() >= deadline:
                raise InputError(
                    f"other tests held {', '.join(keys)} for {patience:.0f} s; "
                    "lower --local_test_jobs or raise --test_timeout"
                )
            if not waited:
                on_wait()
                waited = True
            time.sleep(_RETRY_SECONDS)
        if turn is not None:
            fcntl.flock(turn, fcntl.LOCK_UN)
        mark = stack.enter_context(_marked())
        for key in held:
            os.set_inheritable(locks[key], True)
            note = Path(f"{paths[key]}{_NOTE_INFIX}{mark}")
            with contextlib.suppress(OSError):  # A read-only folder can still be locked.
                note.touch()
                stack.callback(note.unlink, missing_ok=True)
        yield [key for key in keys if key in held]


def _try_take(path: Path, descriptor: int) -> bool:
    """Takes the lock, unless it is held or a killed holder's workload lives on."""
    if not try_exclusive(descriptor):
        return False
    for note in path.parent.iterdir():
        lock_name, _, mark = note.name.rpartition(_NOTE_INFIX)
        if lock_name != path.name:
            continue
        if any(_mark_of(pid) == mark for pid in os.listdir("/proc") if pid.isdigit()):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            return False
        with contextlib.suppress(OSError):  # It may be another user's.
            note.unlink()
    return True


@contextlib.contextmanager
def _marked() -> Iterator[int]:
    """Yields a new mark, which every process started in the block hands down to its own."""
    mark = int.from_bytes(os.urandom(7), "big")
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    with contextlib.suppress(ValueError, OSError):  # Under a hard limit, the lock alone must do.
        resource.setrlimit(_RLIMIT_LOCKS, (mark, hard))
    try:
        yield mark
    finally:
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(_RLIMIT_LOCKS, (soft, hard))


def _mark_of(pid: str) -> str | None:
    """Returns None for a process that has no mark, or has ended in all its threads."""
    try:
        status = Path("/proc", pid, "status").read_bytes()
        found = _MARK_IN_LIMITS.search(Path("/proc", pid, "limits").read_bytes())
    except OSError:
        return None
    ended = b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status
    return found[1].decode() if found and not ended else None
