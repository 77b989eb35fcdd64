"""Judges what the plan allows or forbids by name: limits, quarantines and waivers."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import anything_compared, compare_in, unusable, worst_first
from benchplan._judge.wording import capped, describe, first_few, quantity, words_for
from benchplan._model import units
from benchplan._model.direction import is_speed, is_time
from benchplan._model.experiment import Experiment
from benchplan._model.matching import identity, matches, selected
from benchplan._model.obligations import TIMING
from benchplan._model.rules import TRUSTED_SPEED_UP, Limit, Waiver, WaiverState, WaiverUse
from benchplan._model.series import Series
from benchplan._model.statistics import pooled_level
from benchplan._model.verdict import Comparison, Finding

# Keeps a value that is exactly at its limit within it, whatever the conversion's rounding.
_ROUNDING = 1e-12


def judge_limits(record: Record) -> Ruling:
    """A limit that matches nothing is an obligation that is left over."""
    experiment = record.experiment
    findings = []
    for limit in experiment.criteria.limits:
        for series in selected(record.treatment.series, [limit.pattern]):
            try:
                finding = _breach(experiment, series, limit)
            except ValueError as error:
                message = f"{series.title} cannot be held against its limit: {error}"
                finding = Finding("error", "result", message)
            if finding and any(
                matches(series, pattern) for pattern in experiment.quarantined_metrics
            ):
                finding = Finding("excused", "quarantine", finding.message)
            findings += [finding] if finding else []
    return Ruling(capped(findings, "series that do not keep to their limits"))


def _breach(experiment: Experiment, series: Series, limit: Limit) -> Finding | None:
    value, unit = _value(experiment, series, limit), limit.unit or series.unit
    excess = value - limit.value if limit.bound == "max" else limit.value - value
    if excess <= abs(limit.value) * _ROUNDING:
        return None
    side, wanted = ("over", "at most") if limit.bound == "max" else ("under", "at least")
    got, bound = quantity(value, unit), quantity(limit.value, unit)
    message = f"{series.title} is {got}, {side} its limit of {bound}"
    return Finding("failure", "limit", message, f"{wanted} {bound}", got)


def _value(experiment: Experiment, series: Series, limit: Limit) -> float:
    """Returns it in the limit's unit. One slow sample is noise, but one allocation is a fact."""
    direction, statistic = experiment.reading.direction, experiment.criteria.launch_statistic
    if series.problem:
        raise ValueError(series.problem)
    if series.values and not (is_time(series) or is_speed(series, direction)):
        value = max(series.values) if limit.bound == "max" else min(series.values)
    elif why := unusable(series, direction, statistic):
        raise ValueError(why)
    else:
        value = pooled_level(series, statistic) or 0
    if limit.unit and (limit.value or series.unit):
        return value * units.conversion(series.unit, limit.unit)
    has_scale = units.is_time(series.unit) or units.is_size(series.unit)
    if limit.value and (has_scale or units.is_per_time(series.unit)):
        raise ValueError(f"give that a unit, such as `{limit.value:g} {series.unit}`")
    return value


def judge_quarantined_series(record: Record) -> Ruling:
    """They stay out of the gate, where a noisy one would use up every pair, and are only shown."""
    experiment, reference = record.experiment, record.reference_series
    old, new = _quarantined(record, reference), _quarantined(record, record.treatment.series)
    if not experiment.criteria.timing or not (old or new):
        return Ruling()
    rows = worst_first(
        [replace(compare_in(experiment, *p), excuse="quarantine") for p in record.pair(old, new)]
    )
    findings = [
        Finding("excused", "quarantine", f"{describe(row)}, in quarantine")
        for row in rows
        if row.verdict in ("slower", "changed", "invalid", "missing")
    ]
    # A series that only the reference gives is still owed.
    if record.judged([*reference, *record.treatment.series]):
        discharged = []
    else:
        discharged = [TIMING]
        findings = findings or [Finding("excused", "quarantine", "every series is quarantined")]
    compared = [row for row in rows if anything_compared([row])]
    return Ruling(capped(findings, "quarantined series"), discharged, compared)


def _quarantined(record: Record, series_list: list[Series]) -> list[Series]:
    judged = set(map(identity, record.judged(series_list)))
    chosen = selected(series_list, record.experiment.reading.metrics)
    return [series for series in chosen if identity(series) not in judged]


def judge_waivers(record: Record, ruling: Ruling) -> tuple[list[WaiverUse], list[Finding]]:
    """The judges of timing have marked the rows that a waiver excuses."""
    experiment, owed = record.experiment, ruling.lost
    unproved = [row for row in ruling.comparisons if row.unproved]
    uses, findings = [], []
    for waiver in experiment.waivers:
        own = [
            row
            for row in ruling.comparisons
            if row.verdict == "slower"
            and row.excuse != "quarantine"
            and experiment.waiver_for(Series(row.name, row.params)) is waiver
        ]
        accepted = set(waiver.lost if waiver.holds else ())
        lost = [item for item in owed if item in accepted]
        owed = [item for item in owed if item not in accepted]
        trusted = set(waiver.faster if waiver.holds else ())
        faster = [row.title for row in unproved if row.title in trusted]
        unproved = [row for row in unproved if row.title not in trusted]
        state = _state(waiver, own, lost + faster)
        uses.append(
            WaiverUse(waiver.file, waiver.reason, waiver.up_to, state, waiver.lost, waiver.faster)
        )
        findings += capped([_finding(waiver, row) for row in own], "waived series")
        if lost:
            message = f"lost, and waived: {first_few(lost)}: {waiver.reason}"
            findings.append(Finding("excused", "waiver", message))
        if faster:
            message = f"much faster without proof, and waived: {first_few(faster)}: {waiver.reason}"
            findings.append(Finding("excused", "waiver", message))
        if state == "spent":
            message = f"{waiver.file} excuses nothing here, as it was made for another base"
            findings.append(Finding("note", "waiver", message))
    if owed:
        source, other = ("control", "") if experiment.control else ("baseline", "`accept`, or ")
        message = (
            f"lost: {first_few(owed)}, which only the {source} gives; "
            f"if that is meant, run {other}`{record.references.waive}`"
        )
        findings.append(Finding("failure", "lost", message))
    if unproved:
        findings.append(_unproved(record, unproved))
    return uses, findings


def _unproved(record: Record, rows: list[Comparison]) -> Finding:
    changes = [f"{row.title} {words_for(row).say(row.slowdown or 1)}" for row in rows]
    judged = "" if record.experiment.criteria.outputs else ", and let `compare` judge outputs"
    message = (
        f"{first_few(changes)}: a speed-up of more than {TRUSTED_SPEED_UP}x may be work that is no "
        "longer done; to prove it, give `bench.time` a `setup` that returns other values each "
        f"time and a `reference`{judged}, or run `{record.references.waive}`"
    )
    return Finding("error", "unproved", message)


def _state(waiver: Waiver, rows: list[Comparison], others: list[str]) -> WaiverState:
    if not waiver.holds:
        return "spent"
    if not (rows or others):
        return "idle"
    return "applied" if all(row.excuse for row in rows) else "exceeded"


def _finding(waiver: Waiver, row: Comparison) -> Finding:
    accepted = words_for(row).say(waiver.up_to[row.title])
    if row.excuse:
        message = f"{describe(row)}, waived up to {accepted}: {waiver.reason}"
        return Finding("excused", "waiver", message)
    message = f"{row.title} is beyond its waiver: {waiver.file} accepts up to {accepted}"
    return Finding("failure", "waiver", message)
