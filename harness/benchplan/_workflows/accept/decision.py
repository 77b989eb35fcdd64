"""Decides which results are accepted, and what each changes among the goldens."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.goldens import golden_files
from benchplan._history.samples import faults
from benchplan._judge.series import findings_for
from benchplan._model.case import Case
from benchplan._model.case_id import axis_label, is_label
from benchplan._model.experiment import Experiment
from benchplan._model.references import Role
from benchplan._model.report import Report
from benchplan._results.expected import Expected
from benchplan._results.result import Result
from benchplan._workflows.accept.timing import timing_update
from benchplan._workflows.accept.update import Policy, Refusal, Update


def select(expected: list[Expected], word: str) -> list[Expected]:
    """Tries `word` as a name, label, folder or the start of one; an axis; a pipeline; a pattern."""
    wanted = word.rstrip("/")
    if is_label(word):
        target = wanted.partition(":")[2] or wanted.rpartition("/")[2]
        wanted = "*" if target in ("all", "...") else target
    found = (
        [item for item in expected if wanted in _names(item)]
        or [item for item in expected if wanted in item.case.pipelines]
        or [item for item in expected if any(fnmatchcase(name, wanted) for name in _names(item))]
    )
    if not found:
        raise InputError(f"no case of the plan matches {word!r}; `benchplan list` shows them all")
    return found


def _names(item: Expected) -> set[str]:
    names: set[str] = set()
    for name in (item.case.id.name, item.case.label, item.case.id.folder):
        parts = name.split("/")
        names.update("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    return names | {axis_label(*axis) for axis in item.case.id.axes}


def owned_files(case: Case) -> dict[Role, str]:
    """Returns the names of the stored files that come from this case's own results."""
    paths = golden_files(
        Experiment.of(case), 0, lambda path: path.rpartition("/")[0] == case.id.folder
    )
    return {role: path.rpartition("/")[2] for role, path in paths.items()}


def decide(case: Case, result: Result, golden: Path, policy: Policy) -> list[Update]:
    """Returns an update for each file that the case owns, or raises Refusal for all of them."""
    report, names = result.report, owned_files(case)
    folder = golden / report.folder
    # The platform that efficiency is measured against stores its timing even with a control.
    timing_file = names.get("timing") or names.get("efficiency")
    _check_sound(report, replaces_reference="timing" in names)
    if case.criteria.correct:
        _refuse_what_no_golden_mends(report)
    in_force = golden_files(
        Experiment.of(case), report.shard, lambda path: (golden / path).exists()
    )
    current = {role: golden / path for role, path in in_force.items()}
    updates = []
    try:
        if name := names.get("outputs"):
            from benchplan._workflows.accept.arrays import result_npy_update

            now = current.get("outputs")
            updates.append(result_npy_update(case.criteria, result, folder / name, now, policy))
        if "dtypes" in names:
            from benchplan._workflows.accept.arrays import (
                dtype_updates,
                named_output_updates,
            )

            if name := names.get("named_outputs"):
                now = current.get("named_outputs")
                updates += named_output_updates(case.criteria, result, folder / name, now, policy)
            now = current.get("dtypes")
            updates += dtype_updates(result, folder / names["dtypes"], now, policy)
        if timing_file:
            updates.append(timing_update(case, result, folder / timing_file, policy))
    except InputError as error:
        raise Refusal(str(error)) from None
    # The time that it takes to get a wrong answer is no reference either.
    for finding in report.findings:
        failed = (finding.kind, finding.severity) == ("correctness", "failure")
        if failed and not policy.replace_outputs:
            raise Refusal.of_outputs(finding.message)
    return updates


def _check_sound(report: Report, replaces_reference: bool) -> None:
    # A vanished row or an unusable reference is what accepting puts right. The new values
    # themselves are checked as they are merged.
    mended = findings_for(report.comparisons) if replaces_reference and report.comparisons else []
    explained = {finding.message for finding in mended}
    for finding in faults(report):
        if finding.message not in explained:
            raise Refusal(finding.message)


def _refuse_what_no_golden_mends(report: Report) -> None:
    for finding in report.findings:
        if (finding.kind, finding.severity) == ("check", "failure"):
            raise Refusal(finding.message)
    for row in report.outputs:
        if row.against == "computed" and not row.passed:
            raise Refusal(f"the output {row.name} fails against its computed reference")
