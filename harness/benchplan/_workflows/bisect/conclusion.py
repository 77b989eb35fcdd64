"""What a search came to. With `--json`, this is what it prints."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

from benchplan._model.codec import StoredFormat
from benchplan._model.verdict import Interval
from benchplan._workflows.bisect.questions import Slowed
from benchplan._workflows.bisect.search import ERROR_BOUND, Why

Ends = Literal["slower", "same", "identical", "inconclusive", "untimed"]


class Named(Struct, omit_defaults=True):
    """A culprit. docs/bisect.md has the meaning of each field."""

    commit: str
    subject: str
    before: str
    change: Literal["timing", "outputs"]
    slowdown: float | None
    interval: Interval | None
    series: list[Slowed]
    reason: str
    candidates: list[str] = []


class Range(Struct):
    good: str
    bad: str
    why: Why


class Conclusion(Struct):
    """`ends` is how the bad commit's timing stands to the good one's."""

    good: str
    bad: str
    ends: Ends
    culprits: list[Named] = []
    unresolved: list[Range] = []
    skipped: dict[str, str] = {}
    notes: list[str] = []
    launches: int = 0
    error_bound: float = ERROR_BOUND


CONCLUSION = StoredFormat(Conclusion)
