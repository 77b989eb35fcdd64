"""Keeps a device taken while any process of a killed holder lives on.

A process may close the descriptors that hold a lease, so each also inherits a mark. A note beside
the lock names that mark until the lease is given back.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
from collections.abc import Iterable, Iterator
from pathlib import Path

# The mark is a value of this limit, which Linux no longer enforces. Unlike a variable, it survives
# `env -i`, and every user can read it.
_RLIMIT_LOCKS = 10
_MARK_IN_LIMITS = rb"(?m)^Max file locks +(\d+)"
_NOTE_INFIX = ".marked-"


@contextlib.contextmanager
def marked(locks: Iterable[Path]) -> Iterator[None]:
    """Gives a new mark to every process that is started in the block, and notes it."""
    mark = int.from_bytes(os.urandom(7), "big")
    soft, hard = resource.getrlimit(_RLIMIT_LOCKS)
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(ValueError, OSError):  # Under a hard limit, the lock must do.
            resource.setrlimit(_RLIMIT_LOCKS, (mark, hard))
            stack.callback(resource.setrlimit, _RLIMIT_LOCKS, (soft, hard))
        for lock in locks:
            note = Path(f"{lock}{_NOTE_INFIX}{mark}")
            with contextlib.suppress(OSError):  # A read-only folder can still be locked.
                note.touch()
                stack.callback(note.unlink, missing_ok=True)
        yield


def has_survivor(lock: Path) -> bool:
    """Removes the notes whose processes have all ended."""
    try:
        names = os.listdir(lock.parent)
    except FileNotFoundError:
        return False
    for name in names:
        lock_name, _, mark = name.rpartition(_NOTE_INFIX)
        if lock_name != lock.name:
            continue
        if any(_mark_of(pid) == mark for pid in os.listdir("/proc") if pid.isdigit()):
            return True
        with contextlib.suppress(OSError):  # It may be another user's.
            lock.with_name(name).unlink()
    return False


def _mark_of(pid: str) -> str | None:
    """Returns None for a process that has no mark, or has ended in all its threads."""
    try:
        status = Path("/proc", pid, "status").read_bytes()
        found = re.search(_MARK_IN_LIMITS, Path("/proc", pid, "limits").read_bytes())
    except OSError:
        return None
    ended = b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status
    return found[1].decode() if found and not ended else None
