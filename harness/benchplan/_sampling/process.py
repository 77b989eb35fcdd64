"""Runs one launch under a guardian, and streams what it prints."""

from __future__ import annotations

import contextlib
import os
import select
import signal
from collections.abc import Callable
from typing import NamedTuple

from benchplan._sampling.guardian import Launch, guard


class Exit(NamedTuple):
    """`how` is exited, timeout, abandoned or unstarted. `code` is negative for a signal."""

    how: str
    code: int
    seconds: float


def run(launch: Launch, on_output: Callable[[bytes], None]) -> Exit:
    """Returns, or raises, only after every process that the workload started has ended."""
    output, output_end = os.pipe()
    lifeline_end, lifeline = os.pipe()
    status, status_end = os.pipe()
    guardian = os.fork()
    if guardian == 0:
        try:
            for descriptor in (output, lifeline, status):
                os.close(descriptor)
            guard(launch, output_end, lifeline_end, status_end)
        finally:
            os._exit(0)
    for descriptor in (output_end, lifeline_end, status_end):
        os.close(descriptor)
    try:
        words = _pump(output, status, on_output).split()
    finally:
        for descriptor in (lifeline, output, status):
            os.close(descriptor)
        os.waitpid(guardian, 0)
    if len(words) == 4:
        return Exit(words[1], int(words[2]), float(words[3]))
    if words:  # Someone killed the guardian.
        with contextlib.suppress(OSError):
            os.killpg(int(words[0]), signal.SIGKILL)
    return Exit("abandoned", 0, 0.0)


def _pump(output: int, status: int, on_output: Callable[[bytes], None]) -> str:
    said = b""
    while True:
        ready = select.select([output, status], [], [])[0]
        if status in ready:
            if not (more := os.read(status, 256)):
                break
            said += more
        elif chunk := os.read(output, 2**16):
            on_output(chunk)
    # One read empties a pipe of the largest size, and cannot be kept going by a survivor.
    os.set_blocking(output, False)
    with contextlib.suppress(BlockingIOError):
        on_output(os.read(output, 2**20))
    return said.decode()
