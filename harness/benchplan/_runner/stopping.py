"""Turns a signal into an exception, so that the runner can still write its report."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator
from types import FrameType

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Stopped(BaseException):
    """Ctrl-C, a closed terminal, or the SIGTERM of Bazel's own time limit and interruption."""


class Stopper:
    """Serves all shards of one run."""

    def __init__(self) -> None:
        self._stopped = False

    @contextlib.contextmanager
    def stoppable(self) -> Iterator[None]:
        """Raises Stopped on a signal, and at once if there has been one."""
        if self._stopped:
            raise Stopped
        under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
        heeded = [number for number in _SIGNALS if number != signal.SIGHUP or not under_nohup]
        before = {number: signal.signal(number, self._stop) for number in heeded}
        try:
            yield
        finally:
            if not self._stopped:
                for number, handler in before.items():
                    signal.signal(number, handler)

    def _stop(self, _number: int, _frame: FrameType | None) -> None:
        self._stopped = True
        # A signal often comes twice, directly and through a wrapper. The report must outlast that.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise Stopped
