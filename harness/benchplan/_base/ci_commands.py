"""Keeps a workload's output from giving commands to GitHub Actions.

Its runner obeys a line that starts with `::` after any blanks, and `##[` anywhere in a line.
"""

from __future__ import annotations

import re

# Any byte outside ASCII may belong to a blank.
_BLANKS = rb"[ \t\v\f\x1c-\x1f\x80-\xff]*"
_BEFORE_THE_BREAK = re.compile(rb"(?:\A|[\r\n])" + _BLANKS + rb":(?=:)|##(?=\[)")
_LINE_OPENING = re.compile(_BLANKS + rb"(:?)")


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
