"""Makes a machine busy, as a shared CI machine is: work comes and goes, and fills the caches."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import random
import time
from collections.abc import Iterator

# Each process is busy half of the time, so on average every core has one.
_PROCESSES_PER_CORE = 2
_SPELL_SECONDS = (0.02, 1.0)
_COPIED_BYTES = 16 * 2**20


@contextlib.contextmanager
def load() -> Iterator[None]:
    count = _PROCESSES_PER_CORE * len(os.sched_getaffinity(0))
    processes = [multiprocessing.Process(target=_work, args=[seed]) for seed in range(count)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.join()


def _work(seed: int) -> None:
    # The scheduler shares the cores out by session, and each workload has one of its own.
    os.setsid()
    chance, parent = random.Random(seed), os.getppid()
    source, target = bytearray(_COPIED_BYTES), bytearray(_COPIED_BYTES)
    while os.getppid() == parent:
        end = time.monotonic() + chance.uniform(*_SPELL_SECONDS)
        while time.monotonic() < end:
            target[:] = source
            sum(range(100_000))
        time.sleep(chance.uniform(*_SPELL_SECONDS))
