"""Keeps users' text as text, in a terminal and in markup."""

from __future__ import annotations

from collections.abc import Iterable

from benchplan._base.ci_commands import CommandBreaker

_ILLEGAL = [*range(0x09), 0x0B, 0x0C, *range(0x0E, 0x20), 0x7F, 0xFFFE, 0xFFFF]
_VISIBLE = {code: f"\\x{code:02x}" for code in _ILLEGAL}
_LINE_BREAKS = {ord(character): ascii(character)[1:-1] for character in "\n\r\x85\u2028\u2029"}


def printable(text: str) -> str:
    """Spells out control characters and lone surrogates; tabs and line breaks stay."""
    return text.translate(_VISIBLE).encode("utf-8", "backslashreplace").decode()


def printable_line(text: str) -> str:
    """Also spells out line breaks, so that a name cannot start a line of its own."""
    line = printable(text).translate(_LINE_BREAKS)
    return CommandBreaker().broken(line.encode()).decode()


def printable_lines(lines: Iterable[str]) -> str:
    return "\n".join(map(printable_line, lines))
