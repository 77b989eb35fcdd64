"""What the doctor finds, and how it is printed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple

from benchplan._base.markup import printable_lines


class Diagnosis(NamedTuple):
    """A `problem` keeps tests from running. A `warning` only makes their results worse."""

    level: Literal["ok", "warning", "problem"]
    message: str


def has_problem(sections: Mapping[str, list[Diagnosis]]) -> bool:
    return any(item.level == "problem" for items in sections.values() for item in items)


def as_text(sections: Mapping[str, list[Diagnosis]]) -> str:
    lines = []
    for title, items in sections.items():
        lines += [title, *(f"  {item.level + ':':<8} {item.message}" for item in items)]
    return printable_lines(lines)
