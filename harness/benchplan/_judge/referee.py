"""Tells a sampler when the launches so far are enough for a verdict."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING

from benchplan._judge.health import device_faults
from benchplan._judge.launches import launch_fault
from benchplan._model.case import Case
from benchplan._model.matching import identity
from benchplan._model.observation import Observation
from benchplan._model.own_series import OWN_UNITS
from benchplan._model.series import Series

if TYPE_CHECKING:
    from benchplan._judge.pairs import PairedTrial


class CaseReferee:
    """A `Referee` for one attempt. It only stops launches; the verdict is worked out afresh."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._launches = 0
        self._samples: Counter[Hashable] = Counter()
        self._paired: PairedTrial | None = None
        # The undecided series, by their parameters.
        self._open: dict[Hashable, list[Series]] = {}
        # What a whole launch uses, such as memory that leaks, depends on all that it times.
        self._needs_all = False

    def is_broken(self, observation: Observation) -> bool:
        return bool(launch_fault(self._case, observation) or device_faults([observation]))

    def wants_more(self, *observations: Observation) -> bool:
        if self._case.paired:
            sides = {observation.side: observation for observation in observations}
            return self._wants_another_pair(sides["control"], sides["treatment"])
        return self._wants_another_launch(*observations)

    def is_open(self, series: Series) -> bool:
        if self._paired is None:
            return not self._case.sampling.only_metrics or self._gives_a_metric(series)
        if self._needs_all:
            return True
        # A rate, and the first call, are named after the time that they come from.
        return any(
            other.name == series.name or (other.aside and other.name.startswith(f"{series.name} "))
            for other in self._open.get(frozenset(series.params.items()), ())
        )

    def progress(self) -> str:
        if self._paired is None or not self._paired.trial.pairs:
            return ""
        trial = self._paired.trial
        limit, undecided = self._case.sampling.max_pairs, len(trial.undecided)
        estimate = f"{self._paired.worst_estimate()}, {undecided} series undecided"
        return f"pair {trial.pairs} of at most {limit}: {estimate}"

    def _gives_a_metric(self, series: Series) -> bool:
        params = series.title.removeprefix(series.name)
        return bool(self._case.own_series) or any(
            title == series.title
            or (title.startswith(f"{series.name} ") and title.endswith(params))
            for title in self._case.reading.metrics
        )

    def _wants_another_pair(self, control: Observation, treatment: Observation) -> bool:
        from benchplan._judge.pairs import PairedTrial

        self._paired = self._paired or PairedTrial(self._case, control, treatment)
        self._paired.add(control, treatment)
        self._open = {}
        self._needs_all = any(s.name in OWN_UNITS for s in self._paired.undecided())
        for series in self._paired.undecided():
            self._open.setdefault(frozenset(series.params.items()), []).append(series)
        return not self._paired.finished

    def _wants_another_launch(self, observation: Observation) -> bool:
        """A series that this launch did not add to cannot keep the launches going."""
        sampling = self._case.sampling
        given = self._case.series_in(observation)
        added = {identity(series): len(series.values) for series in given if series.values}
        self._launches += 1
        self._samples.update(added)
        short = any(self._samples[key] < sampling.min_samples for key in added)
        return self._launches < sampling.repeat or short
