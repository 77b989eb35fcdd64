"""Weighs the pairs of several series under one false-alarm rate, and says when to stop."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from benchplan._gate.evidence import Evidence, Result, fewest_pairs


class Subject(NamedTuple):
    """One series. Those of one `family`, such as an operator's shapes, tend to change together.

    Attributes:
        tolerance: Replaces the trial's.
        accepted: As for `Evidence`, and so is `either_way`.
        has_total: Its total is weighed too, as if it were another series, and may overrule it.
    """

    higher_is_better: bool = False
    family: str = ""
    tolerance: float | None = None
    accepted: float = 1.0
    either_way: bool = False
    has_total: bool = False


class Sample(NamedTuple):
    """One series in one pair. Both numbers are above 0; `quiet` is as for `Evidence.add`.

    `totals` are the control's and the treatment's, where those say something else.
    """

    control: float
    treatment: float
    quiet: bool = False
    totals: tuple[float, float] | None = None


class Trial:
    """Series are known by their place in `subjects`.

    `false_alarm_rate` bounds the chance that any unchanged series is called slower.
    """

    def __init__(
        self, subjects: Sequence[Subject], tolerance: float, false_alarm_rate: float, max_pairs: int
    ) -> None:
        self._subjects = subjects
        count = sum(1 + subject.has_total for subject in subjects)
        self._views = [
            [
                Evidence(
                    tolerance if subject.tolerance is None else subject.tolerance,
                    false_alarm_rate,
                    subject.higher_is_better,
                    count,
                    subject.accepted,
                    subject.either_way,
                )
                for _ in range(1 + subject.has_total)
            ]
            for subject in subjects
        ]
        # For each series, the view that speaks for it.
        self._evidence = [views[0] for views in self._views]
        self._rate = false_alarm_rate / max(count, 1)
        self._max_pairs = max_pairs
        self.pairs = 0

    def add(self, samples: Mapping[int, Sample]) -> None:
        """Takes one pair of launches, which may leave out the series that are decided."""
        for position, sample in samples.items():
            views, typical = self._views[position], (sample.control, sample.treatment)
            for view, numbers in zip(views, (typical, sample.totals or typical), strict=False):
                view.add(*numbers, sample.quiet)
            self._evidence[position] = max(views, key=_gravity)
        self.pairs += 1

    def retire(self, positions: Iterable[int]) -> None:
        """Leaves the rate of these series to the undecided ones. They must not be added again."""
        heirs = [view for position in self.undecided for view in self._views[position]]
        passed = [at for at in positions if self._evidence[at].verdict != "slower"]
        unspent = sum(view.unspent_rate for at in passed for view in self._views[at])
        for heir in heirs if unspent else ():
            heir.inherit(unspent / len(heirs))

    def is_by_total(self, position: int) -> bool:
        return self._evidence[position] is not self._views[position][0]

    @property
    def looks_changed(self) -> bool:
        """Whether a series that is yet to be decided lies beyond its tolerance."""
        return any(self._evidence[position].looks_changed for position in self.undecided)

    @property
    def undecided(self) -> list[int]:
        return [position for position, series in enumerate(self._evidence) if not series.decided]

    @property
    def finished(self) -> bool:
        """Once a series is slower the case has failed, and only its like are worth finishing."""
        failed = {
            subject.family
            for subject, series in zip(self._subjects, self._evidence, strict=True)
            if series.verdict == "slower"
        }
        wanted = [
            position
            for position in self.undecided
            if not failed
            or self._evidence[position].looks_slower
            or self._subjects[position].family in failed
        ]
        return not wanted or self.pairs >= self._max_pairs

    @property
    def pairs_to_fail(self) -> int:
        """With fewer pairs than this, no series can be called slower."""
        return fewest_pairs(self._rate)

    def results(self) -> list[Result]:
        return [series.result() for series in self._evidence]


def _gravity(view: Evidence) -> tuple[bool, ...]:
    is_slower, is_open, is_faster = (
        view.verdict == v for v in ("slower", "inconclusive", "faster")
    )
    return is_slower, view.looks_slower, is_open, not view.decided, is_faster


def check_options(
    tolerance: float, false_alarm_rate: float, max_pairs: int, max_seconds: float | None = None
) -> None:
    if not 0 <= _number(tolerance) < math.inf:
        raise ValueError(f"tolerance is {tolerance!r}; give a fraction of 0 or more, such as 0.05")
    if not 0 < _number(false_alarm_rate) < 1:
        raise ValueError(f"false_alarm_rate is {false_alarm_rate!r}; give one between 0 and 1")
    if not (_number(max_pairs) >= 1 and _number(max_pairs).is_integer()):
        raise ValueError(f"max_pairs is {max_pairs!r}; give a whole number of 1 or more")
    if max_seconds is not None and not _number(max_seconds) >= 0:
        raise ValueError(f"max_seconds is {max_seconds!r}; give 0 or more, or None for no limit")


def checked_sample(value: object, source: str) -> float:
    number = _number(value)
    if not 0 < number < math.inf:
        raise ValueError(f"{source} gave {value!r}; a sample must be a finite number above 0")
    return number


def _number(value: Any) -> float:
    """Returns NaN, which fails every comparison, for what is not a number."""
    try:
        return math.nan if isinstance(value, (bool, str, bytes)) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
