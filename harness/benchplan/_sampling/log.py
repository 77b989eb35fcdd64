"""A workload's output on its way to the terminal and the log: bounded, and without secrets."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import quote, quote_plus, unquote

from msgspec import Struct
from msgspec.structs import asdict, replace

from benchplan._base.markup import CommandBreaker, printable_line
from benchplan._model.report import REDACTED

MAX_LOG_BYTES = 16 * 2**20
_TAIL_BYTES = 2**16
_SHOWN_LINES, _SHOWN_CHARACTERS = 30, 4000
# Shorter values, such as `1` or `true`, are settings rather than secrets and occur everywhere.
_MIN_SECRET_LENGTH = 6
_AT_A_CUT = r"""(?=$|['"`;,)\]}\n\N{HORIZONTAL ELLIPSIS}]|\.\.\.)"""
# What a client takes out of a URL or a header, and may then show alone.
_CREDENTIAL = r"(?i)://(?:[^/@:]*:)?([^/@]+)@|\b(?:bearer|basic|token) (\S+)"
# Fields that identify a series, and fields that code reads, which hold no workload's text.
_NAMES = ("name", "params", "unit", "status")
_OUR_WORDS = ("severity", "kind", "verdict", "against", "better")

_Value = TypeVar("_Value")

# torch.distributed puts this before each line of a traceback.
_RANK = r"(?m)^\[rank\d+\]: ?"
_COLOUR = r"\x1b\[[0-9;]*m"
# What Python reports of an exception that did not end it, up to the line of that exception.
_IGNORED = r"(?m)^Exception ignored.*\nTraceback.*\n(?: .*\n)*.*\n"
# The groups of each make up the line.
_REPORTS = (
    # Python: the last frame, its source, and the exception, whose text may start below it.
    r'^  File ".*", line \d+.*\n(?: .*\n){0,50}([A-Za-z_][\w.<>]*)(?::\s+(\S.*)|:? *$)',
    # pytest.
    r"^E {3}([A-Za-z_][\w.]*Error): (.*)",
    # C++, with GCC's library and with LLVM's.
    r"^terminate called after throwing an instance of '(.*)'(?:\n +what\(\): +(.*))?",
    r"^libc\+\+abi: terminating .*exception of type (.*)",
    # C's assert, and the CHECK of glog and Abseil.
    r"^(.{0,300}(?:: Assertion .{1,500} failed\.|\] Check failed: .*))$",
    # Rust.
    r"^thread '.{0,100}'.{0,20} (panicked at .*):\n(.*)",
)


class Redactor:
    """Hides secrets, as they are and as JSON, Python, a shell, a URL or HTML would spell them."""

    def __init__(self, values: Iterable[str]) -> None:
        pieces = {piece for value in values for piece in _pieces(value)}
        pieces = {piece for piece in pieces if len(piece) >= _MIN_SECRET_LENGTH}
        # Twice, as a message may quote text that was escaped already.
        for _ in range(2):
            pieces = {spelling for piece in pieces for spelling in _spellings(piece)}
        self.secrets = sorted(pieces, key=lambda secret: (-len(secret), secret))
        self._encoded = [os.fsencode(secret) for secret in self.secrets]

    def name(self, text: str) -> str:
        """Hides only whole secrets, since a name may well start as one does."""
        for secret in self.secrets:
            text = text.replace(secret, REDACTED)
        return text

    def text(self, text: str) -> str:
        """Also hides the start of a secret, where a workload or a message has cut it short."""
        text = self.name(text)
        for secret in (item for item in self.secrets if item[:_MIN_SECRET_LENGTH] in text):
            for size in range(len(secret) - 1, _MIN_SECRET_LENGTH - 1, -1):
                if secret[:size] in text:
                    text = re.sub(re.escape(secret[:size]) + _AT_A_CUT, REDACTED, text)
        return text

    def value(self, value: _Value, field: str = "") -> _Value:
        """Cleans all the text in a struct, a list or a mapping, at any depth."""
        cleaned: Any = value
        if not self.secrets or field in _OUR_WORDS:
            return value
        if isinstance(value, str):
            cleaned = self.name(value) if field in _NAMES else self.text(value)
        elif isinstance(value, list):
            cleaned = [self.value(item, field) for item in value]
        elif isinstance(value, dict):
            cleaned = {self.value(k, "name"): self.value(v, field) for k, v in value.items()}
        elif isinstance(value, Struct):
            fields = asdict(value).items()
            cleaned = replace(value, **{name: self.value(item, name) for name, item in fields})
        return cast(_Value, cleaned)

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


def _pieces(value: str) -> set[str]:
    credentials = [found[1] or found[2] for found in re.finditer(_CREDENTIAL, value)]
    return {value, *map(str.strip, value.splitlines()), *credentials, *map(unquote, credentials)}


def _spellings(text: str) -> set[str]:
    import html  # Its table of entities would cost every case that has no secret.

    in_json = [json.dumps(text, ensure_ascii=plain)[1:-1] for plain in (True, False)]
    in_python = [repr(text)[1:-1], repr(os.fsencode(text))[2:-1], repr(f'{text}"')[1:-2]]
    in_urls = [quote(os.fsencode(text)), quote_plus(os.fsencode(text))]
    return {text, *in_json, *in_python, *in_urls, text.replace("'", "'\"'\"'"), html.escape(text)}


class Transcript:
    """One source's output on its way into a log, without secrets, and the end of it."""

    def __init__(self, redactor: Redactor, sink: Callable[[bytes], None]) -> None:
        self.redactor, self._sink = redactor, sink
        self._held = self._tail = b""

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = self.redactor.safe_length(data)
        self._held = data[cut:]
        self._add(data[:cut])

    def flush(self) -> None:
        held, self._held = self._held, b""
        self._add(held)

    def tail(self) -> str:
        return _last_lines(self._tail)

    def exception(self) -> str:
        """A long message can push the exception's own line out of `tail`."""

        return exception_line(self._tail.decode(errors="replace"))

    def _add(self, data: bytes) -> None:
        if data := self.redactor.data(data):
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
        self.redactor, self._marked = redactor, marked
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

        return Transcript(self.redactor, sink)

    def say(self, text: str) -> None:
        """Adds a line of ours."""
        line = f"benchplan: {printable_line(self.redactor.text(text))}"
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


def exception_line(output: str) -> str:
    """Returns the last exception in the output, with the first line of its text; or nothing."""
    text = re.sub(
        _IGNORED, "", re.sub(_RANK, "", re.sub(_COLOUR, "", output)).replace("\r\n", "\n")
    )
    found = [match for report in _REPORTS for match in re.finditer(report, text, re.MULTILINE)]
    if not found:
        return ""
    last = max(found, key=lambda match: match.start())
    return ": ".join(filter(None, last.groups())).strip()
