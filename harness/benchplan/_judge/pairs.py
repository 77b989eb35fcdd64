"""Puts pairs of launches before the gate, one number a series from each."""

from __future__ import annotations

from collections.abc import Hashable

from benchplan._gate.evidence import Result
from benchplan._gate.trial import Trial
from benchplan._judge.series import on_shared_key, unusable
from benchplan._model.case import Case
from benchplan._model.direction import higher_is_better
from benchplan._model.matching import identity, pair_up, selected
from benchplan._model.observation import Observation
from benchplan._model.series import Series
from benchplan._model.units import conversion

# The gate weighs ratios. A count of 0 is given to it as this, and the other side's as 1.
STAND_IN_FOR_ZERO = 2.0**-20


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
            [higher_is_better(new, case.reading.direction) for _, new in self._followed],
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
        try:
            samples = [
                self._sample(_again(old, olds, "control"), _again(new, news, "treatment"))
                for old, new in self._followed
            ]
        except ValueError as error:
            self.problem = self.problem or str(error)
        else:
            self.trial.add(samples)

    def results(self) -> dict[Hashable, Result]:
        """Returns them by the identity of the treatment's series."""
        if not self.trial.pairs:
            return {}
        keys = [identity(new) for _, new in self._followed]
        return dict(zip(keys, self.trial.results(), strict=True))

    def _judged(self, observation: Observation) -> list[Series]:
        return selected(observation.measured.series, self._case.reading.metrics)

    def _sample(self, old: Series, new: Series) -> tuple[float, float]:
        old, new = on_shared_key(old, new)
        for side, series in (("control", old), ("treatment", new)):
            if why := unusable(series, self._case.reading.direction):
                raise ValueError(f"{series.title}, in a launch of the {side}: {why}")
        assert old.typical is not None and new.typical is not None
        control, treatment = old.typical * conversion(old.unit, new.unit), new.typical
        if control and treatment:
            return control, treatment
        return 1.0 if control else STAND_IN_FOR_ZERO, 1.0 if treatment else STAND_IN_FOR_ZERO


def _again(first: Series, launch: dict[Hashable, Series], side: str) -> Series:
    if (series := launch.get(identity(first))) is None:
        remedy = "every launch must give the same series"
        raise ValueError(f"the {side} stopped giving {first.title}; {remedy}")
    return series
