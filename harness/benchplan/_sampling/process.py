"""Runs a launch under a guardian, and streams what it prints."""

from __future__ import annotations

import contextlib
import marshal
import os
import select
import signal
import time
from collections.abc import Callable, Sequence
from typing import BinaryIO, ClassVar, NamedTuple, cast

from msgspec.structs import astuple, replace

from benchplan._model.observation import Ending, How
from benchplan._sampling.command import Command
from benchplan._sampling.guardian import Spawn, adopt_orphans, children, describe, guard
from benchplan._sampling.log import Transcript

# How soon a stopped guardian is noticed. Until then nobody keeps the deadline.
_POLL_SECONDS = 0.25
_END_OR_STOP = os.WEXITED | os.WSTOPPED | os.WNOWAIT

MAX_READ_OUTPUT_BYTES = 8 * 2**30


class Exit(NamedTuple):
    """`code` is negative for a signal. `peak_bytes` is never under what the workload inherited."""

    how: How
    code: int
    seconds: float
    peak_bytes: int = 0
    inherited_bytes: int = 0


class Guardian:
    """The runner's ends of the pipes to one. It has whatever the runner had open as it began."""

    _alive: ClassVar[list[Guardian]] = []

    def __init__(self) -> None:
        self.output, output_end = os.pipe()
        lifeline_end, self._lifeline = os.pipe()
        self.status, status_end = os.pipe()
        os.set_blocking(self.output, False)
        self._alive.append(self)
        adopt_orphans(True)  # In case the guardian is killed.
        self.pid = os.fork()
        if self.pid == 0:
            try:
                # A lifeline that another guardian held open could not be cut.
                for guardian in self._alive:
                    guardian._close_pipes()
                guard(output_end, lifeline_end, status_end)
            finally:
                os._exit(0)
        for descriptor in (output_end, lifeline_end, status_end):
            os.close(descriptor)

    def start(self, spawn: Spawn) -> None:
        order = astuple(replace(spawn, cwd=os.path.abspath(spawn.cwd)))
        # If it was killed, the end of `status` says so.
        with contextlib.suppress(BrokenPipeError), open(self._lifeline, "wb", closefd=False) as to:
            marshal.dump(order, to)

    def close(self) -> None:
        """Ends its workload, if it has one, and returns once none of their processes is left."""
        self._close_pipes()
        self._alive.remove(self)
        _reap(self.pid, spared=[other.pid for other in self._alive])
        adopt_orphans(bool(self._alive))

    def _close_pipes(self) -> None:
        for descriptor in (self._lifeline, self.output, self.status):
            os.close(descriptor)


class Guarded:
    """A workload that has been started. Several may be alive at once.

    Given `idle`, it takes its guardian from there and puts it back, as a fork of the runner costs
    more than a short workload.

    Attributes:
        ended: Every process that it started has ended, or its guardian has.
    """

    def __init__(
        self, spawn: Spawn, on_output: Callable[[bytes], None], idle: list[Guardian] | None = None
    ) -> None:
        self._on_output, self._idle = on_output, idle
        self._exit = Exit("abandoned", 0, 0.0)
        self.ended = False
        self.guardian = idle.pop() if idle else Guardian()
        self.guardian.start(spawn)

    def close(self) -> Exit:
        """Ends the workload if it has not ended, and returns once none of its processes is left."""
        if self._idle is not None and self._exit.how == "exited":
            self._idle.append(self.guardian)
        else:
            self.guardian.close()
        return self._exit

    def _attend(self, ready: list[int]) -> None:
        if self.ended:
            return
        if self.guardian.status in ready:
            if said := os.read(self.guardian.status, 256):
                how, code, seconds, *memory = said.decode().split()
                self._exit = Exit(cast(How, how), int(code), float(seconds), *map(int, memory))
            self.ended = True
        # One read empties a pipe of the largest size, and cannot be kept going by a survivor.
        with contextlib.suppress(BlockingIOError):
            if self.ended or self.guardian.output in ready:
                self._on_output(os.read(self.guardian.output, 2**20 if self.ended else 2**16))
        change = os.waitid(os.P_PID, self.guardian.pid, _END_OR_STOP | os.WNOHANG)
        if change and change.si_code == os.CLD_STOPPED:
            os.kill(self.guardian.pid, signal.SIGKILL)


def attend(
    workloads: Sequence[Guarded], others: Sequence[int] = (), seconds: float | None = None
) -> None:
    """Waits until one of them, or of the descriptors `others`, has news, and passes on output."""
    own = [end for item in workloads for end in (item.guardian.output, item.guardian.status)]
    is_over = any(item.ended for item in workloads)
    ready = select.select([*own, *others], [], [], 0 if is_over else seconds or _POLL_SECONDS)[0]
    for workload in workloads:
        workload._attend(ready)


def _reap(guardian: int, spared: list[int]) -> None:
    """Waits for the guardian, and does its last job if a signal kept it from that."""
    change = os.waitid(os.P_PID, guardian, _END_OR_STOP)
    if change and change.si_code == os.CLD_EXITED:
        os.waitpid(guardian, 0)
        return
    started = describe(guardian).started
    os.kill(guardian, signal.SIGKILL)
    os.waitpid(guardian, 0)
    while orphans := [pid for pid in _adopted_since(started) if pid not in spared]:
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


class LiveLaunch:
    """Starts at once. `raw` gets all that it prints, for a format to read.

    Attributes:
        started: Seconds since 1970.
        memory: Once it is closed, `peak_memory_bytes` and `peak_memory_is_bound` of its `Launch`.
        refusal: Why we ended it ourselves; empty if we did not.
    """

    def __init__(
        self,
        command: Command,
        deadline: float,
        transcript: Transcript,
        raw: BinaryIO | None,
        idle: list[Guardian] | None,
    ) -> None:
        self._command, self._transcript, self._raw = command, transcript, raw
        self._outcome: tuple[Ending, float] | None = None
        self.started = time.time()
        self.refusal = ""
        self.redactor = transcript.redactor
        self.memory: tuple[int | None, bool] = None, False
        self.guarded = Guarded(command.spawn(deadline), self._keep, idle)

    @property
    def over(self) -> bool:
        return self.guarded.ended or bool(self.refusal) or self._outcome is not None

    def wait(self) -> None:
        while not self.over:
            attend([self.guarded])

    def close(self) -> tuple[Ending, float]:
        """Ends what is left of it. Returns how it ended, and after how many seconds."""
        if self._outcome is None:
            ended = self.guarded.close()
            if ended.peak_bytes:
                self.memory = ended.peak_bytes, ended.peak_bytes <= ended.inherited_bytes
            self._outcome = Ending(), ended.seconds  # In case the log cannot be written.
            self._transcript.flush()
            self._outcome = self._ending(ended), ended.seconds
        return self._outcome

    def _ending(self, ended: Exit) -> Ending:
        if self.refusal:
            return Ending()
        if ended.how == "unstarted":
            reason = os.strerror(ended.code)
            return Ending(ended.how, said=f"{self._command.argv[0]} could not be started: {reason}")
        if not ended.code:
            return Ending(ended.how)
        return Ending(ended.how, ended.code, self._transcript.tail(), self._transcript.exception())

    def _keep(self, data: bytes) -> None:
        self._transcript.write(data)
        if self._raw is not None:
            self._raw.write(data)
            if self._raw.tell() > MAX_READ_OUTPUT_BYTES:
                self.refusal = f"the workload printed over {MAX_READ_OUTPUT_BYTES:,} bytes"
