"""Streams the lines of a log of any size."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial

from benchplan._base.errors import InputError
from benchplan._base.text import open_output, open_text
from benchplan._formats.format import Source

MAX_LINE = 2**20
_NO_BREAK_SPACE = re.compile("[\u00a0\u2007\u202f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def numbered_lines(source: Source, telltales: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Skips lines over MAX_LINE characters, but refuses one with a telltale of a result in it."""
    opener = open_output if source.is_output else open_text
    with opener(source.path) as stream:
        pieces = iter(partial(stream.readline, MAX_LINE), "")
        for number, line in enumerate(pieces, 1):
            if len(line) < MAX_LINE or line.endswith("\n"):
                yield number, _plain(line)
            elif _rest_of_line_holds(line, pieces, telltales):
                message = f"a result in a line of over {MAX_LINE:,} characters; print it on its own"
                raise InputError.at(source.path, number, message)


def _plain(line: str) -> str:
    """Undoes what a terminal, or a copy from a CI service's page, adds."""
    if "\x1b" in line:
        line = _COLOUR.sub("", line)
    return line if line.isascii() else _NO_BREAK_SPACE.sub(" ", line)


def _rest_of_line_holds(piece: str, pieces: Iterator[str], telltales: Sequence[str]) -> bool:
    while piece and not piece.endswith("\n"):
        following = next(pieces, "")
        both = piece + following
        if any(telltale in both for telltale in telltales):
            return True
        piece = following
    return False
