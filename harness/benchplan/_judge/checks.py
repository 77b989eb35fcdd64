"""Judges a workload's own checks. The rows of an accuracy table have a judge of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped, in_launches
from benchplan._model.case import EVERY_MODEL
from benchplan._model.matching import identity
from benchplan._model.obligations import CORRECTNESS
from benchplan._model.observation import Observation
from benchplan._model.series import Check
from benchplan._model.verdict import Finding, Severity


def judge_checks(record: Record) -> Ruling:
    """A check that fails in any launch of the treatment fails the case, whatever `compare` says."""
    ours, theirs = record.launches("treatment"), record.launches("control")
    new, lost = (_only_in(ours, theirs), _only_in(theirs, ours))
    if accuracy := record.experiment.accuracy:
        return Ruling(new=new, lost=lost) if EVERY_MODEL in accuracy.models else Ruling()
    severity: Severity = "failure" if record.experiment.criteria.correct else "excused"
    findings = [Finding(severity, "check", text) for text in _failures(ours)]
    findings += _vanished(record)
    # A change that mends a check must be able to pass.
    findings += [Finding("note", "check", f"for the control, {text}") for text in _failures(theirs)]
    given = any(launch.measured.checks for launch in ours)
    return Ruling(capped(findings, "checks"), [CORRECTNESS] if given else [], [], new, lost)


def mends_a_check(record: Record) -> bool:
    """Whether the control is another commit that fails a check which the treatment passes."""
    ours, theirs = (
        _worst(_each_launch(record.launches(side))) for side in ("treatment", "control")
    )
    mended = (key in ours and ours[key].passed and not old.passed for key, old in theirs.items())
    return record.experiment.against_commit and any(mended)


def shown_checks(record: Record) -> list[Check]:
    """Returns the checks for a report: a table's rows as they are, and any other once."""
    if record.experiment.accuracy:
        return record.treatment.checks
    launches = record.launches("treatment")
    return list(_worst([check for item in launches for check in item.measured.checks]).values())


def _worst(checks: list[Check]) -> dict[Hashable, Check]:
    """Of the records of each check, keeps the first that failed, or else one that passed."""
    worst: dict[Hashable, Check] = {}
    for check in checks:
        key = identity(check)
        if key not in worst or worst[key].passed:
            worst[key] = check
    return worst


def _each_launch(launches: list[Observation]) -> list[Check]:
    """Returns each check once for every launch that gave it."""
    return [check for item in launches for check in _worst(item.measured.checks).values()]


def _only_in(launches: list[Observation], others: list[Observation]) -> list[str]:
    known = _worst(_each_launch(others))
    own = _worst(_each_launch(launches)) if any(item.completed for item in others) else {}
    return [f"check {check.title}" for key, check in own.items() if key not in known]


def _failures(launches: list[Observation]) -> list[str]:
    failed = [check for check in _each_launch(launches) if not check.passed]
    counts = Counter(map(identity, failed))
    return [
        f"{in_launches(counts[key], len(launches))}the check {check.title} failed"
        + (f": {check.detail}" if check.detail else "")
        for key, check in _worst(failed).items()
    ]


def _vanished(record: Record) -> list[Finding]:
    """A check that is skipped must not count as one that passed."""
    ours = [item for item in record.launches("treatment") if item.completed and not item.problem]
    counts = Counter(map(identity, _each_launch(ours)))
    return [
        Finding(
            "error",
            "result",
            f"only {counts[key]} of the treatment's {len(ours)} launches give the check "
            f"{check.title}",
        )
        for key, check in _worst(_each_launch(ours)).items()
        if check.passed and counts[key] < len(ours)
    ]
