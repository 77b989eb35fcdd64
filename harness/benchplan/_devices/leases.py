"""Gives a test sole use of devices, across sandboxes, workspaces and users."""

from __future__ import annotations

import contextlib
import fcntl
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock, try_exclusive

# The one folder that Bazel's sandbox shares with the machine, writable, without a flag.
_DEFAULT_FOLDER = "/dev/shm/benchplan-leases"
_RETRY_SECONDS = 0.05


@contextlib.contextmanager
def lease(
    keys: list[str], count: int, patience: float, on_wait: Callable[[], None]
) -> Iterator[list[str]]:
    """Holds `count` of `keys` for the block, waiting up to `patience` seconds for them."""
    folder = Path(os.environ.get("BENCHPLAN_LEASES") or _DEFAULT_FOLDER)
    with contextlib.ExitStack() as stack:

        def lock(name: str) -> int:
            descriptor = open_lock(folder / name.replace("/", "_"))
            stack.callback(os.close, descriptor)
            return descriptor

        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        locks = {key: lock(key) for key in keys}
        # Devices are kept while waiting for more, so only one test at a time may collect several.
        turn = lock("collecting") if count > 1 else None
        deadline = time.monotonic() + patience
        held: list[str] = []
        waited = False
        while True:
            if turn is None or try_exclusive(turn):
                for key in keys:
                    if len(held) < count and key not in held and try_exclusive(locks[key]):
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
        yield [key for key in keys if key in held]
