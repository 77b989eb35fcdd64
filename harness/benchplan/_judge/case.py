"""Judges what a case measured, and enters the verdict in its report."""

from __future__ import annotations

import shlex
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.plaidml import COMPILE, EXECUTION, OUTPUT_FILE, RESULT_FILE, read_result
from benchplan._judge import plaidml
from benchplan._judge.goldens import golden_files
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._model.verdict import Comparison, Finding

NO_METRIC = "the workload gave no metric to judge; check its output, and `metrics`"


def judge_case(report: Report, case: Case, results: Path, golden: Path, root: Path) -> None:
    """Judges `report.series`, `report.checks` and the files in `results` against stored files."""
    found = golden_files(case, report.shard, lambda name: (golden / name).is_file())
    files = {role: golden / name for role, name in found.items()}
    typical = {series.name: series.typical for series in report.series}
    report.execution_duration = typical.get(EXECUTION)
    report.compile_duration = typical.get(COMPILE)
    if case.criteria.timing:
        try:
            if "efficiency" in files:
                baseline = read_result(files["efficiency"]).execution_duration
                report.efficiency = plaidml.efficiency(case, baseline, report.execution_duration)
            if case.control is None and case.reading.format == "plaidml":
                _judge_duration(report, case, files.get("reference"))
            elif case.control is None and report.series:
                _judge_series(report, case, files.get("reference"))
        except InputError as error:
            report.findings.append(Finding("error", "golden", str(error)))
    if case.criteria.outputs and case.criteria.precision != "untested":
        wanted = files["outputs"].parent if "outputs" in files else None
        report.findings += plaidml.judge_outputs(wanted, results, case.criteria)
        if wanted is None:
            what = f"golden outputs {case.folder(case.criteria.baseline_platform)}/{OUTPUT_FILE}"
            report.findings.append(_missing(report, what, case.criteria.baseline_platform))
    if case.reading.format == "dynamo" and (case.criteria.outputs or case.criteria.timing):
        report.findings += _judge_rows(report, case, root)
    elif case.criteria.timing and not report.series and case.reading.format != "plaidml":
        report.findings.append(Finding("error", "result", NO_METRIC))


def enter_comparisons(report: Report, comparisons: list[Comparison]) -> None:
    """Stores the rows, and the worst of them as the case's ratio."""
    report.comparisons = comparisons
    rows = [row for row in comparisons if row.slowdown]
    if not rows:
        return
    worst = max(rows, key=lambda row: (row.verdict == "slower", row.slowdown))
    report.ratio = 1 / (worst.slowdown or 1)
    if worst.interval:
        report.interval = [1 / bound if bound else None for bound in reversed(worst.interval)]
    if worst.name == EXECUTION:
        report.reference_duration = worst.reference


def _judge_duration(report: Report, case: Case, path: Path | None) -> None:
    stored = read_result(path) if path else None
    reference = report.reference_duration = stored.execution_duration if stored else None
    current = report.execution_duration
    if not current:
        problem = "is zero" if current == 0 else "is missing"
        message = f"the duration in {RESULT_FILE} {problem}; write `{EXECUTION}`, in seconds"
        report.findings.append(Finding("error", "result", message))
    if not stored or not reference:
        report.findings.append(_missing(report, "reference duration"))
    elif current:
        report.ratio = reference / current
        report.findings += plaidml.judge_duration(reference, current, case.criteria)
        report.findings += _other_hardware(stored.hardware, report.hardware)


def _judge_series(report: Report, case: Case, path: Path | None) -> None:
    from benchplan._formats.stored import read_baseline
    from benchplan._judge.series import compare_series, findings_for, judged

    current = judged(report.series, case.reading)
    if not current:
        report.findings.append(Finding("error", "result", NO_METRIC))
    elif path is None:
        report.findings.append(_missing(report, "baseline"))
    else:
        baseline = read_baseline(path)
        comparisons = compare_series(
            judged(baseline.series, case.reading),
            current,
            case.criteria.series_tolerance,
            case.reading.direction,
        )
        enter_comparisons(report, comparisons)
        report.findings += findings_for(comparisons)
        report.findings += _other_hardware(baseline.hardware, report.hardware)


def _judge_rows(report: Report, case: Case, root: Path) -> list[Finding]:
    from benchplan._formats.expected_status import read_expected_status
    from benchplan._judge.accuracy import judge_accuracy, judge_presence

    wanted = case.accuracy
    models = wanted.models or [case.workload]
    if report.series and not report.checks:
        return judge_presence(report.series, models, wanted.device)
    try:
        path = wanted.expected_status
        known = read_expected_status(root / path, wanted.column) if path else {}
    except InputError as error:
        return [Finding("error", "setup", str(error))]
    return judge_accuracy(report.checks, models, wanted.device, known)


def _missing(report: Report, what: str, platform: str = "") -> Finding:
    package, in_bazel, name = report.label.rpartition(":")
    if platform and platform != report.platform:
        name = f"{report.suite}/{report.workload}/{platform}"
    name = shlex.quote(name)
    accept = f"bazel run {package}:accept -- {name}"
    if not in_bazel:
        accept = f"benchplan accept PLAN {name} --results DIR"
    return Finding("error", "golden", f"Missing {what}; create it with `{accept}`")


def _other_hardware(stored: str, current: str) -> list[Finding]:
    if not stored or not current or stored == current:
        return []
    message = f"the baseline was measured on other hardware ({stored}) than this run ({current})"
    return [Finding("note", "hardware", message, stored, current)]
