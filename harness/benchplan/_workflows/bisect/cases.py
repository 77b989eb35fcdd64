"""Turns a question into a case that the runner knows, and its reports into the answer."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._model.changes import changes_in
from benchplan._model.obligations import CORRECTNESS
from benchplan._model.report import Report
from benchplan._model.verdict import WRONG_KINDS, Finding
from benchplan._workflows.bisect.questions import Answer, Question, Slowed
from benchplan._workflows.commits.taken import with_treatment_on_both_sides


def case_for(question: Question, case: Case) -> Case:
    """Nothing that would excuse a change, or profile it, has a place in the search for it."""
    criteria = replace(
        case.criteria, patterns=[], limits=[], quarantine=None, skip=False, soft_fail=False
    )
    case = with_treatment_on_both_sides(case)
    case = replace(case, criteria=criteria, waivers=[], retry=0, explain_minutes=0)
    return _for_outputs(case) if question.about == "outputs" else _for_timing(question, case)


def answer_to(question: Question, reports: list[Report]) -> Answer:
    """`reports` has one for each shard."""
    findings = [finding for report in reports for finding in report.findings]
    faults = [item for item in findings if item.severity in ("error", "failure")]
    answer = _of_outputs(faults) if question.about == "outputs" else _of_timing(question, reports)
    if answer.verdict == "broken" and not answer.reason:
        reasons = [item.message for item in faults] or ["it gives none of the series to time"]
        answer = replace(answer, reason=reasons[0])
    return replace(answer, launches=sum(len(report.launches) for report in reports))


def _for_outputs(case: Case) -> Case:
    sampling = replace(case.sampling, warmup=0, min_samples=0)
    case = replace(case, criteria=replace(case.criteria, timing=False), sampling=sampling)
    return case if case.needs_control_outputs else replace(case, control=None)


def _for_timing(question: Question, case: Case) -> Case:
    criteria = replace(
        case.criteria,
        timing=True,
        outputs=False,
        control_outputs=False,
        tolerance=question.tolerance,
        tolerances={} if question.series else case.criteria.tolerances,
        false_alarm_rate=question.false_alarm_rate / case.shards,
    )
    pairs = max(question.max_pairs, case.sampling.max_pairs * question.effort)
    return replace(
        case,
        criteria=criteria,
        reading=replace(case.reading, metrics=list(question.series) or case.reading.metrics),
        sampling=replace(case.sampling, max_pairs=pairs, only_metrics=bool(question.series)),
        timeout_minutes=case.timeout_minutes * question.effort,
    )


def _of_outputs(faults: list[Finding]) -> Answer:
    if wrong := [f for f in faults if f.severity == "failure" and f.kind in WRONG_KINDS]:
        return Answer("wrong", reason=wrong[0].message)
    # Neither a missing golden nor a case that has only times is the commit's fault.
    faults = [item for item in faults if item.message != CORRECTNESS.unmet]
    if broken := [item for item in faults if item.kind != "golden"]:
        return Answer("broken", reason=broken[0].message)
    return Answer("same", reason=faults[0].message if faults else "")


def _of_timing(question: Question, reports: list[Report]) -> Answer:
    changes = [change for report in reports for change in changes_in(report) if change.is_compared]
    changes.sort(key=lambda change: change.rank)
    slowed = [
        Slowed(change.row.title, change.row.slowdown, change.row.interval, change.words)
        for change in changes
        if change.row.verdict == "slower"
    ]
    if slowed:
        return Answer("slower", slowed)
    # A series that was not timed must not pass for one that is no slower.
    if not changes or set(question.series) - {change.row.title for change in changes}:
        return Answer("broken")
    if not question.series and any(map(_ended_badly, reports)):
        return Answer("broken")
    undecided = any(change.row.verdict == "inconclusive" for change in changes)
    return Answer("inconclusive" if undecided else "same")


def _ended_badly(report: Report) -> bool:
    return report.status in ("FAIL", "ERROR") and not report.comparisons
