"""Makes the calls that the runner orders: their arguments, their clock, and the checked ones."""

from __future__ import annotations

import itertools
import threading
from collections import abc, deque
from io import IOBase
from time import perf_counter
from typing import TYPE_CHECKING, Any, Callable, Iterable, Iterator

from benchplan.bench._channel import Mistake, own_rank
from benchplan.bench._clocks import Arguments, Stopwatch
from benchplan.bench._pacing import Batch, median

if TYPE_CHECKING:
    from benchplan.bench._outputs import Checker

# Arguments are made ahead for a group of calls: enough to hide the clock, and few enough to be
# still in the CPU's cache when they are used.
_GROUP_CALLS, _GROUP_BYTES = 64, 2**18
# The clock's own cost is taken off a group that is shorter than this.
_SHORT_GROUP_SECONDS = 2e-5
# Time enough to look a function up or to wrap it, and too little to build one.
_LOOKUP_SECONDS = 2e-6
_IMMUTABLE = (int, float, complex, str, bytes, type(None))
# Awaitables, futures, PyTorch's futures, threads, processes and pools' results, by their methods.
_HANDLES = (
    ("__await__",),
    ("done", "result"),
    ("done", "wait"),
    ("is_alive",),
    ("poll", "wait"),
    ("ready", "get"),
)
# A result is searched for those in so many items of each container, and so many in all.
_SEARCHED_ITEMS, _SEARCHED_IN_ALL = 100, 1000
# So many results may equal the first by chance, before the arguments count as equal.
_COMPARED_RESULTS = 3


class Calls:
    """The calls of one series. None is made unless it is ordered, so both sides stay in step.

    Args:
        setup: Returns the arguments of one call.
        teardown: Gets them after it.
        adapted: The function comes from another tool's suite. It is taken as that tool takes it:
            whatever it returns, and with each `setup` just before its call.
    """

    def __init__(
        self,
        function: Callable[..., object],
        sync: Callable[[], object] | None = None,
        setup: Callable[[], Arguments | None] | None = None,
        checker: Checker | None = None,
        teardown: Callable[..., object] | None = None,
        adapted: bool = False,
        name: str = "",
    ) -> None:
        self._stopwatch = Stopwatch(function, sync, not (setup or checker or teardown), name)
        self._setup, self._teardown, self._checker = setup, teardown, checker
        self._adapted = adapted
        self._group = 1
        self._made_ahead = False
        self._kind = "" if adapted else "none"
        self._called = self._returns_callable = self._returns_futures = False
        self._digests: list[object] = []
        self._threads_left: set[threading.Thread] = set()

    def run(self, untimed: int, timed: int, checked: int = 0) -> Batch:
        """`checked` is the number of the timed call whose result is judged, from 1; 0 for none."""
        if not self._called:
            return self._first_call()
        cuda = self._stopwatch.start_batch()
        threads, waited, started = set(threading.enumerate()), _waited(), perf_counter()
        lead, seconds = self._batch(untimed, timed, untimed + checked if checked else 0)
        wall = (perf_counter() - started) * timed / (untimed + timed)
        waited = max(_waited() - waited, 0)
        if not self._adapted:
            self._require_work(seconds / timed, set(threading.enumerate()) - threads)
        batch = Batch(seconds, wall, lead=lead, waited=waited, arguments=self._kind)
        if cuda is None:
            return batch
        # In a collective, one rank's hold would count as another's time.
        is_alone = own_rank()[1] == 1
        again = (lambda: self._batch(0, timed, 0)[1]) if is_alone else None
        return cuda.completed(batch, timed, again)

    def _first_call(self) -> Batch:
        self._called = True
        arguments = self._arguments()
        if self._setup and not self._adapted:
            arguments = self._study_setup(arguments)
        if self._checker and not self._setup:  # Its one input is as yet untouched.
            self._checker.expect(())
        seconds, result = self._stopwatch.first_call(arguments)
        if not self._adapted:
            self._returns_callable = callable(result)
            if any(True for _ in _handles_in(result)):  # One may be done only by chance.
                self._returns_futures, self._stopwatch.plain = True, False
            self._study_result(result)
        if self._teardown:
            self._teardown(*arguments)
        return Batch(seconds, seconds, arguments=self._kind)

    def _study_setup(self, first: Arguments) -> Arguments:
        """Returns another call's arguments, having seen what they share with the first."""
        second, self._kind = self._arguments(), "equal"
        self._made_ahead = _are_independent(first, second)
        if self._made_ahead:
            size = sum(getattr(argument, "nbytes", 0) for argument in second)
            self._group = max(min(_GROUP_CALLS, _GROUP_BYTES // (size or 1)), 1)
        return second

    def _study_result(self, result: object) -> None:
        """Arguments vary if their results do, as only then would a kept answer fail its check."""
        if self._returns_futures:
            _require_finished(result)
        if self._checker and self._kind == "equal" and len(self._digests) <= _COMPARED_RESULTS:
            self._digests.append(self._checker.digest(result))
            if self._digests[-1] != self._digests[0]:
                self._kind = "varied"

    def _arguments(self, checked: bool = False) -> Arguments:
        arguments = self._setup() if self._setup else None
        if not isinstance(arguments, (tuple, type(None))):
            given = type(arguments).__name__
            raise Mistake(f"`setup` must return a tuple of arguments, such as (x,), not {given}")
        if checked and self._checker:
            self._checker.expect(arguments or ())
        return arguments or ()

    def _batch(self, untimed: int, timed: int, checked: int) -> tuple[float, float]:
        """Returns the seconds of the untimed calls, and of the timed ones."""
        seconds, clock_costs, made = [0.0, 0.0], [], 0
        for calls, count in self._stretches(untimed, untimed + timed, checked):
            taken, result = self._stopwatch.time(calls)
            seconds[made >= untimed] += taken
            made += count
            self._study_result(result)
            if self._checker and made == checked:
                self._checker.record(result)
            del calls, result
            if self._setup and made > untimed and taken < _SHORT_GROUP_SECONDS:
                clock_costs.append(self._stopwatch.time([])[0])
        if clock_costs:
            seconds[1] = max(seconds[1] - median(clock_costs) * len(clock_costs), seconds[1] / 10)
        return seconds[0], seconds[1]

    def _stretches(
        self, untimed: int, total: int, checked: int
    ) -> Iterator[tuple[Iterable[Arguments], int]]:
        """Yields the arguments of calls that are clocked together, and how many those are.

        A checked call ends its stretch, as the next might overwrite its result.
        """
        # With other calls in between, the reference does not give away which one is checked.
        early = self._arguments(checked=True) if checked and self._made_ahead else ()
        size = self._group if self._setup or self._teardown else total
        for first in range(0, total, size):
            last = min(first + size, total)
            group = [
                early if early and number == checked else self._arguments(number == checked)
                for number in (range(first + 1, last + 1) if self._setup else ())
            ]
            cuts = sorted({first, last, *(n for n in (untimed, checked) if first < n < last)})
            for index, end in enumerate(cuts[1:]):
                start = cuts[index]
                count = end - start
                yield group[start - first : end - first] or itertools.repeat((), count), count
            if self._teardown:
                self._teardown(*(group[0] if group else ()))
            group.clear()

    def _require_work(self, seconds: float, new_threads: set[threading.Thread]) -> None:
        if self._returns_callable and seconds < _LOOKUP_SECONDS:
            raise Mistake(
                "it only returns a function, so nothing was measured; call that, as in "
                "`lambda: kernel(x)`, or return nothing if the look-up is what you time"
            )
        # The workers of a pool stay. A thread that ends after its call was part of that call.
        if not all(thread.is_alive() for thread in self._threads_left):
            raise Mistake("it returns while a thread that it started is at work; join that")
        self._threads_left |= new_threads


def _require_finished(result: object) -> None:
    for handle in _handles_in(result):
        if isinstance(handle, abc.Coroutine):
            handle.close()  # Else Python warns of it too.
        if not (hasattr(handle, "done") and handle.done()):
            raise Mistake(
                f"it returns a {type(handle).__name__}, whose work would be done outside the "
                "clock; finish it in the function, as with `list(...)`, `.result()` or "
                "`asyncio.run(...)`, or return nothing if it is finished"
            )


def _handles_in(result: object) -> Iterator[Any]:
    """Yields whatever stands for work that may be yet to do, at any depth of containers."""
    found: list[Any] = [result]
    for item in itertools.islice(found, _SEARCHED_IN_ALL):
        if isinstance(item, (tuple, list, dict, set, frozenset, deque)):
            found += itertools.islice(
                item.values() if isinstance(item, dict) else item, _SEARCHED_ITEMS
            )
        elif not isinstance(item, _IMMUTABLE) and _is_handle(item):
            yield item


def _is_handle(item: object) -> bool:
    if isinstance(item, (abc.Iterator, abc.AsyncIterator)):
        return not isinstance(item, IOBase)
    return any(all(hasattr(type(item), name) for name in names) for names in _HANDLES)


def _are_independent(first: Arguments, second: Arguments) -> bool:
    """Whether they can be made ahead. A set-up that resets something must lead its own call."""
    from benchplan.bench._arrays import share_memory

    old = {id(argument) for argument in first}
    return any(id(argument) not in old for argument in second) and not any(
        share_memory(one, other)
        for one in first
        for other in second
        if not isinstance(one, _IMMUTABLE)
    )


def _waited() -> float:
    """Returns how long this thread has been kept from a CPU, in all; 0 if Linux does not say."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as stream:
            return int(stream.read(100).split()[1]) / 1e9
    except OSError:
        return 0.0
