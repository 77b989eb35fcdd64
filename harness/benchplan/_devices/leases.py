"""Gives a test the use of devices, across sandboxes, workspaces and users, in order of arrival.

A lease is both a file lock and a flag, since a file can be deleted and some file systems have no
flags. The workload inherits both, so they outlast a runner that is killed.

A flag is a read lock on one byte of a folder. That works on a read-only mount too, and the kernel
lowers it when its last holder ends.

A process may close the descriptors that hold a lease, so each also inherits a mark. A note beside
the lock names that mark until the lease is given back.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import resource
import struct
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock

FOLDER_VARIABLE = "BENCHPLAN_LEASES"
# The one folder that Bazel's sandbox shares with the machine, writable, without a flag.
_COMMON = Path("/dev/shm")
_RETRY_SECONDS = 0.05
# The numbers of a key's flags. The higher ones are the tickets of those who wait for it.
_SOLE, _SHARED, _FIRST_TICKET = 0, 1, 2

# The flags of one name are numbered from 0 to below this.
NUMBERS = 2**36
_NAME_HASHES = 2**26
_FLOCK = struct.Struct("hhqqi")

# The mark is a value of this limit, which Linux no longer enforces. Unlike a variable, it survives
# `env -i`, and every user can read it.
_RLIMIT_LOCKS = 10
_MARK_IN_LIMITS = rb"(?m)^Max file locks +(\d+)"
_NOTE_INFIX = ".marked-"


class LeaseTimeout(InputError):
    """Others held the keys for as long as the test could wait."""


def lease_folder() -> Path:
    """Creates it if need be. Raises InputError if it cannot."""
    folder = Path(os.environ.get(FOLDER_VARIABLE) or _COMMON / "benchplan-leases").absolute()
    try:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        os.listdir(folder)
    except OSError as error:
        remedy = f"create it, or name another in {FOLDER_VARIABLE}"
        raise InputError(f"{folder} cannot hold leases ({error.strerror}); {remedy}") from None
    return folder


@contextlib.contextmanager
def lease(
    keys: Sequence[str],
    count: int,
    patience: float,
    on_wait: Callable[[], None],
    shared: bool = False,
) -> Iterator[list[str]]:
    """Holds `count` of `keys` for the block, waiting up to `patience` seconds for them.

    Leases that are `shared` keep out all others, but not each other.
    """
    with contextlib.closing(_Holder(shared)) as holder:
        deadline = time.monotonic() + patience
        while not (held := holder.try_take(keys, count)):
            if time.monotonic() >= deadline:
                raise LeaseTimeout(
                    f"other tests held {', '.join(keys)} for {patience:.0f} s; start no more "
                    "tests than can run (--local_test_jobs), or raise --test_timeout"
                )
            if holder.join_queue(keys):
                on_wait()
            time.sleep(_RETRY_SECONDS)
        holder.leave_queue(keys)
        with contextlib.nullcontext() if shared else holder.handed_down(held):
            yield held


@contextlib.contextmanager
def first_free(keys: Sequence[str]) -> Iterator[str | None]:
    """Holds one of `keys` for the block, if that needs no waiting."""
    with contextlib.closing(_Holder(shared=False)) as holder:
        yield next(iter(holder.try_take(keys, 1)), None)


class _Holder:
    def __init__(self, shared: bool) -> None:
        self._folder = lease_folder()
        self._flags = Flags(self._folder, _COMMON)
        self._files: dict[str, int] = {}
        self._number = _SHARED if shared else _SOLE
        self._ticket: int | None = None

    def close(self) -> None:
        self._flags.close()
        for descriptor in self._files.values():
            os.close(descriptor)

    def try_take(self, keys: Sequence[str], count: int) -> list[str]:
        """Takes all or none, so that two tests that each need several cannot block each other."""
        held = []
        for key in keys:
            if self._try_one(key):
                held.append(key)
            if len(held) == count:
                return held
        for key in held:
            self._give_back(key)
        return []

    def join_queue(self, keys: Sequence[str]) -> bool:
        """Returns False if it is there already."""
        if self._ticket is not None:
            return False
        self._ticket = _FIRST_TICKET + time.time_ns() // 10**6 % (NUMBERS - _FIRST_TICKET)
        for key in keys:
            self._flags.set(key, self._ticket)
        return True

    def leave_queue(self, keys: Sequence[str]) -> None:
        if self._ticket is not None:
            for key in keys:
                self._flags.clear(key, self._ticket)

    def handed_down(self, held: list[str]) -> contextlib.AbstractContextManager[None]:
        for descriptor in [*self._flags.descriptors, *self._files.values()]:
            os.set_inheritable(descriptor, True)
        return marked(map(self._path, held))

    def _try_one(self, key: str) -> bool:
        if self._flags.others_have(key, range(_FIRST_TICKET, self._ticket or NUMBERS)):
            return False
        if not self._try_file(key):
            return False
        # Raised before looking, so that of two who try at once at least one sees the other.
        self._flags.set(key, self._number)
        sole = self._number == _SOLE
        rivals = range(_SOLE, _FIRST_TICKET if sole else _SHARED)
        if self._flags.others_have(key, rivals) or (sole and _has_survivor(self._path(key))):
            self._give_back(key)
            return False
        return True

    def _try_file(self, key: str) -> bool:
        try:
            self._files[key] = open_lock(self._path(key))
        except OSError:
            if self._flags.work:  # The folder is read-only, as in a sandbox, or has been deleted.
                return True
            raise
        kind = fcntl.LOCK_EX if self._number == _SOLE else fcntl.LOCK_SH
        try:
            fcntl.flock(self._files[key], kind | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._files.pop(key))
            return False
        return True

    def _give_back(self, key: str) -> None:
        self._flags.clear(key, self._number)
        if key in self._files:
            os.close(self._files.pop(key))

    def _path(self, key: str) -> Path:
        return self._folder / key.replace("/", "_")


class Flags:
    """One holder's flags. They are raised on `folder`, and on `common` in case that is replaced."""

    def __init__(self, folder: Path, common: Path) -> None:
        self._folder = folder
        self.descriptors = [os.open(folder, os.O_RDONLY)]
        with contextlib.suppress(OSError):
            self.descriptors.append(os.open(common, os.O_RDONLY))

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    @property
    def work(self) -> bool:
        return bool(self._ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, "", range(1)))

    def set(self, name: str, number: int) -> None:
        self._ask(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, name, range(number, number + 1))

    def clear(self, name: str, number: int) -> None:
        self._ask(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, name, range(number, number + 1))

    def others_have(self, name: str, numbers: range) -> bool:
        answers = self._ask(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, name, numbers) if numbers else []
        return any(kind != fcntl.F_UNLCK for kind in answers)

    def _ask(self, command: int, kind: int, name: str, numbers: range) -> list[int]:
        answers = []
        # Containers may mount one folder at different paths, so its own flags do not name it.
        scopes = (name, f"{self._folder}/{name}")
        for descriptor, scope in zip(self.descriptors, scopes, strict=False):
            start = zlib.crc32(os.fsencode(scope)) % _NAME_HASHES * NUMBERS + numbers.start
            request = _FLOCK.pack(kind, os.SEEK_SET, start, len(numbers), 0)
            with contextlib.suppress(OSError):  # Where there are no such locks, files must do.
                answers.append(_FLOCK.unpack(fcntl.fcntl(descriptor, command, request))[0])
        return answers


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


def _has_survivor(lock: Path) -> bool:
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
