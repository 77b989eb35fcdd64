"""Drives one live workload through the protocol."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from benchplan._model.series import Series
from benchplan._sampling.bench.channel import (
    Channel,
    Checked,
    Failed,
    Message,
    ProtocolError,
    Ran,
    Time,
    Value,
)
from benchplan._sampling.bench.notes import Notes
from benchplan._sampling.guardian import Process, descendants
from benchplan._sampling.live import LiveLaunch
from benchplan._sampling.process import attend
from benchplan.bench._pacing import Batch, median

_TWO_PROCESSES = (
    "two of its processes are timing at once; "
    "time from one, and let no forked child return from a timed function"
)


class SeriesLost(Exception):
    """The workload can no longer time the series that it asked for. Its notes say why."""


class CutShort(Exception):
    """A launch timed out, or was stopped from outside, so the other has no time left either."""


class Conversation:
    """One side of a launch.

    Attributes:
        asked: The series that it waits to have timed; None while it does anything else.
        first_call: The seconds of its first call, once that has been made.
    """

    def __init__(self, live: LiveLaunch, pipes: Path, has_company: bool) -> None:
        self.live, self.notes = live, Notes()
        self.channel = Channel(pipes)
        self.asked: Series | None = None
        self._work: dict[str, float] = {}
        self.first_call: float | None = None
        self.finished = False
        self._has_company = has_company
        self._asker = 0
        self.processes: list[Process] = []

    def take_messages(self) -> None:
        """Reads on, without waiting, until it asks for a series or has ended."""
        with self._refusing():
            while not self.finished and self.asked is None and (message := self._next()):
                if isinstance(message, Time):
                    self._note_request(message)
                elif self._asker not in (0, message.pid):
                    raise ProtocolError(_TWO_PROCESSES)
                else:
                    raise ProtocolError("it answers an order that nobody gave")

    def run(self, untimed: int, timed: int) -> Batch:
        """Raises SeriesLost if the function fails or the workload ends."""
        with self._refusing():
            self.channel.order(f"run {untimed} {timed}")
            while not (message := self._next()) and not self.finished:
                attend([self.live.guarded], [self.channel.descriptor])
            if isinstance(message, Ran) and message.pid == self._asker:
                return Batch(message.seconds, max(message.seconds, message.wall))
            self._note_loss(message)
        self.asked = None
        raise SeriesLost

    def record(self, values: list[float], in_turns: bool) -> None:
        """Notes the samples of the series that it asked for, and releases it."""
        assert self.asked is not None and self.first_call is not None
        with self._refusing():
            series = replace(self.asked, values=values, in_turns=in_turns)
            self.notes.add_times(series, self.first_call, self._work)
            self.release(median(values))

    def release(self, seconds: float) -> None:
        """Lets it go on with its program, once it is continued."""
        self.asked = None
        with self._refusing():
            self.channel.order(f"done {seconds!r}")

    def find_processes(self) -> None:
        """Call it whenever the workload may have started others."""
        if self._has_company and not self.finished:
            self.processes = descendants(self.live.guarded.guardian)

    def pause(self) -> None:
        """Waiting is not enough: idle OpenMP threads spin, and would slow the other side."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for group in () if self.finished else {process.group for process in self.processes}:
            with contextlib.suppress(OSError):
                os.killpg(group, number)

    def _next(self) -> Message | None:
        """Returns the next message that is not a value or a check, if one has come."""
        over = self.live.over  # First, as it may write and end between these two looks.
        while isinstance(message := self.channel.receive(), Value | Checked):
            if isinstance(message, Value):
                self.notes.add_value(message)
            else:
                self.notes.add_check(message)
        if message is None and over:
            self._finish()
            if self.live.close()[0].clean:
                self.channel.require_whole()
        return message

    def _note_request(self, request: Time) -> None:
        self.asked, self._work = self.notes.name(request), request.work
        self.first_call, self._asker = None, request.pid
        self.find_processes()
        self.pause()

    def _note_loss(self, message: Message | None) -> None:
        assert self.asked is not None
        if message is None:
            if self.live.close()[0].clean:  # A crash speaks for itself.
                self.notes.add_problem(self.asked, "the workload ended while this was being timed")
        elif message.pid != self._asker:
            raise ProtocolError(_TWO_PROCESSES)
        elif isinstance(message, Failed):
            self.notes.add_problem(self.asked, f"the timed function failed: {message.error}")
        else:
            raise ProtocolError(f"it asks to time something else from inside {self.asked.title}")

    def _finish(self) -> None:
        self.finished = True
        if self.live.close()[0].cut_short:
            raise CutShort

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except ProtocolError as error:
            self.live.refusal = f"the workload broke the bench protocol: {error}"
            self.asked = None
            self._finish()


def advance(conversations: Sequence[Conversation]) -> None:
    """Lets them run side by side, until each asks for a series or has ended."""
    for conversation in conversations:
        if conversation.asked is None:
            conversation.resume()
    while True:
        for conversation in conversations:
            conversation.take_messages()
        busy = [item for item in conversations if item.asked is None and not item.finished]
        if not busy:
            return
        attend([item.live.guarded for item in busy], [item.channel.descriptor for item in busy])
