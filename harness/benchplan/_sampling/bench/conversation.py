"""Drives one live workload through the protocol."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Iterable, Iterator
from pathlib import Path
from time import monotonic

from msgspec.structs import asdict, replace

from benchplan._model.series import Series
from benchplan._sampling.bench.channel import (
    Channel,
    Checked,
    Failed,
    Message,
    ProtocolError,
    Ran,
    Refusal,
    Refused,
    Time,
    Value,
)
from benchplan._sampling.bench.notes import Notes, Samples
from benchplan._sampling.guardian import Process, descendants
from benchplan._sampling.process import LiveLaunch, attend
from benchplan.bench._channel import RANKS_VARIABLE
from benchplan.bench._pacing import Batch, median

TWO_PROCESSES = (
    "two of its processes are timing at once; "
    "time from one, and let no forked child return from a timed function"
)
_IN_STEP = (
    "every rank must time the same series in the same order, "
    f"or set {RANKS_VARIABLE}=1 if only one does"
)

_LAST_WORDS_SECONDS = 1.0


class Ranks:
    """For one series.

    Attributes:
        request: That of the rank that asked first.
        awaited: Those that have yet to ask, or to answer the last order.
    """

    def __init__(self, request: Time, before: Ranks | None) -> None:
        self.request, self.awaited = request, set(range(request.ranks))
        self._pids: dict[int, int] = {}
        # Those of our processes that would have to answer, where we know them.
        self._watched: dict[int, int] = {}
        if before and before._pids.get(request.rank) == request.pid:
            self._watched = before._watched
        self.join(request)

    @property
    def are_several(self) -> bool:
        return self.request.ranks > 1

    @property
    def are_gathering(self) -> bool:
        return len(self._pids) < self.request.ranks

    def join(self, request: Time) -> None:
        first = self.request
        if request.rank not in self.awaited or request.ranks != first.ranks:
            raise ProtocolError(
                f"rank {request.rank} of {request.ranks} is not one that is awaited"
            )
        if (request.name, request.params) != (first.name, first.params):
            raise Refusal(
                f"rank {first.rank} times {first.title} while rank {request.rank} times "
                f"{request.title}; {_IN_STEP}"
            )
        self.awaited.remove(request.rank)
        self._pids[request.rank] = request.pid

    def watch(self, processes: Iterable[Process]) -> None:
        """A rank in a container of its own has another number there, and cannot be watched."""
        ours = {process.pid for process in processes}
        self._watched = {rank: pid for rank, pid in self._pids.items() if pid in ours}

    def await_answers(self) -> None:
        self.awaited = set(self._pids)

    def note_sender(self, message: Message) -> None:
        if message.rank not in self.awaited or message.pid != self._pids[message.rank]:
            raise ProtocolError(TWO_PROCESSES)
        self.awaited.remove(message.rank)

    def is_asker(self, message: Message) -> bool:
        return self._pids.get(message.rank) in (0, message.pid)

    def loss(self) -> str:
        """Says which have died, as the others would wait for them; empty if none has."""
        watched = self.awaited & self._watched.keys()
        ended = {rank for rank in watched if _has_ended(self._watched[rank])}
        return f"{_named(ended)} ended before {self.request.title} had been timed" if ended else ""

    def stalled(self) -> str:
        """Says who is being waited for."""
        who, title = _named(self.awaited), self.request.title
        if not self.are_gathering:
            return f"{who} had not returned from {title}"
        return f"{who} had not asked to time {title}; {_IN_STEP}"


def slowest(answers: list[Ran]) -> Ran:
    return max(answers, key=lambda answer: answer.seconds)


def _named(ranks: set[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {', '.join(map(str, sorted(ranks)))}"


def _has_ended(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb") as stream:
            return stream.read().rpartition(b")")[2].split()[0] in b"ZX"
    except OSError:
        return True


class SeriesLost(Exception):
    """The workload can no longer time the series that it asked for. Its notes say why."""


class CutShort(Exception):
    """A launch timed out, or was stopped from outside, so the other has no time left either."""


class Conversation:
    """One side of a launch.

    Attributes:
        asked: The series that it waits to have timed; None while it does anything else.
        first_call: The seconds of its first call, once that has been made.
        has_reference: The results of that series can be checked.
        is_self_timed: One call of it is a whole measurement by another tool.
    """

    def __init__(self, live: LiveLaunch, pipes: Path, has_company: bool) -> None:
        self.live, self.notes = live, Notes()
        self.channel = Channel(pipes)
        self.asked: Series | None = None
        self._work: dict[str, float] = {}
        self.first_call: float | None = None
        self.finished = self.has_reference = self.is_self_timed = False
        self._has_company = has_company
        self._ranks: Ranks | None = None
        self.processes: list[Process] = []
        self._strangers: set[int] = set()

    def advance(self) -> None:
        """Lets it run until it asks for a series or has ended."""
        if self.asked is None:
            self.resume()
        with self._refusing():
            while not self.finished and self.asked is None:
                if not (message := self._next()):
                    if not self.finished:
                        attend([self.live.guarded], [self.channel.descriptor])
                elif isinstance(message, Time):
                    self._note_request(message)
                elif self._ranks and not self._ranks.is_asker(message):
                    raise ProtocolError(TWO_PROCESSES)
                else:
                    raise ProtocolError("it answers an order that nobody gave")

    def run(self, untimed: int, timed: int, checked: int = 0) -> Batch:
        """Raises SeriesLost if the function fails or the workload ends."""
        check = f" {checked}" if checked and self.has_reference else ""
        ranks, answers = self._ranks, []
        assert ranks is not None
        with self._refusing():
            self.channel.order(f"run {untimed} {timed}{check}", ranks.request.ranks)
            ranks.await_answers()
            while ranks.awaited and isinstance(message := self._answer(ranks), Ran):
                answers.append(message)
            if len(answers) == ranks.request.ranks:
                fields = asdict(slowest(answers))
                batch = Batch(**{name: fields[name] for name in Batch._fields})
                wall = max(batch.seconds, batch.wall)
                return batch._replace(wall=wall, whole=batch.whole and not ranks.are_several)
            self._note_loss(message, ranks)
        self.asked = None
        raise SeriesLost

    def record(self, samples: Samples, in_turns: bool) -> None:
        """Notes the samples of the series that it asked for, and releases it."""
        assert self.asked is not None and self.first_call is not None
        with self._refusing():
            series = replace(self.asked, in_turns=in_turns)
            self.notes.add_times(series, samples, self.first_call, self._work)
            self.release(median(samples.values))

    def release(self, seconds: float) -> None:
        """Lets it go on with its program, once it is continued."""
        assert self._ranks is not None
        self.asked = None
        with self._refusing():
            self.channel.order(f"done {seconds!r}", self._ranks.request.ranks)

    def find_processes(self) -> None:
        """Call it whenever the workload may have started others."""
        if self._has_company and not self.finished:
            self.processes = descendants(self.live.guarded.guardian.pid, self._strangers)

    def pause(self) -> None:
        """Waiting is not enough: idle OpenMP threads spin, and would slow the other side."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for group in () if self.finished else {process.group for process in self.processes}:
            with contextlib.suppress(OSError):
                os.killpg(group, number)

    def _answer(self, ranks: Ranks) -> Message | None:
        """Waits for what one of them says to an order; None if the workload has ended."""
        while not (message := self._next()) and not self.finished:
            attend([self.live.guarded], [self.channel.descriptor])
        if message:
            ranks.note_sender(message)
        return message

    def _next(self) -> Message | None:
        """Returns the next message that is not a value or a check, if one has come."""
        # First, as it may write and end between these looks and the next.
        over, lost = self.live.over, self._ranks.loss() if self._ranks else ""
        while isinstance(message := self.channel.receive(), Value | Checked):
            if isinstance(message, Value):
                self.notes.add_value(message)
            else:
                self.notes.add_check(message)
        if isinstance(message, Refused):
            raise Refusal(message.reason)
        if message is None and lost and not over and not (over := self._has_timed_out()):
            raise Refusal(lost)
        if message is None and over:
            self._finish()
            if self.live.close()[0].clean:
                self.channel.require_whole()
        return message

    def _has_timed_out(self) -> bool:
        """The deadline ends ranks too. The wait also lets a launcher print why it lost one."""
        end = monotonic() + _LAST_WORDS_SECONDS
        while not self.live.over and monotonic() < end:
            attend([self.live.guarded])
        return self.live.over and self.live.close()[0].cut_short

    def _note_request(self, request: Time) -> None:
        if self._ranks and self._ranks.are_gathering:
            self._ranks.join(request)
        else:
            self._ranks = Ranks(request, self._ranks)
        if self._ranks.are_gathering:
            return
        if self._ranks.are_several:
            self._ranks.watch(descendants(self.live.guarded.guardian.pid))
        self.asked, self._work = self.notes.name(request), request.work
        self.first_call, self.has_reference = None, request.reference
        self.is_self_timed = request.self_timed
        self.find_processes()
        self.pause()

    def _note_loss(self, message: Message | None, ranks: Ranks) -> None:
        assert self.asked is not None
        if message is None:
            if self.live.close()[0].clean:  # A crash speaks for itself.
                self.notes.add_problem(self.asked, "the workload ended while this was being timed")
        elif not isinstance(message, Failed):
            raise ProtocolError(f"it asks to time something else from inside {self.asked.title}")
        elif ranks.are_several:  # The others may wait for it in a collective.
            others = f", and {ranks.stalled()}" if ranks.awaited else ""
            raise Refusal(f"rank {message.rank} failed with {message.error}{others}")
        else:
            self.notes.add_problem(self.asked, f"the timed function failed: {message.error}")

    def _finish(self) -> None:
        self.finished = True
        ending, ranks = self.live.close()[0], self._ranks
        if ranks and ranks.are_several and ranks.awaited and not self.live.refusal:
            if ending.how == "timeout":
                self.live.refusal = f"timed out, as {ranks.stalled()}"
            elif ending.how == "exited":
                code = f" with exit code {ending.code}" if ending.code else ""
                self.live.refusal = f"the workload ended{code} while {ranks.stalled()}"
        if ending.cut_short:
            raise CutShort

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Refusal as error:
            self.live.refusal = str(error)
            self.asked = None
            self._finish()
