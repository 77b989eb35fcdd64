"""Reads and sets the library's flags in a command.

Each flag is also a variable, which reaches the library through any `main` and any wrapper script.
An argument wins over it, so a flag that a wrapper hides from us stays as its author wrote it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from benchplan._sampling.command import Command

_DEFAULT_MIN_SECONDS = 0.5
_SECONDS = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)s?")
# What POSIX's extended expressions let a backslash precede.
_SPECIAL = re.compile(r"[\\^$.*+?()[{|]")


def flag(command: Command, name: str) -> str:
    """Returns the value of `--benchmark_NAME`; empty if it is not given."""
    given = [word.partition("=") for word in command.argv[1:]]
    values = [value for key, _, value in given if key == f"--benchmark_{name}"]
    return values[-1] if values else command.variables.get(f"BENCHMARK_{name.upper()}", "")


def with_flags(command: Command, flags: Mapping[str, str]) -> Command:
    """One that is an argument stays one, as a `main` or a script may look for it."""
    own = {f"--benchmark_{name}": value for name, value in flags.items()}
    keys = [word.partition("=")[0] for word in command.argv]
    argv = [
        f"{key}={own[key]}" if key in own else word
        for key, word in zip(keys, command.argv, strict=True)
    ]
    variables = {f"BENCHMARK_{name.upper()}": value for name, value in flags.items()}
    return replace(command, argv=argv, variables=command.variables | variables)


def min_seconds(command: Command) -> float | None:
    """Returns how long the tool would run a benchmark; None where iterations are given, as `9x`."""
    if not (given := flag(command, "min_time")):
        return _DEFAULT_MIN_SECONDS
    found = _SECONDS.fullmatch(given)
    return float(found[1]) if found else None


def filter_for(names: Iterable[str]) -> str:
    return "^({})$".format("|".join(_SPECIAL.sub(r"\\\g<0>", name) for name in names))
