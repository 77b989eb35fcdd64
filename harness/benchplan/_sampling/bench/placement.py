"""Starts both sides' turns on the same CPUs, with each busy thread on one of its own.

A thread that is continued goes back to where it last ran. On a busy machine one process may so
keep two threads on one core all its life, and read three times slower than its twin.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

# A thread is busy if it ran for this share of the time of the busiest.
_BUSY_SHARE = 0.1
_CPU_FIELD = 36


class Thread(NamedTuple):
    nanoseconds: int
    last_cpu: int


def threads_of(pids: Iterable[int]) -> dict[int, Thread]:
    """Returns them by id. A kernel that keeps no such times gives none."""
    threads = {}
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            for task in Path(f"/proc/{pid}/task").iterdir():
                cpu = (task / "stat").read_bytes().rpartition(b")")[2].split()[_CPU_FIELD]
                ran = (task / "schedstat").read_bytes().split()[0]
                threads[int(task.name)] = Thread(int(ran), int(cpu))
    return threads


def busy_between(before: dict[int, Thread], after: dict[int, Thread]) -> dict[int, int]:
    """Returns the last CPU of each thread that did the work, oldest thread first."""
    ran = {
        tid: thread.nanoseconds - before.get(tid, Thread(0, 0)).nanoseconds
        for tid, thread in sorted(after.items())
    }
    least = _BUSY_SHARE * max(ran.values(), default=0)
    return {tid: after[tid].last_cpu for tid, time in ran.items() if time > least}


def cpus_to_share(in_use: Iterable[int], allowed: Iterable[int]) -> list[int]:
    """Those that the scheduler chose come first, as they are near the workload's memory."""
    return list(dict.fromkeys([*in_use, *sorted(allowed)]))


@contextlib.contextmanager
def waking_on(cpus: Sequence[int], threads: Iterable[int]) -> Iterator[None]:
    """Binds stopped threads only for the block, in which they are continued."""
    masks, free = {}, list(cpus)
    for tid in threads:
        with contextlib.suppress(OSError):
            allowed = os.sched_getaffinity(tid)
            if (cpu := next((cpu for cpu in free if cpu in allowed), None)) is not None:
                free.remove(cpu)
                os.sched_setaffinity(tid, {cpu})
                masks[tid] = allowed
    try:
        yield
    finally:
        for tid, allowed in masks.items():
            with contextlib.suppress(OSError):
                os.sched_setaffinity(tid, allowed)
