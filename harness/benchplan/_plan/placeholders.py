"""`{name}` in a plan's text: which names are allowed, and filling those known at load time."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence

from benchplan._documents.diagnostics import nearest, quoted

AT_LOAD = ("batch_size", "workload", "suite", "platform", "python", "script")
AT_RUN = ("results", "device")
IN_WHEELS = ("arch", "version")

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
_PIECE = re.compile(rf"{_TOKEN.pattern}|[^{{}}]+")
_DUE_LATER = frozenset(AT_RUN + IN_WHEELS)
_LITERAL = "write {{ and }} for literal braces"


class Unfilled(Exception):
    """A placeholder, named by the argument, has no value in this case."""


def mistakes(text: str, allowed: Sequence[str]) -> list[str]:
    found = []
    for token in dict.fromkeys(match[0] for match in _TOKEN.finditer(text)):
        if len(token) == 1:
            found.append(f"has an unmatched {token} in {quoted(text)}; {_LITERAL}")
        elif token not in ("{{", "}}") and token[1:-1] not in allowed:
            near = nearest(token[1:-1], allowed)
            choice = " ".join(f"{{{name}}}" for name in near or allowed)
            advice = f"did you mean {choice}? Or" if near else f"use one of {choice}, or"
            found.append(f"has the unknown placeholder {quoted(token)}; {advice} {_LITERAL}")
    return found


def fill(text: str, values: Mapping[str, str], *, final: bool) -> str:
    """Fills in `values`. A placeholder that is due now, and empty or absent, raises `Unfilled`.

    Unless `final`, the result is a template again: other placeholders stay, and braces are doubled.
    """
    filled = []
    for piece, name in _pieces(text):
        if name is None or (name in _DUE_LATER and name not in values):
            filled.append(piece[0] if final and piece.startswith(("{", "}")) else piece)
        elif value := values.get(name):
            filled.append(value if final else value.replace("{", "{{").replace("}", "}}"))
        else:
            raise Unfilled(name)
    return "".join(filled)


def names_in(text: str) -> list[str]:
    return [name for _, name in _pieces(text) if name]


@functools.lru_cache(maxsize=4096)
def _pieces(text: str) -> list[tuple[str, str | None]]:
    """Splits text into plain stretches, braces and placeholders, the last with their names."""
    return [(match[0], match[1]) for match in _PIECE.finditer(text)]
