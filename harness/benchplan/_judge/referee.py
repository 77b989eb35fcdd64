"""Tells a sampler when the launches so far are enough for a verdict."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from typing import TYPE_CHECKING

from benchplan._judge.launches import device_faults, launch_fault
from benchplan._judge.record import Record
from benchplan._judge.soundness import flawed_series
from benchplan._judge.timing import BEYOND_NOISE, judge_stored_timing
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity
from benchplan._model.observation import Observation
from benchplan._model.own_series import OWN_UNITS
from benchplan._model.references import References
from benchplan._model.series import Series

if TYPE_CHECKING:
    from benchplan._judge.control import PairedTrial

# Launches that go into a new baseline, or look for a good one before a case fails against it. A
# shared machine is slow for seconds on end, so quick launches go on past the fewest, for a while.
_FEWEST_LAUNCHES, _MOST_TO_STORE, _MOST_TO_FAIL = 10, 30, 100
_LONGEST_SECONDS = 30


class CaseReferee:
    """A `Referee` for one attempt. It only stops launches; the verdict is worked out afresh."""

    def __init__(self, experiment: Experiment, references: References) -> None:
        self._experiment, self._references = experiment, references
        self._launches = 0
        self._samples: Counter[Hashable] = Counter()
        self._paired: PairedTrial | None = None
        # The series to time again, by their parameters.
        self._open: dict[Hashable, list[Series]] = {}
        # What a whole launch uses, such as memory that leaks, depends on all that it times.
        self._needs_all = False

    def is_broken(self, observation: Observation) -> bool:
        return bool(launch_fault(self._experiment, observation) or device_faults([observation]))

    def wants_more(self, *observations: Observation) -> bool:
        if self._experiment.paired:
            sides = {observation.side: observation for observation in observations}
            return self._wants_another_pair(sides["control"], sides["treatment"])
        return self._wants_another_launch(*observations)

    def measures_again(self, observations: list[Observation]) -> bool:
        if not self._experiment.criteria.measures_again:
            return False
        record = Record(self._experiment, observations, self._references)
        try:
            ruling = judge_stored_timing(record)
        except ValueError:  # A unit changed, which the judge reports.
            return False
        kinds = {finding.kind for finding in ruling.findings}
        fails = bool(kinds & {"performance", "direction"})
        if not (fails or "golden" in kinds) or not ruling.discharged or flawed_series(record):
            return False
        launches = [item.launch for item in record.measured("treatment")]
        if len(launches) < _FEWEST_LAUNCHES:
            return True
        # Exact figures, such as counts, will not come out otherwise.
        varying = {identity(s) for s in record.judged(record.treatment.series) if _varies(s)}
        worse = [row for row in ruling.comparisons if row.verdict == "slower" and not row.excuse]
        may_pass = all(
            identity(row) in varying and (row.slowdown or math.inf) < BEYOND_NOISE for row in worse
        )
        return (
            bool(varying and may_pass)
            and len(launches) < (_MOST_TO_FAIL if fails else _MOST_TO_STORE)
            and launches[-1].started - launches[0].started < _LONGEST_SECONDS
        )

    def is_open(self, series: Series) -> bool:
        if self._paired is None:
            return not self._experiment.sampling.only_metrics or self._gives_a_metric(series)
        if self._needs_all:
            return True
        # A rate, and the first call, are named after the time that they come from.
        return any(
            other.name in (series.name, f"{series.name} host")
            or (other.aside and other.name.startswith(f"{series.name} "))
            for other in self._open.get(frozenset(series.params.items()), ())
        )

    def looks_changed(self) -> bool:
        return self._paired is not None and self._paired.trial.looks_changed

    def progress(self) -> str:
        if self._paired is None or not self._paired.trial.pairs:
            return ""
        trial = self._paired.trial
        limit, undecided = self._experiment.sampling.max_pairs, len(trial.undecided)
        estimate = f"{self._paired.worst_estimate()}, {undecided} series undecided"
        return f"pair {trial.pairs} of at most {limit}: {estimate}"

    def _gives_a_metric(self, series: Series) -> bool:
        params = series.title.removeprefix(series.name)
        return bool(self._experiment.own_series) or any(
            title == series.title
            or (title.startswith(f"{series.name} ") and title.endswith(params))
            for title in self._experiment.reading.metrics
        )

    def _wants_another_pair(self, control: Observation, treatment: Observation) -> bool:
        from benchplan._judge.control import PairedTrial

        self._paired = self._paired or PairedTrial(self._experiment, control, treatment)
        self._paired.add(control, treatment)
        short = self._short_of_samples(
            self._experiment.judged(self._experiment.series_in(treatment))
        )
        wanted = [*self._paired.undecided(), *short]
        self._open = {}
        self._needs_all = any(series.name in OWN_UNITS for series in wanted)
        for series in wanted:
            self._open.setdefault(frozenset(series.params.items()), []).append(series)
        return not self._paired.finished or bool(short and not self._paired.problem)

    def _wants_another_launch(self, observation: Observation) -> bool:
        self._launches += 1
        short = self._short_of_samples(self._experiment.series_in(observation))
        return self._launches < self._experiment.sampling.repeat or bool(short)

    def _short_of_samples(self, given: list[Series]) -> list[Series]:
        """Takes one launch's series. One that it did not add to cannot keep the launches going."""
        self._samples.update({identity(series): len(series.values) for series in given})
        wanted = self._experiment.sampling.min_samples
        return [s for s in given if s.values and self._samples[identity(s)] < wanted]


def _varies(series: Series) -> bool:
    return series.best is not None and (series.spread > 0 or len(set(series.values)) > 1)
