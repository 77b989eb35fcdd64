"""Gives a test the use of devices, across sandboxes, workspaces and users, in order of arrival.

A lease is both a file lock and a flag, since a file can be deleted and some file systems have no
flags. The workload inherits both, so they outlast a runner that is killed.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock
from benchplan._devices.flags import NUMBERS, Flags
from benchplan._devices.marks import has_survivor, marked

FOLDER_VARIABLE = "BENCHPLAN_LEASES"
# The one folder that Bazel's sandbox shares with the machine, writable, without a flag.
_COMMON = Path("/dev/shm")
_RETRY_SECONDS = 0.05
# The numbers of a key's flags. The higher ones are the tickets of those who wait for it.
_SOLE, _SHARED, _FIRST_TICKET = 0, 1, 2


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
        if self._flags.others_have(key, rivals) or (sole and has_survivor(self._path(key))):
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
