"""`{name}` in a plan's text: which names are allowed, and filling those known at load time."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from benchplan._documents.diagnostics import nearest, quoted

AT_LOAD = ("batch_size", "workload", "suite", "platform", "python", "script")
AT_RUN = ("results", "device")
IN_WHEELS = ("arch", "version")

_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")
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
    """Fills in `values`, of which an empty one raises `Unfilled`.

    Unless `final`, the result is a template again: other placeholders stay, and braces are doubled.
    """

    def replace(token: re.Match[str]) -> str:
        if token[1] not in values:
            return token[0][0] if final else token[0]
        if not (value := values[token[1]]):
            raise Unfilled(token[1])
        return value if final else value.replace("{", "{{").replace("}", "}}")

    return _TOKEN.sub(replace, text) if "{" in text or "}" in text else text
