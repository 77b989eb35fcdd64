"""Decides what one result changes among the goldens."""

from __future__ import annotations

from pathlib import Path

from benchplan._accept.timing import baseline_update, duration_update
from benchplan._accept.update import Policy, Refusal, Update
from benchplan._base.errors import InputError
from benchplan._formats.plaidml import OUTPUT_FILE, RESULT_FILE
from benchplan._history.samples import faults
from benchplan._judge.goldens import golden_files
from benchplan._judge.series import findings_for
from benchplan._model.baseline import BASELINE_FILE
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._results.result import Result


def owned_files(case: Case) -> set[str]:
    """Returns the names of the stored files that come from this case's own results."""
    paths = golden_files(case, 0, lambda path: path.rpartition("/")[0] == case.folder())
    return {path.rpartition("/")[2] for path in paths.values()}


def decide(case: Case, result: Result, golden: Path, policy: Policy) -> list[Update]:
    """Returns an update for each file that the case owns, or raises Refusal for all of them."""
    report, names = result.report, owned_files(case)
    folder = golden / report.folder
    _check_sound(report, writes_baseline=BASELINE_FILE in names)
    updates = []
    try:
        if OUTPUT_FILE in names:
            from benchplan._accept.outputs import outputs_update

            in_force = golden_files(case, report.shard, lambda path: (golden / path).exists())
            current = golden / in_force["outputs"] if "outputs" in in_force else None
            path = folder / OUTPUT_FILE
            updates.append(outputs_update(case.criteria, result, path, current, policy))
        if RESULT_FILE in names:
            updates.append(duration_update(result, folder / RESULT_FILE, policy))
        if BASELINE_FILE in names:
            updates.append(baseline_update(case, report, folder / BASELINE_FILE, policy))
    except InputError as error:
        raise Refusal(str(error)) from None
    # The time that it takes to get a wrong answer is no reference either.
    for finding in report.findings:
        failed = (finding.kind, finding.severity) == ("correctness", "failure")
        if failed and not policy.replace_outputs:
            raise Refusal.of_outputs(finding.message)
    return updates


def _check_sound(report: Report, writes_baseline: bool) -> None:
    # A vanished row or an unusable reference is what accepting puts right. The new values
    # themselves are checked as they are merged.
    about_baseline = findings_for(report.comparisons) if writes_baseline else []
    explained = tuple(item.message for item in about_baseline if report.comparisons)
    for finding in faults(report):
        if not finding.message.startswith(explained):
            raise Refusal(finding.message)
