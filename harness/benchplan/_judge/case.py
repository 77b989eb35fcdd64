"""The verdict on one attempt. A pass is earned: each obligation needs a judge to discharge it."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._judge.allowances import judge_limits, judge_quarantined_series, judge_waivers
from benchplan._judge.checks import judge_accuracy_table, judge_checks, shown_checks
from benchplan._judge.correctness import judge_outputs, output_results
from benchplan._judge.launches import (
    device_faults,
    disturbed,
    judge_health,
    launch_fault,
    table_may_explain,
)
from benchplan._judge.record import Record, Ruling
from benchplan._judge.soundness import (
    judge_patterns,
    judge_sample_counts,
    judge_soundness,
    lacks_the_workloads_series,
    unnamed_own_series,
)
from benchplan._judge.timing import efficiency, judge_identical, judge_stored_timing, typical
from benchplan._judge.wording import first_few
from benchplan._model.case import EVERY_MODEL
from benchplan._model.experiment import Experiment
from benchplan._model.matching import selected
from benchplan._model.obligations import LAUNCH, TIMING, Obligation
from benchplan._model.observation import Observation
from benchplan._model.outputs import output_matches
from benchplan._model.references import References
from benchplan._model.series import COMPILE, EXECUTION
from benchplan._model.verdict import Comparison, Finding, Severity, Verdict, status_of

_EMPTY_SHARD = "this shard is empty: it had nothing to measure, and has no reference"


def judge(
    experiment: Experiment, observations: list[Observation], references: References, shard: int = 0
) -> Verdict:
    """Holds the launches to `case.obligations`. It reads no file, and changes no argument."""
    if faults := device_faults(observations):
        launches = [item.launch for item in observations]
        return replace(unmeasured(experiment, faults, excusable=False), launches=launches)
    record = Record(experiment, observations, references)
    if shard > 0 and _is_empty(record):
        return unmeasured(experiment, [Finding("excused", "empty", _EMPTY_SHARD)])
    try:
        measured, _ = record.treatment, record.control
    except ValueError as error:
        return unmeasured(experiment, [Finding("error", "result", str(error))])

    ruling = _rule(record)
    waivers, findings = judge_waivers(record, ruling)
    ruling.findings += findings
    if ruling.new:
        message = f"these are new, so nothing was there to compare: {first_few(ruling.new)}"
        ruling.findings.append(Finding("note", "new", message))
    is_green = status_of(ruling.findings) in ("PASS", "SKIP")
    if is_green and ruling.comparisons and (why := disturbed(observations)):
        ruling.findings.append(record.inconclusive(why))
    ruling.findings[:0] = judge_health(observations)
    # A launch that was stopped says nothing of the workload, and Bazel would cache an excuse.
    excusable = all(item.ending.how != "abandoned" for item in observations)
    verdict = replace(
        unmeasured(experiment, ruling.findings, excusable),
        series=[*measured.series, *unnamed_own_series(record)],
        waivers=waivers,
        lost=ruling.lost,
        checks=shown_checks(record),
        outputs=output_results(record),
        launches=[item.launch for item in observations],
        execution_duration=typical(measured.series, EXECUTION),
        compile_duration=typical(measured.series, COMPILE),
        efficiency=efficiency(record),
        patterns=_matched_patterns(record),
    )
    if experiment.paired and ruling.comparisons:
        verdict.false_alarm_rate = experiment.criteria.false_alarm_rate
    return _with_comparisons(verdict, ruling.comparisons)


def unmeasured(experiment: Experiment, findings: list[Finding], excusable: bool = True) -> Verdict:
    """Returns a verdict of findings alone. Unless `excusable`, no option makes it green."""
    criteria = experiment.criteria
    status = status_of(findings, (criteria.skip or experiment.is_quarantined) and excusable)
    if quarantine := criteria.quarantine:
        by_series = any(finding.kind == "quarantine" for finding in findings)
        excuses = by_series or (experiment.is_quarantined and status == "SKIP")
        severity: Severity = "excused" if excuses else "note"
        findings = [*findings, Finding(severity, "quarantine", quarantine.words)]
    return Verdict(status=status, soft_fail=criteria.soft_fail and excusable, findings=findings)


def _is_empty(record: Record) -> bool:
    def has_nothing(item: Observation) -> bool:
        unreadable = item.problem and not item.empty
        outputs = item.outputs and item.outputs.has_files
        found = selected(item.measured.series) or item.measured.checks or outputs
        return item.completed and not unreadable and not found

    criteria, observations = record.experiment.criteria, record.observations
    if criteria.results_optional or record.references.any_stored or not observations:
        return False
    owes_results = criteria.timing or any(item.empty or item.outputs for item in observations)
    return owes_results and all(map(has_nothing, observations))


def _rule(record: Record) -> Ruling:
    experiment = record.experiment
    faults = [
        (item, fault) for item in record.observations if (fault := launch_fault(experiment, item))
    ]
    explicable = [fault for item, fault in faults if table_may_explain(experiment, item, fault)]
    # What the control is known to do must not excuse what the treatment does.
    waived = [f for item, f in faults if item.side == "control" and f.severity == "excused"]
    fatal = [fault for _, fault in faults if fault not in explicable and fault not in waived]
    if fatal:
        # Nothing more can be asked of these launches, but what they did show still counts.
        shown = _joined([judge_soundness(record), judge_checks(record), judge_outputs(record)])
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
            judge_checks(record),
            judge_outputs(record),
            judge_accuracy_table(record),
        ]
    )
    if not waived and lacks_the_workloads_series(record):
        ruling.discharged = [item for item in ruling.discharged if item != TIMING]
    if not _rows_explain_a_crash(experiment, ruling.findings):
        ruling.findings += explicable
    ruling.findings += [
        _unmet(item) for item in experiment.obligations if item not in ruling.discharged
    ]
    return ruling


def _judge_timing(record: Record) -> Ruling:
    optional = record.experiment.criteria.timing_optional
    if optional and not record.judged([*record.control.series, *record.treatment.series]):
        return Ruling(discharged=[TIMING])
    if record.experiment.identical:
        return judge_identical(record)
    if not record.experiment.paired:
        return judge_stored_timing(record)
    from benchplan._judge.control import judge_paired_timing

    return judge_paired_timing(record)


def _judge_by_rules(record: Record) -> Ruling:
    rulings = []
    if record.experiment.criteria.limits:
        rulings.append(judge_limits(record))
    if record.experiment.quarantined_metrics:
        rulings.append(judge_quarantined_series(record))
    return _joined(rulings)


def _without_control(excuses: list[Finding]) -> Ruling:
    return Ruling(excuses[:1], [TIMING, Obligation("outputs", "control")])


def _joined(rulings: list[Ruling]) -> Ruling:
    return Ruling(
        [finding for ruling in rulings for finding in ruling.findings],
        [obligation for ruling in rulings for obligation in ruling.discharged],
        [row for ruling in rulings for row in ruling.comparisons],
        [item for ruling in rulings for item in ruling.new],
        [item for ruling in rulings for item in ruling.lost],
    )


def _rows_explain_a_crash(experiment: Experiment, findings: list[Finding]) -> bool:
    # Where no model is named, a known failure cannot show that the table was finished.
    unnamed = experiment.accuracy is not None and EVERY_MODEL in experiment.accuracy.models
    harmless = ("note", "excused") if unnamed else ("note",)
    return any(item.kind == "accuracy" and item.severity not in harmless for item in findings)


def _unmet(obligation: Obligation) -> Finding:
    if obligation.required:
        return Finding("error", "result", obligation.unmet)
    return Finding("note", "pattern", obligation.unmet)


def _matched_patterns(record: Record) -> dict[str, dict[str, bool]]:
    """A run that gave nothing says nothing of the patterns."""
    criteria, matched = record.experiment.criteria, judge_patterns(record).discharged
    patterns: dict[str, dict[str, bool]] = {}
    for pattern in criteria.patterns if record.treatment.series else ():
        patterns.setdefault(pattern.option, {})[pattern.subject] = pattern in matched
    summaries = [item.outputs for item in record.observations if item.outputs]
    names = {name for summary in summaries for name in summary.names or ()}
    for pattern in criteria.output_patterns if names else ():
        found = any(output_matches(name, pattern.subject) for name in names)
        patterns.setdefault(pattern.option, {})[pattern.subject] = found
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
