"""What every judge is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._model.obligations import Obligation
from benchplan._model.observation import Observation, SideName
from benchplan._model.pooling import pool
from benchplan._model.references import References, Role
from benchplan._model.series import Measurements, Series
from benchplan._model.verdict import Comparison, Finding


class Ruling(Struct):
    """A judge discharges an obligation by comparing, or by a finding that says why it cannot."""

    findings: list[Finding] = []
    discharged: list[Obligation] = []
    comparisons: list[Comparison] = []


class Record:
    """The launches of one attempt, with the views of them that several judges need."""

    def __init__(self, case: Case, observations: list[Observation], references: References) -> None:
        self.case = case
        self.observations = observations
        self.references = references

    def launches(self, side: SideName) -> list[Observation]:
        return [item for item in self.observations if item.side == side]

    def measured(self, side: SideName) -> list[Observation]:
        return [item for item in self.launches(side) if item.launch.is_measured]

    @cached_property
    def treatment(self) -> Measurements:
        """Raises ValueError if a series changes its unit."""
        keep_last = 0 if self.case.paired else self.case.sampling.min_samples
        return self._pooled("treatment", keep_last)

    @cached_property
    def control(self) -> Measurements:
        return self._pooled("control", 0)

    def judged(self, series: Iterable[Series]) -> list[Series]:
        return self.case.judged(series)

    def reference_problems(self, role: Role) -> list[Finding]:
        problem = self.references.problems.get(role)
        return [Finding("error", "golden", problem)] if problem else []

    def inconclusive(self, message: str) -> Finding:
        fails = self.case.criteria.inconclusive == "fail"
        return Finding("failure" if fails else "excused", "inconclusive", message)

    def vanished(self, message: str) -> Finding:
        """Returns the finding for a series that is there in some launches only."""
        if self.case.criteria.series_may_vanish:
            return self.inconclusive(message)
        return Finding("error", "result", message)

    def _pooled(self, side: SideName, keep_last: int) -> Measurements:
        launches = [
            replace(item.measured, series=self.case.series_in(item)) for item in self.measured(side)
        ]
        return pool(launches, self.case.reading.statistics, keep_last)
