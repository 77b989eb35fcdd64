"""What the search asks about commits, and what it is told."""

from __future__ import annotations

from typing import Literal, Protocol

from msgspec import Struct

from benchplan._gate.defaults import DEFAULT_MAX_PAIRS
from benchplan._gate.run_rate import pair_budget
from benchplan._model.verdict import Interval


class Question(Struct, frozen=True):
    """One paired comparison of two commits.

    Attributes:
        about: For `outputs`, each side is launched once and the other fields do not count.
        series: The titles of those to time; empty for all that the plan judges.
        effort: What the usual number of pairs, and the plan's timeout, are multiplied by.
    """

    old: str
    new: str
    about: Literal["timing", "outputs"] = "timing"
    series: tuple[str, ...] = ()
    tolerance: float = 0.0
    false_alarm_rate: float = 0.0
    effort: int = 1

    @property
    def max_pairs(self) -> int:
        """A stricter rate takes more pairs."""
        return max(DEFAULT_MAX_PAIRS, pair_budget(self.false_alarm_rate)) * self.effort


class Slowed(Struct, frozen=True):
    """A series that got worse. `slowdown` is None where one side is 0; `words` is for people."""

    title: str
    slowdown: float | None
    interval: Interval | None = None
    words: str = ""


class Answer(Struct, frozen=True):
    """`same` includes faster. `slowed` has the worst first, and `reason` explains the last two."""

    verdict: Literal["same", "slower", "inconclusive", "wrong", "broken"]
    slowed: list[Slowed] = []
    reason: str = ""
    launches: int = 0


class Built(Struct, frozen=True):
    """`digest` is equal for equal builds. It is empty where `problem` says why there is none."""

    digest: str = ""
    problem: str = ""


class Lab(Protocol):
    """Builds and runs commits. It raises InputError for a fault that is not the commit's."""

    def build(self, commit: str) -> Built: ...

    def ask(self, question: Question) -> Answer: ...
