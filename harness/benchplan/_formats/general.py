"""Checks what the two general formats are told, whether by a plan or on the command line."""

from __future__ import annotations

import re

from benchplan._model.case import Columns

VALUE, NAME, UNIT = "value", "name", "unit"


def checked_pattern(text: str) -> str:
    """Raises ValueError, with the remedy."""
    try:
        groups = re.compile(text).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{error}; write a group as (?P<name>...), in Python's syntax") from None
    if VALUE not in groups:
        raise ValueError(f"put the number into the group `{VALUE}`, as in (?P<{VALUE}>[0-9.]+)")
    return text


def checked_columns(params: list[str], values: dict[str, str], ignore: list[str]) -> Columns:
    """Raises ValueError, with the remedy."""
    if not values:
        raise ValueError("no column is named in `values`; name one with its unit, such as time: ms")
    named = [*params, *values, *ignore]
    if twice := [name for name in named if named.count(name) > 1]:
        raise ValueError(f"the column {twice[0]!r:.80} is named twice; keep one")
    return Columns(params, values, ignore)
