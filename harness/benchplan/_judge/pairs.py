"""Puts pairs of launches before the gate, one number a series from each."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

from benchplan._gate.evidence import Result
from benchplan._gate.trial import Sample, Subject, Trial
from benchplan._judge.series import on_shared_key, unusable
from benchplan._model.case import Case
from benchplan._model.direction import higher_is_better, is_time
from benchplan._model.matching import identity, pair_up
from benchplan._model.observation import Observation
from benchplan._model.rules import WAIVER_HEADROOM
from benchplan._model.scale import scale_of
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN, level, turns_ratio
from benchplan._model.units import conversion

# The gate weighs ratios. A count of 0 is given to it as this, and the other side's as 1.
STAND_IN_FOR_ZERO = 2.0**-20
# In tolerances.
_STEADY = 0.1


class PairedTrial:
    """Follows the series that both sides give in the first pair.

    Attributes:
        problem: Why a pair could not be weighed, which ends the trial; empty if all could.
    """

    def __init__(self, case: Case, control: Observation, treatment: Observation) -> None:
        self._case = case
        pairs = pair_up(self._judged(control), self._judged(treatment))
        self._followed = [(old, new) for old, new in pairs if old and new]
        self.trial = Trial(
            [subject_of(case, new) for _, new in self._followed],
            case.criteria.tolerance,
            case.criteria.false_alarm_rate,
            case.sampling.max_pairs,
        )
        self.problem = ""

    @property
    def finished(self) -> bool:
        return bool(self.problem) or self.trial.finished

    def add(self, control: Observation, treatment: Observation) -> None:
        olds, news = ({identity(s): s for s in self._judged(side)} for side in (control, treatment))
        samples = {}
        try:
            for position in self._weighed():
                old, new = self._followed[position]
                old, new = _again(old, olds, "control"), _again(new, news, "treatment")
                samples[position] = sample_of(self._case, old, new)
        except ValueError as error:
            self.problem = self.problem or str(error)
        else:
            self.trial.add(samples)

    def undecided(self) -> list[Series]:
        """Returns both sides' series, as the first pair gave them."""
        return [series for position in self.trial.undecided for series in self._followed[position]]

    def results(self) -> dict[Hashable, Result]:
        """Returns them by the identity of the treatment's series."""
        if not self.trial.pairs:
            return {}
        keys = [identity(new) for _, new in self._followed]
        return dict(zip(keys, self.trial.results(), strict=True))

    def worst_estimate(self) -> str:
        ratios = [result.ratio for result in self.trial.results()]
        if not ratios:
            return "nothing compared"
        _, series = self._followed[ratios.index(max(ratios))]
        return scale_of(series, self._case.reading.direction).say(max(ratios))

    def _judged(self, observation: Observation) -> list[Series]:
        return self._case.judged(self._case.series_in(observation))

    def _weighed(self) -> Iterable[int]:
        """In turns, a series that is decided is not timed again."""
        return self.trial.undecided if self._case.takes_turns else range(len(self._followed))


def subject_of(case: Case, series: Series) -> Subject:
    """Under a waiver the gate says `slower` only beyond it, with the same bound on false alarms."""
    tolerance, accepted = case.tolerance_for(series), 1.0
    if waiver := case.waiver_for(series):
        tolerance = min(tolerance, WAIVER_HEADROOM)
        accepted = waiver.up_to[series.title] / (1 + tolerance)
    higher = higher_is_better(series, case.reading.direction)
    return Subject(higher, series.name, tolerance, accepted)


def sample_of(case: Case, old: Series, new: Series) -> Sample:
    """Returns one series of one pair as the gate weighs it; raises ValueError if it cannot."""
    statistic = case.criteria.launch_statistic
    old, new = on_shared_key(old, new)
    for side, series in (("control", old), ("treatment", new)):
        if why := unusable(series, case.reading.direction, statistic):
            raise ValueError(f"{series.title}, in a launch of the {side}: {why}")
    control = (level(old, statistic) or 0) * conversion(old.unit, new.unit)
    treatment = level(new, statistic) or 0
    if not (control and treatment):
        control, treatment = (1.0 if n else STAND_IN_FOR_ZERO for n in (control, treatment))
    elif statistic == MEDIAN and _took_turns(old, new):
        return Sample(control, control * turns_ratio(old.values, new.values), quiet=True)
    # A count that hardly moves holds no noise either.
    steady = abs(math.log(treatment / control)) < _STEADY * case.tolerance_for(new)
    return Sample(control, treatment, quiet=case.takes_turns and steady and not is_time(new))


def _took_turns(old: Series, new: Series) -> bool:
    return old.in_turns and new.in_turns and len(old.values) == len(new.values)


def _again(first: Series, launch: dict[Hashable, Series], side: str) -> Series:
    if (series := launch.get(identity(first))) is None:
        remedy = "every launch must give the same series"
        raise ValueError(f"the {side} stopped giving {first.title}; {remedy}")
    return series
