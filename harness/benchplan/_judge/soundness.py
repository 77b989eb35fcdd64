"""Judges whether each launch's numbers are measurements at all, whatever they are held against."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping

from benchplan._judge.launches import blame
from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped
from benchplan._model.case import Case
from benchplan._model.direction import is_speed, is_time
from benchplan._model.matching import NOT, identity, matches, numeric, selected
from benchplan._model.obligations import Obligation
from benchplan._model.observation import Observation
from benchplan._model.series import Series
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


def flaws(case: Case, observation: Observation) -> dict[Hashable, Finding]:
    """Returns an error for each judged series of one launch that is no measurement."""
    return {
        identity(series): blame(Finding("error", "result", f"{series.title}: {why}"), observation)
        for series in case.judged(case.series_in(observation))
        if (why := flaw(series, case.reading.direction))
    }


def flawed_series(record: Record) -> dict[Hashable, Finding]:
    """The same over all launches, since a median would hide one that timed nothing."""
    found: dict[Hashable, Finding] = {}
    for observation in reversed(record.observations):
        found.update(flaws(record.case, observation))
    return found


def judge_soundness(record: Record) -> Ruling:
    return Ruling(capped(list(flawed_series(record).values()), "unusable series"))


def judge_sample_counts(record: Record) -> Ruling:
    """Without a control, each series must be in every launch and have its `min_samples`."""
    case = record.case
    if case.control and case.criteria.timing:
        return Ruling()
    launches = record.measured("treatment")
    seen = Counter(identity(s) for item in launches for s in case.judged(case.series_in(item)))
    limits = [limit.pattern for limit in case.criteria.limits]
    findings = []
    for series in record.judged(record.treatment.series):
        is_gated = case.criteria.timing or (limits and selected([series], limits))
        count, wanted = len(series.values), case.sampling.min_samples
        if 0 < count < wanted:
            message = (
                f"{series.title} has {count} of the {wanted} samples that `min_samples` asks for; "
                "print it in every launch, or leave it out of `metrics`"
            )
            findings.append(Finding("error", "result", message))
        elif is_gated and seen[identity(series)] < len(launches):
            share = f"{seen[identity(series)]} of {len(launches)} launches"
            findings.append(record.vanished(f"only {share} give {series.title}"))
    return Ruling(capped(findings, "series that some launches lack"))


def judge_patterns(record: Record) -> Ruling:
    """A pattern that matches nothing is left over."""
    series, metrics = numeric(record.treatment.series), record.case.reading.metrics
    exclusions = [pattern for pattern in metrics if pattern.startswith(NOT)]

    def is_matched(pattern: Obligation) -> bool:
        text = pattern.subject
        if pattern.kind == "metrics" and text.startswith(NOT):
            return any(matches(item, text[1:]) for item in series)
        if pattern.kind == "metrics":
            return bool(selected(series, [text, *exclusions]))
        if pattern.kind == "limits":
            return bool(selected(series, [text]))
        candidates = selected(series, metrics) if pattern.kind == "tolerance" else series
        return any(matches(item, text) for item in candidates)

    return Ruling(discharged=list(filter(is_matched, record.case.criteria.patterns)))


def _is_level(statistic: str) -> bool:
    """A spread may be 0."""
    return statistic == "mean" or (statistic.startswith("p") and statistic[1:2].isdigit())
