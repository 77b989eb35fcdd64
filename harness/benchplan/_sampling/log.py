"""A workload's output on its way to the terminal and the log: bounded, and without secrets."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable
from typing import BinaryIO

from benchplan._base.ci_commands import CommandBreaker
from benchplan._base.markup import printable_line
from benchplan._model.report import REDACTED

MAX_LOG_BYTES = 16 * 2**20
_TAIL_BYTES = 2**16
_SHOWN_LINES, _SHOWN_CHARACTERS = 30, 4000
# Shorter values, such as `1` or `true`, are settings rather than secrets and occur everywhere.
_MIN_SECRET_LENGTH = 6


class Redactor:
    def __init__(self, values: Iterable[str]) -> None:
        pieces = {piece for value in values for piece in (value, *value.splitlines())}
        self.secrets = sorted(
            (piece for piece in pieces if len(piece) >= _MIN_SECRET_LENGTH), key=len, reverse=True
        )
        self._encoded = [os.fsencode(secret) for secret in self.secrets]

    def text(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text

    def message(self, text: str) -> str:
        """Also hides the start of a secret, where a message quotes only so much of a line."""
        text = self.text(text)
        for secret in self.secrets:
            for size in range(len(secret) - 1, _MIN_SECRET_LENGTH - 1, -1):
                if secret[:size] in text:
                    text = re.sub(re.escape(secret[:size]) + "(?=['\";]|$)", REDACTED, text)
        return text

    def data(self, data: bytes) -> bytes:
        for secret in self._encoded:
            data = data.replace(secret, REDACTED.encode())
        return data

    def safe_length(self, data: bytes) -> int:
        """Returns how much of `data` can be redacted without knowing what follows it."""
        cut = len(data)
        for secret in self._encoded:
            starts = range(max(0, len(data) - len(secret) + 1), cut)
            cut = next((start for start in starts if secret.startswith(data[start:])), cut)
        if cut == len(data):
            return cut
        whole = re.finditer(b"|".join(map(re.escape, self._encoded)), data)
        return next((found.start() for found in whole if found.start() < cut < found.end()), cut)


class Transcript:
    """One source's output on its way into a log, without secrets, and the end of it."""

    def __init__(self, redactor: Redactor, sink: Callable[[bytes], None]) -> None:
        self._redactor, self._sink = redactor, sink
        self._held = self._tail = b""

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = self._redactor.safe_length(data)
        self._held = data[cut:]
        self._add(data[:cut])

    def flush(self) -> None:
        held, self._held = self._held, b""
        self._add(held)

    def tail(self) -> str:
        return _last_lines(self._tail)

    def exception(self) -> str:
        """A long message can push the exception's own line out of `tail`."""
        from benchplan._sampling.exception_line import exception_line

        return exception_line(self._tail.decode(errors="replace"))

    def _add(self, data: bytes) -> None:
        if data := self._redactor.data(data):
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
            self._sink(data)


class Log:
    """Writes until MAX_LOG_BYTES, and after that only the end of the output.

    With `marked`, a workload's output goes only to `file`, under the name of its launch.
    """

    def __init__(
        self,
        redactor: Redactor,
        terminal: BinaryIO | None = None,
        file: BinaryIO | None = None,
        marked: bool = False,
    ) -> None:
        self._redactor, self._marked = redactor, marked
        self._terminal, self._file = terminal, file
        self._breaker = CommandBreaker()
        self._speaker = ""
        self._tail = b""
        self._size = 0

    def transcript(self, name: str) -> Transcript:
        def sink(data: bytes) -> None:
            if self._marked and self._speaker != name:
                self._add_line(f"--- {name} ---")
                self._speaker = name
            self._add(data)

        return Transcript(self._redactor, sink)

    def say(self, text: str) -> None:
        """Adds a line of ours."""
        line = f"benchplan: {printable_line(self._redactor.message(text))}"
        self._add_line(line)
        self._speaker = ""
        if self._marked:
            _write(self._terminal, f"{line}\n".encode())

    def tail(self) -> str:
        return _last_lines(self._tail)

    def finish(self) -> None:
        self.end_line()
        if self._size > MAX_LOG_BYTES:
            end = self._tail[-(self._size - MAX_LOG_BYTES) :]
            dropped = self._size - MAX_LOG_BYTES - len(end)
            self._emit(f"\nbenchplan: {dropped:,} bytes of output left out\n".encode() + end)

    def end_line(self) -> None:
        if self._tail and not self._tail.endswith(b"\n"):
            self._add(b"\n")

    def _add_line(self, line: str) -> None:
        self.end_line()
        self._add(f"{line}\n".encode())

    def _add(self, data: bytes) -> None:
        self._emit(data[: max(0, MAX_LOG_BYTES - self._size)])
        self._size += len(data)
        self._tail = (self._tail + data)[-_TAIL_BYTES:]

    def _emit(self, data: bytes) -> None:
        if not self._marked:
            _write(self._terminal, self._breaker.broken(data))
        _write(self._file, data)


def _write(stream: BinaryIO | None, data: bytes) -> None:
    if stream and data:
        stream.write(data)
        stream.flush()


def _last_lines(data: bytes) -> str:
    text = data.decode(errors="replace")[-_SHOWN_CHARACTERS:]
    return "\n".join(text.splitlines()[-_SHOWN_LINES:])
