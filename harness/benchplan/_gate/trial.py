"""Weighs the pairs of several series under one false-alarm rate, and says when to stop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from benchplan._gate.betting import fewest_pairs
from benchplan._gate.evidence import Evidence, Result


class Subject(NamedTuple):
    """One series. Those of one `family`, such as an operator's shapes, tend to change together.

    Attributes:
        tolerance: Replaces the trial's.
        accepted: As for `Evidence`.
    """

    higher_is_better: bool = False
    family: str = ""
    tolerance: float | None = None
    accepted: float = 1.0


class Sample(NamedTuple):
    """One series in one pair. Both numbers are above 0; `quiet` is as for `Evidence.add`."""

    control: float
    treatment: float
    quiet: bool = False


class Trial:
    """Series are known by their place in `subjects`.

    `false_alarm_rate` bounds the chance that any unchanged series is called slower.
    """

    def __init__(
        self, subjects: Sequence[Subject], tolerance: float, false_alarm_rate: float, max_pairs: int
    ) -> None:
        self._subjects = subjects
        self._evidence = [
            Evidence(
                tolerance if subject.tolerance is None else subject.tolerance,
                false_alarm_rate,
                subject.higher_is_better,
                len(subjects),
                subject.accepted,
            )
            for subject in subjects
        ]
        self._rate = false_alarm_rate / max(len(subjects), 1)
        self._max_pairs = max_pairs
        self.pairs = 0

    def add(self, samples: Mapping[int, Sample]) -> None:
        """Takes one pair of launches, which may leave out the series that are decided."""
        for position, sample in samples.items():
            self._evidence[position].add(*sample)
        self.pairs += 1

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
