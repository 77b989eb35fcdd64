"""What every judge is given, and what it gives back."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from benchplan._model.direction import higher_is_better, is_speed, is_time
from benchplan._model.experiment import Experiment
from benchplan._model.matching import Pair, identity, pair_exactly, pair_up
from benchplan._model.obligations import Obligation
from benchplan._model.observation import Observation, SideName
from benchplan._model.pooling import pool, refined
from benchplan._model.references import References, Role
from benchplan._model.series import MAX_MAGNITUDE, Measurements, Series
from benchplan._model.statistics import level, percentile
from benchplan._model.verdict import Comparison, Finding


class Ruling(Struct):
    """A judge discharges an obligation by comparing, or by a finding that says why it cannot.

    Attributes:
        new: What only the treatment gave, worded as in `Verdict.lost`.
    """

    findings: list[Finding] = []
    discharged: list[Obligation] = []
    comparisons: list[Comparison] = []
    new: list[str] = []
    lost: list[str] = []


class Record:
    """The launches of one attempt, with the views of them that several judges need."""

    def __init__(
        self, experiment: Experiment, observations: list[Observation], references: References
    ) -> None:
        self.experiment = experiment
        self.observations = observations
        self.references = references

    def launches(self, side: SideName) -> list[Observation]:
        return [item for item in self.observations if item.side == side]

    def measured(self, side: SideName) -> list[Observation]:
        return [item for item in self.launches(side) if item.launch.is_measured]

    @cached_property
    def treatment(self) -> Measurements:
        """Raises ValueError if a series changes its unit."""
        keep_last = 0 if self.experiment.paired else self.experiment.sampling.min_samples
        pooled = self._pooled("treatment", keep_last)
        if self.experiment.control or not self.experiment.criteria.measures_again:
            return pooled
        launches: dict[Hashable, list[Series]] = {}
        for item in self.measured("treatment"):
            for series in self.experiment.series_in(item):
                launches.setdefault(identity(series), []).append(series)
        return replace(
            pooled, series=[self._with_best(s, launches[identity(s)]) for s in pooled.series]
        )

    @cached_property
    def control(self) -> Measurements:
        return self._pooled("control", 0)

    @cached_property
    def reference_series(self) -> list[Series]:
        """The control's, or else the stored baseline's."""
        if self.experiment.control or self.references.timing is None:
            return self.control.series
        return refined(self.references.timing.series, self.treatment.series)

    def pair(self, old: list[Series], new: list[Series]) -> list[Pair]:
        """A baseline may be from an older tool or another table, so its spelling may differ."""
        return pair_exactly(old, new) if self.experiment.control else pair_up(old, new)

    def judged(self, series: Iterable[Series]) -> list[Series]:
        return self.experiment.judged(series)

    def reference_problems(self, role: Role) -> list[Finding]:
        problem = self.references.problems.get(role)
        return [Finding("error", "golden", problem)] if problem else []

    def inconclusive(self, message: str) -> Finding:
        fails = self.experiment.criteria.inconclusive == "fail"
        return Finding("failure" if fails else "excused", "inconclusive", message)

    def _with_best(self, series: Series, launches: list[Series]) -> Series:
        """A measurement is as many launches in a row as the plan asks for."""
        experiment = self.experiment
        sampling, direction = experiment.sampling, experiment.reading.direction
        size = max(
            sampling.repeat, math.ceil(sampling.min_samples / (len(launches[0].values) or 1))
        )
        levels = [level(item, experiment.criteria.launch_statistic) or 0 for item in launches]
        starts = range(len(levels) - size + 1)
        found = sorted(percentile(sorted(levels[at : at + size]), 50) for at in starts)
        if len(found) < 2 or found[0] <= 0:
            return series
        low, middle, high = (percentile(found, rank) for rank in (25, 50, 75))
        # Other work on a machine only ever makes a program slower.
        best = found[-1] if higher_is_better(series, direction) else found[0]
        is_timed = is_time(series) or is_speed(series, direction)
        spread = min((high - low) / middle, MAX_MAGNITUDE)
        return replace(series, best=best if is_timed else None, spread=spread)

    def _pooled(self, side: SideName, keep_last: int) -> Measurements:
        launches = [
            replace(item.measured, series=self.experiment.series_in(item))
            for item in self.measured(side)
        ]
        return pool(launches, self.experiment.reading.statistics, keep_last)
