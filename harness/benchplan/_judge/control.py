"""Judges timing against a control, from what the gate makes of the pairs."""

from __future__ import annotations

import math

from msgspec.structs import replace

from benchplan._gate.evidence import Result
from benchplan._judge.pairs import STAND_IN_FOR_ZERO, PairedTrial, subject_of
from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import compare_in, heeding_a_guess, on_shared_key, worst_first
from benchplan._judge.soundness import flawed_series
from benchplan._judge.timing import comparison_findings, unlike_keys
from benchplan._judge.wording import capped
from benchplan._model.case import Case
from benchplan._model.direction import higher_is_better, is_speed, is_time
from benchplan._model.matching import identity, pair_up
from benchplan._model.obligations import TIMING
from benchplan._model.scale import scale_of
from benchplan._model.series import Series
from benchplan._model.statistics import diff_summary, summarize
from benchplan._model.units import conversion
from benchplan._model.verdict import Comparison, Finding

# In tolerances. A slowdown past this, in every pair, is not excused for want of pairs.
_GLARING = 5


def judge_paired_timing(record: Record) -> Ruling:
    case = record.case
    pairs = list(zip(record.measured("control"), record.measured("treatment"), strict=False))
    old, new = record.judged(record.control.series), record.judged(record.treatment.series)
    if not pairs or not new:
        return Ruling()
    paired = PairedTrial(case, *pairs[0])
    for pair in pairs:
        paired.add(*pair)
    if paired.problem:
        if flawed_series(record):  # That is the problem, and it has its finding.
            return Ruling(discharged=[TIMING])
        return Ruling([Finding("error", "result", paired.problem)], [TIMING])

    results = paired.results()
    rows = worst_first(
        [
            _compare(reference, current, results.get(identity(current)) if current else None, case)
            for reference, current in pair_up(old, new)
        ]
    )
    gated = [(series, results[identity(series)]) for series in new if identity(series) in results]
    lost = [record.vanished(f"only the control gives {r.title}") for r in rows if _is_lost(r)]
    findings = [
        *comparison_findings(record, [row for row in rows if not _is_lost(row)]),
        *capped(lost, "series that only the control gives"),
        *_undecided(record, gated, paired.trial.pairs_to_fail),
        *_ties(case, gated),
        *unlike_keys(old, new),
    ]
    return Ruling(findings, [TIMING], rows)


def _is_lost(row: Comparison) -> bool:
    return row.verdict == "missing"


def _compare(
    reference: Series | None, current: Series | None, result: Result | None, case: Case
) -> Comparison:
    row = compare_in(case, reference, current)
    if reference is None or current is None or row.verdict == "invalid":
        return row
    reference, current = on_shared_key(reference, current)
    scale = conversion(reference.unit, current.unit)
    values = [value * scale for value in reference.values]
    summary = summarize(values, case.reading.statistics) or {
        name: value * scale if value and name != "cv" else value
        for name, value in reference.summary.items()
    }
    row = replace(
        row,
        control_values=values,
        control_per_launch=reference.per_launch,
        control_summary=summary,
        diff_summary=diff_summary(current.summary, summary),
    )
    if result is None:
        note = "the first pair of launches did not both give it"
        return replace(row, verdict="invalid", slowdown=None, note=note)
    row = replace(row, verdict=result.verdict, pairs=result.pairs, note="")
    if row.slowdown is not None:  # Else one side is 0, and there is no ratio to give.
        row.slowdown = result.ratio
        row.interval = [bound if 0 < bound < math.inf else None for bound in result.interval]
    if case.waiver_for(current) and result.verdict in ("same", "faster"):
        # The gate has only ruled out more than the waiver accepts.
        is_used = result.ratio > 1 + case.tolerance_for(current)
        row.verdict, row.excuse = ("slower", "waiver") if is_used else ("same", "")
    return heeding_a_guess(row, current, case.reading.direction)


def _undecided(
    record: Record, gated: list[tuple[Series, Result]], pairs_to_fail: int
) -> list[Finding]:
    case = record.case
    undecided = [item for item in gated if item[1].verdict == "inconclusive"]
    if not undecided or any(result.verdict == "slower" for _, result in gated):
        return []
    undecided.sort(key=lambda item: -item[1].ratio)
    series, result = undecided[0]
    others = f" and {len(undecided) - 1} more" if len(undecided) > 1 else ""
    start = f"inconclusive after {result.pairs} pairs"
    estimate = f"{series.title} {_standing(case, series, result)}{others}"
    if result.pairs >= pairs_to_fail:
        remedy = "raise `max_pairs` or `timeout`, or use a quieter machine"
        return [record.inconclusive(f"{start}: {estimate}; {remedy}")]

    remedy = f"raise `timeout` to make time for {pairs_to_fail} pairs"
    if case.sampling.max_pairs < pairs_to_fail:
        remedy = f"raise `max_pairs` to {pairs_to_fail} or more"
        if result.pairs < case.sampling.max_pairs:
            remedy += ", and `timeout` with it"
    for series, result in undecided:
        if _is_glaring(case, series, result):
            message = (
                f"{series.title} was worse in every pair, {_standing(case, series, result)}, but "
                f"the gate stopped after {result.pairs}, before it could say `slower`; {remedy}"
            )
            return [Finding("error", "inconclusive", message)]
    return [record.inconclusive(f"{start}: {estimate}; this case could not have failed: {remedy}")]


def _standing(case: Case, series: Series, result: Result) -> str:
    if STAND_IN_FOR_ZERO in (*result.control, *result.treatment):
        return "with 0 on one side"
    return f"at {scale_of(series, case.reading.direction).say(result.ratio)}"


def _is_glaring(case: Case, series: Series, result: Result) -> bool:
    higher = higher_is_better(series, case.reading.direction)
    pairs = zip(result.control, result.treatment, strict=True)
    always_worse = all(new < old if higher else new > old for old, new in pairs)
    accepted = subject_of(case, series).accepted
    return always_worse and result.ratio > accepted * (1 + _GLARING * case.tolerance_for(series))


def _ties(case: Case, gated: list[tuple[Series, Result]]) -> list[Finding]:
    """Counts may tie; times do so only if their clock is too coarse to show a change."""
    notes = [
        Finding(
            "note",
            "resolution",
            f"all {result.pairs} pairs tie in {series.title}, so its timer may be too coarse to "
            "show a slowdown; print more digits, or time more work",
        )
        for series, result in gated
        if result.control == result.treatment
        and (is_time(series) or is_speed(series, case.reading.direction))
    ]
    return capped(notes, "series in which all pairs tie")
