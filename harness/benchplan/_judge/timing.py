"""Judges timing against a stored reference."""

from __future__ import annotations

from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import compare_in, findings_for, row_findings, worst_first
from benchplan._judge.soundness import flawed_series
from benchplan._model.case import Case
from benchplan._model.finer_series import refined
from benchplan._model.matching import identity, pair_up
from benchplan._model.obligations import TIMING
from benchplan._model.series import EXECUTION, Series
from benchplan._model.verdict import Comparison, Finding


def judge_stored_timing(record: Record) -> Ruling:
    case, baseline = record.case, record.references.timing
    if not case.criteria.timing or case.control:
        return Ruling()
    current = record.judged(record.treatment.series)
    if baseline is None:
        # An accuracy table has no timing to store.
        needed = current or not record.treatment.checks
        problems = record.reference_problems("timing") if needed else []
        return Ruling(problems, [TIMING] if current and problems else [])
    if not current:
        return Ruling()
    stored = record.judged(refined(baseline.series, record.treatment.series))
    rows = worst_first([_compare(case, *pair) for pair in pair_up(stored, current)])
    findings = comparison_findings(record, rows) + unlike_keys(stored, current)
    findings += [
        Finding("error", "golden", f"{row.name} has no stored value; run `accept` to store one")
        for row in rows
        if row.verdict == "added" and row.name in case.own_series
    ]
    if baseline.hardware and record.references.hardware not in ("", baseline.hardware):
        findings.append(_other_hardware(baseline.hardware, record.references.hardware))
    return Ruling(findings, [TIMING], rows)


def _compare(case: Case, old: Series | None, new: Series | None) -> Comparison:
    row = compare_in(case, old, new)
    waiver = case.waiver_for(new) if new and row.verdict == "slower" else None
    if waiver and row.slowdown and row.slowdown <= waiver.up_to[row.title]:
        row.excuse = "waiver"
    return row


def judge_identical(record: Record) -> Ruling:
    """A build is no slower than itself, but it must still give what would have been timed."""
    launched = "alone, for its limits," if record.case.criteria.limits else "once, for its"
    message = (
        "not timed, as the control has the treatment's own bytes, environment and command; "
        f"launched {launched} results and outputs"
    )
    timeable = record.judged(record.treatment.series)
    return Ruling([Finding("note", "identical", message)], [TIMING] if timeable else [])


def comparison_findings(record: Record, rows: list[Comparison]) -> list[Finding]:
    """Leaves out the series that have been refused already as no measurements."""
    flawed = flawed_series(record)
    if not flawed:
        return findings_for(rows)
    return row_findings([row for row in rows if identity(row) not in flawed])


def unlike_keys(reference: list[Series], current: list[Series]) -> list[Finding]:
    """Warns where one side gives its time under one key, and the other only under another."""
    findings = []
    keyed = [series for series in current if series.variants]
    for old, new in pair_up(reference, keyed) if keyed else ():
        if old and new and old.variants and old.variants.keys().isdisjoint(new.variants):
            message = (
                f"`{next(iter(new.variants))}` is held against the reference's "
                f"`{next(iter(old.variants))}`, which may be another quantity; write the same key"
            )
            findings.append(Finding("note", "resolution", message))
    return findings


def efficiency(record: Record) -> float | None:
    """Returns the speed for each GFLOP/s of this platform, over that of the baseline platform."""
    case, baseline = record.case, record.references.efficiency
    flops, baseline_flops = case.platform.flops, case.criteria.baseline_flops
    theirs = typical(baseline.series, EXECUTION) if baseline else None
    ours = typical(record.treatment.series, EXECUTION)
    if theirs and ours and flops and baseline_flops:
        return (theirs * baseline_flops) / (ours * flops)
    return None


def typical(series_list: list[Series], name: str) -> float | None:
    return next((series.typical for series in series_list if series.name == name), None)


def _other_hardware(stored: str, current: str) -> Finding:
    message = f"the baseline was measured on other hardware ({stored}) than this run ({current})"
    return Finding("note", "hardware", message, stored, current)
