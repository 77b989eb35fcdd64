"""Puts pairs of launches before the gate, one number a series from each."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

from benchplan._gate.evidence import Result
from benchplan._gate.trial import Sample, Subject, Trial
from benchplan._judge.series import on_shared_key, unusable
from benchplan._judge.soundness import sound_pairs
from benchplan._model.direction import direction_of, is_time
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity, pair_exactly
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

    def __init__(
        self, experiment: Experiment, control: Observation, treatment: Observation
    ) -> None:
        self._experiment = experiment
        pairs = pair_exactly(self._judged(control), self._judged(treatment))
        self._followed = [new for old, new in sound_pairs(experiment, pairs) if old and new]
        self.trial = Trial(
            [subject_of(experiment, series) for series in self._followed],
            experiment.criteria.tolerance,
            experiment.criteria.false_alarm_rate,
            experiment.sampling.max_pairs,
        )
        self.problem = ""

    @property
    def finished(self) -> bool:
        return bool(self.problem) or self.trial.finished

    def add(self, control: Observation, treatment: Observation) -> None:
        olds, news = ({identity(s): s for s in self._judged(side)} for side in (control, treatment))
        samples, given = {}, olds.keys() | news
        try:
            for position in self._weighed():
                first = self._followed[position]
                if self._experiment.takes_turns and identity(first) not in given:
                    continue  # This pair did not time it, so it stays undecided.
                old, new = _again(first, olds, "control"), _again(first, news, "treatment")
                samples[position] = sample_of(self._experiment, old, new)
        except ValueError as error:
            self.problem = self.problem or str(error)
        else:
            self.trial.add(samples)

    def undecided(self) -> list[Series]:
        """Returns the treatment's series, as the first pair gave them."""
        return [self._followed[position] for position in self.trial.undecided]

    def results(self) -> dict[Hashable, Result]:
        """Returns them by the identity of the treatment's series."""
        if not self.trial.pairs:
            return {}
        return dict(zip(map(identity, self._followed), self.trial.results(), strict=True))

    def by_total(self) -> set[Hashable]:
        """Returns the series whose result is that of their total time."""
        followed = enumerate(self._followed)
        return {identity(series) for at, series in followed if self.trial.is_by_total(at)}

    def worst_estimate(self) -> str:
        ratios = [result.ratio for result in self.trial.results()]
        if not ratios:
            return "nothing compared"
        series = self._followed[ratios.index(max(ratios))]
        return scale_of(series, self._experiment.reading.direction).say(max(ratios))

    def _judged(self, observation: Observation) -> list[Series]:
        return self._experiment.judged(self._experiment.series_in(observation))

    def _weighed(self) -> Iterable[int]:
        """In turns, a series that is decided is not timed again."""
        return self.trial.undecided if self._experiment.takes_turns else range(len(self._followed))


def subject_of(experiment: Experiment, series: Series) -> Subject:
    """Under a waiver the gate says `slower` only beyond it, with the same bound on false alarms."""
    tolerance, accepted = experiment.tolerance_for(series), 1.0
    if waiver := experiment.waiver_for(series):
        tolerance = min(tolerance, WAIVER_HEADROOM)
        accepted = waiver.up_to[series.title] / (1 + tolerance)
    direction = direction_of(series, experiment.reading.direction)
    either_way = direction == "guess" and not waiver
    has_total = bool(series.stall_factor) and experiment.criteria.launch_statistic == MEDIAN
    return Subject(direction == "higher", series.name, tolerance, accepted, either_way, has_total)


def sample_of(experiment: Experiment, old: Series, new: Series) -> Sample:
    """Returns one series of one pair as the gate weighs it; raises ValueError if it cannot."""
    statistic = experiment.criteria.launch_statistic
    old, new = on_shared_key(old, new)
    for side, series in (("control", old), ("treatment", new)):
        if why := unusable(series, experiment.reading.direction, statistic):
            raise ValueError(f"{series.title}, in a launch of the {side}: {why}")
    control = (level(old, statistic) or 0) * conversion(old.unit, new.unit)
    treatment = level(new, statistic) or 0
    factors = old.stall_factor or 1, new.stall_factor or 1
    totals = None if factors == (1, 1) else (control * factors[0], treatment * factors[1])
    if not (control and treatment):
        control, treatment = (1.0 if n else STAND_IN_FOR_ZERO for n in (control, treatment))
    elif statistic == MEDIAN and _took_turns(old, new):
        return Sample(control, control * turns_ratio(old.values, new.values), True, totals)
    # A count that hardly moves holds no noise either.
    steady = abs(math.log(treatment / control)) < _STEADY * experiment.tolerance_for(new)
    is_quiet = experiment.takes_turns and steady and not is_time(new)
    return Sample(control, treatment, is_quiet, totals)


def _took_turns(old: Series, new: Series) -> bool:
    return old.in_turns and new.in_turns and len(old.values) == len(new.values)


def _again(first: Series, launch: dict[Hashable, Series], side: str) -> Series:
    if (series := launch.get(identity(first))) is None:
        remedy = "every launch must give the same series"
        raise ValueError(f"the {side} stopped giving {first.title}; {remedy}")
    return series
