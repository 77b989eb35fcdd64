"""The verdict on one attempt. A pass is earned: each obligation needs a judge to discharge it."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._judge.accuracy import judge_rows
from benchplan._judge.checks import judge_checks, shown_checks
from benchplan._judge.health import device_faults, judge_health
from benchplan._judge.launches import launch_fault, table_may_explain
from benchplan._judge.outputs import judge_outputs
from benchplan._judge.own_series import lacks_the_workloads_series, unnamed_own_series
from benchplan._judge.record import Record, Ruling
from benchplan._judge.soundness import judge_patterns, judge_sample_counts, judge_soundness
from benchplan._judge.timing import efficiency, judge_identical, judge_stored_timing, typical
from benchplan._model.case import EVERY_MODEL, Case
from benchplan._model.matching import selected
from benchplan._model.obligations import LAUNCH, TIMING, Obligation
from benchplan._model.observation import Observation
from benchplan._model.outputs import OutputResult
from benchplan._model.references import References
from benchplan._model.rules import WaiverUse
from benchplan._model.series import COMPILE, EXECUTION
from benchplan._model.verdict import Comparison, Finding, Severity, Verdict, status_of

_EMPTY_SHARD = "this shard is empty: it had nothing to measure, and has no reference"


def judge(
    case: Case, observations: list[Observation], references: References, shard: int = 0
) -> Verdict:
    """Holds the launches to `case.obligations`. It reads no file, and changes no argument."""
    if case.mistakes:
        return unmeasured(case, [Finding("error", "setup", text) for text in case.mistakes])
    if faults := device_faults(observations):
        launches = [item.launch for item in observations]
        return replace(unmeasured(case, faults, excusable=False), launches=launches)
    record = Record(case, observations, references)
    if shard > 0 and _is_empty(record):
        return unmeasured(case, [Finding("excused", "empty", _EMPTY_SHARD)])
    try:
        measured, _ = record.treatment, record.control
    except ValueError as error:
        return unmeasured(case, [Finding("error", "result", str(error))])

    ruling = _rule(record)
    waivers: list[WaiverUse] = []
    if case.waivers:
        from benchplan._judge.waivers import judge_waivers

        waivers, findings = judge_waivers(case, ruling.comparisons)
        ruling.findings += findings
    ruling.findings[:0] = judge_health(observations)
    # A launch that was stopped says nothing of the workload, and Bazel would cache an excuse.
    excusable = all(item.ending.how != "abandoned" for item in observations)
    verdict = replace(
        unmeasured(case, ruling.findings, excusable),
        series=[*measured.series, *unnamed_own_series(record)],
        waivers=waivers,
        checks=shown_checks(record),
        outputs=_output_results(record),
        launches=[item.launch for item in observations],
        execution_duration=typical(measured.series, EXECUTION),
        compile_duration=typical(measured.series, COMPILE),
        efficiency=efficiency(record),
        patterns=_matched_patterns(record),
    )
    if case.paired and ruling.comparisons:
        verdict.false_alarm_rate = case.criteria.false_alarm_rate
    return _with_comparisons(verdict, ruling.comparisons)


def unmeasured(case: Case, findings: list[Finding], excusable: bool = True) -> Verdict:
    """Returns a verdict of findings alone. Unless `excusable`, no option makes it green."""
    criteria = case.criteria
    status = status_of(findings, (criteria.skip or case.is_quarantined) and excusable)
    if quarantine := criteria.quarantine:
        by_series = any(finding.kind == "quarantine" for finding in findings)
        excuses = by_series or (case.is_quarantined and status == "SKIP")
        severity: Severity = "excused" if excuses else "note"
        findings = [*findings, Finding(severity, "quarantine", quarantine.words)]
    return Verdict(status=status, soft_fail=criteria.soft_fail and excusable, findings=findings)


def _is_empty(record: Record) -> bool:
    def has_nothing(item: Observation) -> bool:
        unreadable = item.problem and not item.empty
        outputs = any(summary.shape is not None for summary in item.outputs)
        outputs |= bool(item.named and (item.named.names or item.named.problem))
        found = selected(item.measured.series) or item.measured.checks or outputs
        return item.completed and not unreadable and not found

    criteria, observations = record.case.criteria, record.observations
    if criteria.results_optional or record.references.any_stored or not observations:
        return False
    owes_results = criteria.timing or any(
        item.empty or item.outputs or item.named for item in observations
    )
    return owes_results and all(map(has_nothing, observations))


def _rule(record: Record) -> Ruling:
    case = record.case
    faults = [(item, fault) for item in record.observations if (fault := launch_fault(case, item))]
    explicable = [fault for item, fault in faults if table_may_explain(case, item, fault)]
    # What the control is known to do must not excuse what the treatment does.
    waived = [f for item, f in faults if item.side == "control" and f.severity == "excused"]
    fatal = [fault for _, fault in faults if fault not in explicable and fault not in waived]
    if fatal:
        # Nothing more can be asked of these launches, but what they did show still counts.
        shown = _joined([judge_soundness(record), _judge_correctness(record)])
        return Ruling(list(dict.fromkeys([*fatal, *shown.findings])))

    ruling = _joined(
        [
            Ruling(discharged=[LAUNCH] if record.launches("treatment") else []),
            judge_soundness(record),
            judge_sample_counts(record),
            judge_patterns(record),
            _without_control(waived) if waived else _judge_timing(record),
            _judge_by_rules(record),
            Ruling(record.reference_problems("efficiency")),
            _judge_correctness(record),
            judge_rows(record),
        ]
    )
    if not waived and lacks_the_workloads_series(record):
        ruling.discharged = [item for item in ruling.discharged if item != TIMING]
    if not _rows_explain_a_crash(case, ruling.findings):
        ruling.findings += explicable
    ruling.findings += [_unmet(item) for item in case.obligations if item not in ruling.discharged]
    return ruling


def _judge_timing(record: Record) -> Ruling:
    optional = record.case.criteria.timing_optional
    if optional and not record.judged([*record.control.series, *record.treatment.series]):
        return Ruling(discharged=[TIMING])
    if record.case.control_is_identical:
        return judge_identical(record)
    if not record.case.paired:
        return judge_stored_timing(record)
    from benchplan._judge.control import judge_paired_timing

    return judge_paired_timing(record)


def _judge_correctness(record: Record) -> Ruling:
    rulings = [judge_outputs(record), judge_checks(record)]
    if any(item.named for item in record.observations):
        from benchplan._judge.named_outputs import judge_named_outputs

        rulings.append(judge_named_outputs(record))
    return _joined(rulings)


def _output_results(record: Record) -> list[OutputResult]:
    if not any(item.named for item in record.observations):
        return []
    from benchplan._judge.named_outputs import output_results

    return output_results(record)


def _judge_by_rules(record: Record) -> Ruling:
    rulings = []
    if record.case.criteria.limits:
        from benchplan._judge.limits import judge_limits

        rulings.append(judge_limits(record))
    if record.case.quarantined_metrics:
        from benchplan._judge.quarantine import judge_quarantined_series

        rulings.append(judge_quarantined_series(record))
    return _joined(rulings)


def _without_control(excuses: list[Finding]) -> Ruling:
    return Ruling(excuses[:1], [TIMING, Obligation("outputs", "control")])


def _joined(rulings: list[Ruling]) -> Ruling:
    return Ruling(
        [finding for ruling in rulings for finding in ruling.findings],
        [obligation for ruling in rulings for obligation in ruling.discharged],
        [row for ruling in rulings for row in ruling.comparisons],
    )


def _rows_explain_a_crash(case: Case, findings: list[Finding]) -> bool:
    # Where no model is named, a known failure cannot show that the table was finished.
    unnamed = case.accuracy is not None and EVERY_MODEL in case.accuracy.models
    harmless = ("note", "excused") if unnamed else ("note",)
    return any(item.kind == "accuracy" and item.severity not in harmless for item in findings)


def _unmet(obligation: Obligation) -> Finding:
    if obligation.required:
        return Finding("error", "result", obligation.unmet)
    return Finding("note", "pattern", obligation.unmet)


def _matched_patterns(record: Record) -> dict[str, dict[str, bool]]:
    if not record.treatment.series:  # A run that gave nothing says nothing of the patterns.
        return {}
    matched = judge_patterns(record).discharged
    patterns: dict[str, dict[str, bool]] = {}
    for pattern in record.case.criteria.patterns:
        patterns.setdefault(pattern.kind, {})[pattern.subject] = pattern in matched
    return patterns


def _with_comparisons(verdict: Verdict, comparisons: list[Comparison]) -> Verdict:
    """Adds the rows, and the worst of them as the case's ratio."""
    verdict = replace(verdict, comparisons=comparisons)
    for row in comparisons:
        if row.name == EXECUTION and row.current is not None:
            verdict.execution_duration, verdict.reference_duration = row.current, row.reference
    # Whether a change in a guessed direction is for the better is not known.
    rated = [
        (row, row.slowdown) for row in comparisons if row.slowdown and row.verdict != "changed"
    ]
    if rated:
        worst, slowdown = max(rated, key=lambda item: (item[0].verdict == "slower", item[1]))
        verdict.ratio = 1 / slowdown
        if worst.interval:
            verdict.interval = [1 / bound if bound else None for bound in reversed(worst.interval)]
    return verdict
