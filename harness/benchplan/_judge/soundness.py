"""Judges whether each launch's numbers are measurements at all, whatever they are held against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping

from benchplan._judge.launches import blame
from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped
from benchplan._model.direction import is_speed, is_time
from benchplan._model.experiment import Experiment
from benchplan._model.matching import (
    NOT,
    Pair,
    identity,
    inclusions,
    matches,
    numeric,
    selected,
    without_restated,
)
from benchplan._model.obligations import Obligation
from benchplan._model.observation import Observation
from benchplan._model.own_series import (
    DEVICE_ENERGY,
    DEVICE_MEMORY,
    OWN_UNITS,
    PROCESS_MEMORY,
    own_series,
)
from benchplan._model.pooling import pool
from benchplan._model.series import Measurements, Series
from benchplan._model.verdict import Finding


def flaw(series: Series, direction: Mapping[str, str]) -> str:
    """Returns why a series is no measurement; empty if it is one. A count may well be 0."""
    if series.problem:
        return series.problem
    if is_time(series):
        levels = [value for name, value in series.summary.items() if _is_level(name)]
        numbers = series.values or [value for value in levels if value is not None]
    elif is_speed(series, direction) and series.typical is not None:
        numbers = [series.typical]
    else:
        return ""
    lowest = min(numbers, default=1)
    return "" if lowest > 0 else f"the value is {lowest or 'zero'}"


def flaws(experiment: Experiment, observation: Observation) -> dict[Hashable, Finding]:
    """Returns an error for each judged series of one launch that is no measurement."""
    return {
        identity(series): blame(Finding("error", "result", f"{series.title}: {why}"), observation)
        for series in experiment.judged(experiment.series_in(observation))
        if (why := flaw(series, experiment.reading.direction))
    }


def sound_pairs(experiment: Experiment, pairs: list[Pair]) -> list[Pair]:
    """Leaves out restated figures. A series that another commit could not measure is new."""
    direction = experiment.reading.direction
    return [
        (None if old and new and experiment.against_commit and flaw(old, direction) else old, new)
        for old, new in without_restated(pairs)
    ]


def flawed_series(record: Record) -> dict[Hashable, Finding]:
    """The same over all launches, since a median would hide one that timed nothing."""
    found: dict[Hashable, Finding] = {}
    for observation in reversed(record.observations):
        # A change that mends another commit's series must be able to pass.
        if observation.side == "treatment" or not record.experiment.against_commit:
            found.update(flaws(record.experiment, observation))
    return found


def judge_soundness(record: Record) -> Ruling:
    return Ruling(capped(list(flawed_series(record).values()), "unusable series"))


def judge_sample_counts(record: Record) -> Ruling:
    """Each series must have its `min_samples` and, unless pairs see to that, be in every launch."""
    experiment = record.experiment
    if experiment.identical:
        return Ruling()
    launches = record.measured("treatment")
    seen = Counter(
        identity(s) for item in launches for s in experiment.judged(experiment.series_in(item))
    )
    limits = [limit.pattern for limit in experiment.criteria.limits]
    findings = []
    for series in record.judged(record.treatment.series):
        is_gated = experiment.criteria.timing or (limits and selected([series], limits))
        count, wanted = len(series.values), experiment.sampling.min_samples
        if 0 < count < wanted:
            message = (
                f"{series.title} has {count} of the {wanted} samples that `min_samples` asks for; "
                "print it in every launch, raise `timeout`, or leave it out of `metrics`"
            )
            findings.append(Finding("error", "result", message))
        elif is_gated and not experiment.paired and seen[identity(series)] < len(launches):
            share = f"{seen[identity(series)]} of {len(launches)} launches"
            findings.append(Finding("error", "result", f"only {share} give {series.title}"))
    return Ruling(capped(findings, "series that some launches lack"))


def judge_patterns(record: Record) -> Ruling:
    """A pattern that matches nothing is left over. One that excuses may match what is lost."""
    series, metrics = numeric(record.treatment.series), record.experiment.reading.metrics
    exclusions = [pattern for pattern in metrics if pattern.startswith(NOT)]

    def is_matched(pattern: Obligation) -> bool:
        text = pattern.subject
        if pattern.kind == "quarantine" or (pattern.kind == "metrics" and text.startswith(NOT)):
            both = [*series, *record.reference_series]
            return any(matches(item, text.removeprefix(NOT)) for item in both)
        if pattern.kind == "metrics":
            return bool(selected(series, [text, *exclusions]))
        if pattern.kind == "limits":
            return bool(selected(series, [text]))
        candidates = selected(series, metrics) if pattern.kind == "tolerance" else series
        return any(matches(item, text) for item in candidates)

    return Ruling(discharged=list(filter(is_matched, record.experiment.criteria.patterns)))


def _is_level(statistic: str) -> bool:
    """A spread may be 0."""
    return statistic == "mean" or (statistic.startswith("p") and statistic[1:2].isdigit())


def unnamed_own_series(record: Record) -> list[Series]:
    """They are shown beside what the workload measured, where each launch had its own figure."""
    left_out = {series.name for series in record.treatment.series}
    if not left_out:
        return []
    launches = [item.launch for item in record.measured("treatment")]
    if any(launch.peak_memory_is_bound for launch in launches):
        left_out.add(PROCESS_MEMORY)
    if any(launch.turns for launch in launches):
        left_out.update((DEVICE_MEMORY, DEVICE_ENERGY))
    names = [name for name in OWN_UNITS if name not in left_out]
    measured = [Measurements(own_series(launch, names)) for launch in launches]
    return pool(measured, record.experiment.reading.statistics).series


def lacks_the_workloads_series(record: Record) -> bool:
    """The runner's series are always there, so they cannot stand in for those that were meant."""
    metrics = record.experiment.reading.metrics
    if not record.experiment.own_series or set(inclusions(metrics)) <= OWN_UNITS.keys():
        return False
    chosen = selected(record.treatment.series, metrics)
    return bool(chosen) and all(item.aside and item.name in OWN_UNITS for item in chosen)
