"""The processes of one side that time a series in step, as under torchrun. Most sides have one."""

from __future__ import annotations

from collections.abc import Iterable

from benchplan._sampling.bench.channel import Message, ProtocolError, Ran, Refusal, Time
from benchplan._sampling.guardian import Process
from benchplan.bench._channel import RANKS_VARIABLE

TWO_PROCESSES = (
    "two of its processes are timing at once; "
    "time from one, and let no forked child return from a timed function"
)
_IN_STEP = (
    "every rank must time the same series in the same order, "
    f"or set {RANKS_VARIABLE}=1 if only one does"
)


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
