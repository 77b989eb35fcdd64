"""Keeps users' text as text, in a terminal and in markup.

GitHub's runner obeys a line that starts with `::` after any blanks, and `##[` anywhere in a line.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

_ILLEGAL = [*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F, 0xFFFE, 0xFFFF]
_VISIBLE = {code: f"\\x{code:02x}" for code in _ILLEGAL}
_LINE_BREAKS = {ord(character): ascii(character)[1:-1] for character in "\n\r\x85\u2028\u2029"}

# Any byte outside ASCII may belong to a blank.
_BLANKS = rb"[ \t\v\f\x1c-\x1f\x80-\xff]*"
_BEFORE_THE_BREAK = re.compile(rb"(?:\A|[\r\n])" + _BLANKS + rb":(?=:)|##(?=\[)")
_LINE_OPENING = re.compile(_BLANKS + rb"(:?)")


def printable(text: str) -> str:
    """Spells out control characters and lone surrogates; tabs and line breaks stay."""
    return text.translate(_VISIBLE).encode("utf-8", "backslashreplace").decode()


def printable_line(text: str) -> str:
    """Also spells out line breaks, so that a name cannot start a line of its own."""
    line = printable(text).translate(_LINE_BREAKS)
    return CommandBreaker().broken(line.encode()).decode()


def printable_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable_line, lines))


def warn(line: object) -> None:
    """Prints one line to standard error, where all but a command's result goes."""
    print(printable_line(str(line)), file=sys.stderr, flush=True)


def say(step: str) -> None:
    """Tells what we are doing, among the lines of other programs."""
    warn(f"benchplan: {step}")


class CommandBreaker:
    """Puts a backslash inside each command of one stream, however it is cut into pieces."""

    def __init__(self) -> None:
        # Stands for the line so far: as little as still tells what the next bytes would complete.
        self._line = b""

    def broken(self, data: bytes) -> bytes:
        before, text = self._line, self._line + data
        last_line = text[max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 :]
        opening = _LINE_OPENING.fullmatch(last_line)
        self._line = opening[1] if opening else b"." + last_line[-2:]
        if b"::" not in text and b"##[" not in text:
            return data
        return _BEFORE_THE_BREAK.sub(rb"\g<0>\\", text)[len(before) :]
