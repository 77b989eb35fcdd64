"""Runs one launch under a guardian, and streams what it prints."""

from __future__ import annotations

import contextlib
import os
import select
import signal
from collections.abc import Callable
from typing import NamedTuple, cast

from benchplan._model.observation import How
from benchplan._sampling.guardian import Spawn, adopt_orphans, children, describe, guard

# How soon a stopped guardian is noticed. Until then nobody keeps the deadline.
_POLL_SECONDS = 0.25
_END_OR_STOP = os.WEXITED | os.WSTOPPED | os.WNOWAIT


class Exit(NamedTuple):
    """`code` is negative for a signal."""

    how: How
    code: int
    seconds: float


def run(spawn: Spawn, on_output: Callable[[bytes], None]) -> Exit:
    """Returns, or raises, only after every process that the workload started has ended."""
    output, output_end = os.pipe()
    lifeline_end, lifeline = os.pipe()
    status, status_end = os.pipe()
    adopt_orphans(True)  # In case the guardian is killed.
    guardian = os.fork()
    if guardian == 0:
        try:
            for descriptor in (output, lifeline, status):
                os.close(descriptor)
            guard(spawn, output_end, lifeline_end, status_end)
        finally:
            os._exit(0)
    for descriptor in (output_end, lifeline_end, status_end):
        os.close(descriptor)
    try:
        said = _pump(guardian, output, status, on_output)
    finally:
        for descriptor in (lifeline, output, status):
            os.close(descriptor)
        _reap(guardian)
        adopt_orphans(False)
    if not said:
        return Exit("abandoned", 0, 0.0)
    how, code, seconds = said.split()
    return Exit(cast(How, how), int(code), float(seconds))


def _pump(guardian: int, output: int, status: int, on_output: Callable[[bytes], None]) -> str:
    said = b""
    while True:
        ready = select.select([output, status], [], [], _POLL_SECONDS)[0]
        if status in ready:
            if not (more := os.read(status, 256)):
                break
            said += more
        elif output in ready and (chunk := os.read(output, 2**16)):
            on_output(chunk)
        change = os.waitid(os.P_PID, guardian, _END_OR_STOP | os.WNOHANG)
        if change and change.si_code == os.CLD_STOPPED:
            os.kill(guardian, signal.SIGKILL)
    # One read empties a pipe of the largest size, and cannot be kept going by a survivor.
    os.set_blocking(output, False)
    with contextlib.suppress(BlockingIOError):
        on_output(os.read(output, 2**20))
    return said.decode()


def _reap(guardian: int) -> None:
    """Waits for the guardian, and does its last job if a signal kept it from that."""
    change = os.waitid(os.P_PID, guardian, _END_OR_STOP)
    if change and change.si_code == os.CLD_EXITED:
        os.waitpid(guardian, 0)
        return
    started = describe(guardian).started
    os.kill(guardian, signal.SIGKILL)
    os.waitpid(guardian, 0)
    while orphans := _adopted_since(started):
        for pid in orphans:
            with contextlib.suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
        for pid in orphans:
            os.waitpid(pid, 0)  # Its own children are now ours.


def _adopted_since(started: int) -> list[int]:
    """Leaves out our own children: nothing of a workload is in our session, or is that old."""
    session = os.getsid(0)
    return [
        child.pid for child in children() if child.session != session and child.started >= started
    ]
