"""Lets two live programs take turns, one benchmark each.

The library flushes its output file after each benchmark. Here that file is a named pipe, set up so
that the kernel stops whoever writes to it. So a side stops exactly between two benchmarks.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import signal
import time
from pathlib import Path
from typing import NamedTuple

from benchplan._sampling.command import Command
from benchplan._sampling.guardian import descendants, describe
from benchplan._sampling.process import LiveLaunch, attend
from benchplan._sampling.suites.flags import flag, with_flags

_OWN_FILE = "google_benchmark.json"
_RUN_NAME = re.compile(rb'^ *"run_name": (".*"),$', re.MULTILINE)
# A start, or a stop that the kernel has ordered, is looked for again after each of these.
_LOOK_AGAIN_SECONDS = [0.0001 * 2**step for step in range(10)]
# Of a turn's CPU time, other threads may have had this share and still count as idle.
_IDLE_SHARE = 0.02


class _Usage(NamedTuple):
    """Of one process. `waits` counts the times that its first thread gave up the CPU."""

    nanoseconds: int = 0
    first_thread_nanoseconds: int = 0
    waits: int = 0


class Relay:
    """One side. What it writes to the pipe is passed on to the file that its command names.

    Attributes:
        never_waited: For each benchmark that had a turn, whether one thread did all its work, and
            left the CPU only when other programs were given it.
    """

    def __init__(self, command: Command, stack: contextlib.ExitStack) -> None:
        pipe = command.private / _OWN_FILE
        self._file = command.cwd / (flag(command, "out") or command.results / _OWN_FILE)
        self.command = with_flags(command, {"out": str(pipe)})
        self.never_waited: dict[str, bool] = {}
        self._pids: list[int] = []
        self._written = bytearray()
        os.mkfifo(pipe, 0o600)
        self._reading = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        stack.callback(os.close, self._reading)
        # Without a writer of our own, the pipe would read as ended between two programs.
        writing = os.open(pipe, os.O_WRONLY)
        stack.callback(os.close, writing)
        # A full pipe holds the program back until we know whom the kernel is to stop.
        self._filling = os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
        fcntl.fcntl(self._reading, fcntl.F_SETSIG, signal.SIGSTOP)
        fcntl.fcntl(self._reading, fcntl.F_SETFL, os.O_NONBLOCK | os.O_ASYNC)
        stack.callback(fcntl.fcntl, self._reading, fcntl.F_SETFL, 0)

    def begin(self, live: LiveLaunch) -> None:
        """Lets it run until it has written its heading."""
        self.live = live
        while not (found := descendants(live.guarded.guardian.pid)) and not live.over:
            attend([live.guarded], seconds=_LOOK_AGAIN_SECONDS[0])
        self._group = found[0].pid if found else 0  # Its first process is, or will be, the leader.
        with contextlib.suppress(ProcessLookupError):
            fcntl.fcntl(self._reading, fcntl.F_SETOWN, -self._group)
        os.read(self._reading, self._filling)
        while not self._await_stop() and not live.over:  # It was stopped at the full pipe.
            self.resume()

    def resume(self) -> None:
        assert self._group, "killpg would take 0 for our own group"
        self._before = {pid: _usage(pid) for pid in self._pids}
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._group, signal.SIGCONT)

    def finish_turn(self) -> None:
        written = self._await_stop()
        calm = _never_waited(self._before, {pid: _usage(pid) for pid in self._pids})
        for quoted in _RUN_NAME.findall(written):
            with contextlib.suppress(ValueError):
                name = json.loads(quoted)
                self.never_waited[name] = calm and self.never_waited.get(name, True)

    def _await_stop(self) -> bytes:
        """Returns what it wrote until it stopped or ended."""
        written, delays = b"", iter(())
        while True:
            over = self.live.over  # First, as it may write and end between these two looks.
            stopped = not over and self._is_stopped(is_known=b'"run_name"' in written)
            if more := self._read():
                written, delays = written + more, iter(_LOOK_AGAIN_SECONDS)
            if over or stopped:
                break
            if more:
                continue
            attend([self.live.guarded], [self._reading], next(delays, None))
        self._written += written
        if over and self._written:
            with contextlib.suppress(FileNotFoundError):  # The reader says that it is missing.
                self._file.write_bytes(self._written)
        return written

    def _read(self) -> bytes:
        chunks = []
        with contextlib.suppress(BlockingIOError):
            while chunk := os.read(self._reading, 2**16):
                chunks.append(chunk)
        return b"".join(chunks)

    def _is_stopped(self, is_known: bool) -> bool:
        """A program that has left the workload's process group is not stopped, and runs on.

        The processes are looked for only at a heading, which each new program writes.
        """
        if not describe(self._group).stopped:
            return False
        found = (
            map(describe, self._pids) if is_known else descendants(self.live.guarded.guardian.pid)
        )
        alive = [process for process in found if not process.ended]
        self._pids = [process.pid for process in alive]
        return all(process.stopped for process in alive)


def _usage(pid: int) -> _Usage | None:
    try:
        # A process reads as stopped a moment before it leaves the CPU, which counts as a wait.
        for delay in _LOOK_AGAIN_SECONDS[:-2]:
            if Path(f"/proc/{pid}/wchan").read_bytes() != b"0":
                break
            time.sleep(delay)
        status = Path(f"/proc/{pid}/status").read_bytes().partition(b"\nvoluntary_ctxt_switches:")
        return _Usage(
            time.clock_gettime_ns(~pid << 3 | 2),  # What clock_getcpuclockid gives.
            int(Path(f"/proc/{pid}/schedstat").read_bytes().split()[0]),
            int(status[2].split()[0]),
        )
    except (OSError, IndexError):
        return None


def _never_waited(before: dict[int, _Usage | None], after: dict[int, _Usage | None]) -> bool:
    used = []
    for pid, new in after.items():
        if not new or not (old := before.get(pid)):
            return False
        used.append(_Usage(*(now - then for now, then in zip(new, old, strict=True))))
    busiest = max(used, default=_Usage())
    others = sum(usage.nanoseconds for usage in used) - busiest.first_thread_nanoseconds
    # The stop that ends a turn is one wait.
    return busiest.waits <= 1 and others < _IDLE_SHARE * busiest.nanoseconds
