"""What the search asks about commits, and what it is told.

Cheap comparisons narrow a range down to two neighbours, and a strict one of fresh launches
confirms them. What lies on either side is then compared too, which finds further culprits and
makes up for a wrong turn. So noise in a cheap comparison costs time, and blames nobody.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Literal, Protocol

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._gate.budget import DEFAULT_MAX_PAIRS, pair_budget
from benchplan._model.verdict import Interval

# The most that the chance can be, over a whole search, of naming a commit that is no slower.
ERROR_BOUND = 0.001
DEFAULT_MAX_LAUNCHES = 4000
# The false-alarm rate of a comparison that names nobody.
_STEERING_RATE = 0.01
# While a comparison is inconclusive it is made afresh, with so many times the pairs and the time.
_EFFORTS = (1, 2, 4)
# The gate's `same` rules out twice its tolerance. A step's is this share of the slowdown, as a
# power, so that `same` rules the slowdown out with room to spare.
_STEP_SHARE = 1 / 3
# Outputs are wrong at a culprit, and right before it, this many times in a row.
_OUTPUT_CONFIRMATIONS = 2

Why = Literal["spread", "inconclusive", "unsteady", "budget"]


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


class Measurer(Protocol):
    """Builds and runs commits. It raises InputError for a fault that is not the commit's."""

    def build(self, commit: str) -> Built: ...

    def ask(self, question: Question) -> Answer: ...


class Culprit(Struct, frozen=True):
    """The change lies after `before` and up to `commit`; those between could not be judged."""

    before: int
    commit: int
    answer: Answer


class Unresolved(Struct, frozen=True):
    """A range that may hold a culprit."""

    good: int
    bad: int
    why: Why


class UntimedError(InputError):
    """Two commits that have run give nothing to compare."""


class _OutOfBudgetError(Exception):
    pass


class Search:
    """Commits are known by their place in `commits`, which runs from the good end to the bad.

    Attributes:
        skipped: Why each commit that was stepped round does not build or run.
    """

    def __init__(
        self, commits: list[str], measurer: Measurer, max_launches: int, say: Callable[[str], None]
    ) -> None:
        self._commits, self._measurer, self._max_launches, self._say = (
            commits,
            measurer,
            max_launches,
            say,
        )
        self._series: tuple[str, ...] = ()
        self._confirmations = 0
        self._broken_builds: dict[str, str] = {}
        self._range = 0, len(commits) - 1
        self._waiting: list[tuple[int, int, Answer]] = []
        self.culprits: list[Culprit] = []
        self.unresolved: list[Unresolved] = []
        self.skipped: dict[int, str] = {}
        self.launches = 0

    def outputs_at_ends(self) -> tuple[Answer, Answer]:
        """Launches both, whatever the budget."""
        good, bad = self._commits[0], self._commits[-1]
        first, last = (self._measurer.ask(Question(good, end, "outputs")) for end in (good, bad))
        self.launches += first.launches + last.launches
        return first, last

    def find_slowdowns(self, tolerance: float) -> Literal["slower", "same", "inconclusive"]:
        """Returns how the ends compare. The search goes on only if that is `slower`."""
        good, bad = self._range = 0, len(self._commits) - 1
        ends = Answer("inconclusive")
        with self._within_budget():
            ends = self._settle(good, bad, tolerance, doubt_same=True)
            if ends.verdict == "slower":
                self._series = tuple(item.title for item in ends.slowed)
                self._waiting = [(good, bad, ends)]
                # At the plan's own, a slowdown that is barely past it would often be `same`.
                tolerance = min(tolerance, _share(ends, 1 / 2, tolerance))
            while self._waiting:
                self._explain(*self._waiting.pop(0), tolerance)
        if ends.verdict == "slower" or ends.verdict == "same":
            return ends.verdict
        return "inconclusive"

    def find_wrong_outputs(self) -> None:
        """The outputs are known to be right at the good end, and wrong at the bad."""

        def ask(commit: int) -> Answer:
            return self._ask(Question(self._commits[0], self._commits[commit], "outputs"))

        def step(good: int, middle: int, bad: int) -> Answer:
            return ask(middle)

        with self._within_budget():
            before, commit = self._narrow(0, len(self._commits) - 1, step)
            self._say(f"confirming {self._commits[commit][:12]}")
            pairs = [(ask(before), ask(commit)) for _ in range(_OUTPUT_CONFIRMATIONS)]
            if all((old.verdict, new.verdict) == ("same", "wrong") for old, new in pairs):
                self.culprits.append(Culprit(before, commit, pairs[0][1]))
            else:
                self.unresolved.append(Unresolved(0, len(self._commits) - 1, "unsteady"))

    @contextlib.contextmanager
    def _within_budget(self) -> Iterator[None]:
        try:
            yield
        except _OutOfBudgetError:
            ranges = [self._range, *((good, bad) for good, bad, _ in self._waiting)]
            self.unresolved += [Unresolved(good, bad, "budget") for good, bad in ranges]

    def _explain(self, good: int, bad: int, slower: Answer, tolerance: float) -> None:
        step = functools.partial(self._step, tolerance=_share(slower, _STEP_SHARE, tolerance))
        before, commit = self._narrow(good, bad, step)
        self._say(f"confirming {self._commits[commit][:12]}")
        answer = self._settle(before, commit, tolerance, doubt_same=True, confirming=True)
        confirmed = answer.verdict == "slower"
        if confirmed:
            self.culprits.append(Culprit(before, commit, answer))
        answers = {(before, commit): answer}
        self._range = good, bad
        for part in ((good, before), (commit, bad)):
            answers[part] = self._settle(*part, tolerance, doubt_same=not confirmed)
            if answers[part].verdict == "slower":
                self._waiting.append((*part, answers[part]))
        for part, answer in answers.items():
            if answer.verdict == "inconclusive":
                self.unresolved.append(Unresolved(*part, "inconclusive"))
        if all(answer.verdict == "same" for answer in answers.values()):
            self.unresolved.append(Unresolved(good, bad, "spread"))

    def _narrow(
        self, good: int, bad: int, step: Callable[[int, int, int], Answer]
    ) -> tuple[int, int]:
        """Returns two commits, between which there is none that can be judged."""
        undecided: set[int] = set()
        while (middle := _next_to_try(good, bad, {*undecided, *self.skipped})) is not None:
            self._range = good, bad
            self._say(f"{bad - good} commits left; trying {self._commits[middle][:12]}")
            built = self._measurer.build(self._commits[middle])
            if problem := built.problem or self._broken_builds.get(built.digest):
                self.skipped[middle] = problem
                self._say(f"  skipped: {problem}")
            elif built.digest == self._digest(good):
                good = middle
                self._say("  the same build as the good end")
            elif built.digest == self._digest(bad):
                bad = middle
                self._say("  the same build as the bad end")
            else:
                answer = step(good, middle, bad)
                if answer.verdict == "broken":
                    self.skipped[middle] = self._broken_builds[built.digest] = answer.reason
                elif answer.verdict == "inconclusive":
                    undecided.add(middle)
                elif answer.verdict == "same":
                    good = middle
                else:
                    bad = middle
        self._range = good, bad
        return good, bad

    def _step(self, good: int, middle: int, bad: int, tolerance: float) -> Answer:
        """Says `same` for a commit that is to be the new good end."""
        for effort in _EFFORTS[:-1]:
            answer = self._time(good, middle, tolerance, _STEERING_RATE, effort)
            if answer.verdict != "inconclusive":
                return answer
            # It may hold part of the slowdown. The search can go on if there is more after it.
            if self._time(middle, bad, tolerance, _STEERING_RATE, effort).verdict == "slower":
                return Answer("same")
        return answer

    def _settle(
        self, good: int, bad: int, tolerance: float, doubt_same: bool, confirming: bool = False
    ) -> Answer:
        """Compares two commits that have run. `doubt_same` wants that verdict twice."""
        if self._digest(good) == self._digest(bad):
            return Answer("same")
        verdicts: list[str] = []
        while True:
            effort = _EFFORTS[verdicts.count("inconclusive")]
            rate = self._next_confirmation_rate() if confirming else _STEERING_RATE
            answer = self._time(good, bad, tolerance, rate, effort)
            verdicts.append(answer.verdict)
            enough = {"same": 1 + doubt_same, "inconclusive": len(_EFFORTS), "broken": 2}
            if verdicts.count(answer.verdict) == enough.get(answer.verdict, 1):
                break
        if answer.verdict == "broken":
            commits = f"{self._commits[good][:12]} and {self._commits[bad][:12]}"
            raise UntimedError(f"{commits} cannot be timed: {answer.reason}")
        return answer

    def _next_confirmation_rate(self) -> float:
        """However many there are, these rates add up to less than ERROR_BOUND."""
        self._confirmations += 1
        return ERROR_BOUND / (self._confirmations * (self._confirmations + 1))

    def _time(self, old: int, new: int, tolerance: float, rate: float, effort: int) -> Answer:
        commits = self._commits[old], self._commits[new]
        return self._ask(Question(*commits, "timing", self._series, tolerance, rate, effort))

    def _ask(self, question: Question) -> Answer:
        if self.launches >= self._max_launches:
            raise _OutOfBudgetError
        answer = self._measurer.ask(question)
        self.launches += answer.launches
        return answer

    def _digest(self, commit: int) -> str:
        return self._measurer.build(self._commits[commit]).digest


def _share(slower: Answer, power: float, otherwise: float) -> float:
    """Returns a tolerance that is a share of the smallest slowdown."""
    ratios = [item.slowdown for item in slower.slowed if item.slowdown and item.slowdown > 1]
    return float(min(ratios) ** power - 1) if ratios else otherwise


def _next_to_try(good: int, bad: int, avoided: set[int]) -> int | None:
    """Broken commits come in runs, so this is the middle of the widest gap between them."""
    marks = [good, *sorted(commit for commit in avoided if good < commit < bad), bad]
    start, end = max(itertools.pairwise(marks), key=lambda gap: gap[1] - gap[0])
    return (start + end) // 2 if end - start > 1 else None
