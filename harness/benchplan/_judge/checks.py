"""Judges what passes or fails: a workload's own checks, and the rows of an accuracy table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping

from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped, in_launches
from benchplan._model.case import EVERY_MODEL, Accuracy
from benchplan._model.matching import identity, selected
from benchplan._model.obligations import CORRECTNESS, TIMING
from benchplan._model.observation import Observation
from benchplan._model.series import DEVICE, PASSED, Check, Measurements, Series
from benchplan._model.verdict import Finding, Severity

_PASS = "pass"
_NAMED_MODELS = 20


def judge_checks(record: Record) -> Ruling:
    """A check that fails in any launch of the treatment fails the case, whatever `compare` says."""
    ours, theirs = record.launches("treatment"), record.launches("control")
    # pytest's tests are checks only while they fail, so a mended one is not lost.
    by_failing = record.experiment.sampling.driver == "pytest"
    new, lost = _only_in(ours, theirs, by_failing), _only_in(theirs, ours, by_failing)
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


def _only_in(launches: list[Observation], others: list[Observation], passed: bool) -> list[str]:
    """With `passed`, only the checks that passed count."""
    known = _worst(_each_launch(others))
    own = _worst(_each_launch(launches)) if any(item.completed for item in others) else {}
    alone = [check for key, check in own.items() if key not in known]
    return [f"check {check.title}" for check in alone if check.status == PASSED or not passed]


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


def judge_accuracy_table(record: Record) -> Ruling:
    """Judges each launch's table on its own, so that no other launch fills its gaps."""
    experiment = record.experiment
    rows = [obligation for obligation in experiment.obligations if obligation.kind == "row"]
    tables = [item.measured for item in record.launches("treatment")]
    if not rows or experiment.accuracy is None or not tables:
        return Ruling()
    if problem := record.references.problems.get("statuses"):
        return Ruling([Finding("error", "setup", problem)], [*rows, CORRECTNESS, TIMING])
    findings = [
        item for table in tables for item in _judge_table(table, experiment.accuracy, record)
    ]
    findings += _lost_table(record)
    ruling = Ruling(list(dict.fromkeys(findings)), rows)
    if any(table.checks for table in tables):
        ruling.discharged.append(CORRECTNESS)
        # `compare: yes` asks for whatever the table holds, and this one has no times.
        untimed = not any(selected(item.measured.series) for item in record.observations)
        if untimed and experiment.criteria.outputs and record.references.timing is None:
            ruling.discharged.append(TIMING)
    return ruling


def _lost_table(record: Record) -> list[Finding]:
    """A table of times must not stand in for the accuracy table that should be beside it."""
    if all(item.measured.checks for item in record.launches("treatment")):
        return []
    if any(item.measured.checks for item in record.observations):
        message = "a launch of the treatment gave no accuracy rows, though another launch did"
        return [Finding("error", "result", message)]
    outputs = record.experiment.criteria.outputs
    if record.references.statuses and record.treatment.series and outputs:
        message = "`expected_status` is set, but no row has an accuracy; for times alone, use"
        return [Finding("error", "result", f"{message} `compare: timing`")]
    return []


def _judge_table(table: Measurements, wanted: Accuracy, record: Record) -> list[Finding]:
    if table.series and not table.checks:
        return findings_on_missing_times(table.series, wanted.models, wanted.device)
    known = record.references.statuses
    findings = findings_on_statuses(table.checks, wanted.models, wanted.device, known)
    # The models that one shard lacks may be in another.
    if EVERY_MODEL in wanted.models and record.experiment.case.shards == 1:
        present = {row.name for row in table.checks if _is_on(row, wanted.device)}
        if absent := [model for model in known if model not in present]:
            findings.append(_not_run(absent))
    return findings


def _not_run(models: list[str]) -> Finding:
    names = ", ".join(models[:_NAMED_MODELS])
    if len(models) > _NAMED_MODELS:
        names += f" and {len(models) - _NAMED_MODELS} more"
    remedy = "name the models that must run in `models`"
    return Finding(
        "error", "accuracy", f"no row for {names}, which `expected_status` has; {remedy}"
    )


def _is_on(row: Check, device: str) -> bool:
    return not device or row.params.get(DEVICE) == device


def findings_on_statuses(
    checks: list[Check], models: list[str], device: str, expected: Mapping[str, str]
) -> list[Finding]:
    """Returns no findings when every model passes.

    Args:
        device: Empty accepts a table with a single device.
        expected: Model to known status. Only that very status is excused.
    """
    rows, findings = _select(checks, models, device)
    for model, own in rows.items():
        known = expected.get(model, _PASS)
        # Letter case is the spreadsheet's; blank is a row that was cut off.
        failed = [row.status or "blank" for row in own if row.status.casefold() != _PASS]
        unknown = [status for status in failed if status.casefold() != known.casefold()]
        if unknown:
            message = f"{model}: {unknown[-1]}, expected {known}"
            findings.append(Finding("failure", "accuracy", message, known, unknown[-1]))
        elif failed:
            message = f"{model}: {known}, a known failure"
            findings.append(Finding("excused", "accuracy", message, known, failed[-1]))
        elif known.casefold() != _PASS:
            message = f"{model}: unexpected pass; remove {known} from the expected-status file"
            findings.append(Finding("note", "accuracy", message, known, _PASS))
    return findings


def findings_on_missing_times(
    series: list[Series], models: list[str], device: str
) -> list[Finding]:
    """Requires of a dynamo performance table a row for each model, with no zero in it."""
    checks = [
        Check(item.name.rpartition(" ")[0], _unmeasured(item), item.params) for item in series
    ]
    rows, findings = _select(checks, models, device)
    for own in rows.values():
        if reason := next((row.status for row in own if row.status), ""):
            findings.append(Finding("error", "result", reason))
    return findings


def _unmeasured(series: Series) -> str:
    if series.typical and not series.problem:
        return ""
    return f"{series.name} was not measured: {series.problem or 'the value is zero'}"


def _select(
    checks: list[Check], models: list[str], device: str
) -> tuple[dict[str, list[Check]], list[Finding]]:
    """Returns the rows of each model, and an error for each model that has none."""
    devices = sorted({check.params.get(DEVICE, "") for check in checks})
    if not device and len(devices) > 1:
        message = (
            f"the table has rows for {', '.join(devices)}; set `accuracy_device` to one of them"
        )
        return {}, [Finding("error", "accuracy", message)]
    present: dict[str, list[Check]] = {}
    for check in checks:
        if _is_on(check, device):
            present.setdefault(check.name, []).append(check)
    names = [model for model in models if model != EVERY_MODEL]
    if EVERY_MODEL in models:
        names += list(present) or [EVERY_MODEL]
    errors = [_absent(name, device, checks) for name in dict.fromkeys(names) if name not in present]
    return {name: present[name] for name in names if name in present}, errors


def _absent(model: str, device: str, checks: list[Check]) -> Finding:
    message = f"no row for {'any model' if model == EVERY_MODEL else model}"
    message += f" on {device}" if device else ""
    near = [check for check in checks if model.casefold() in (check.name.casefold(), EVERY_MODEL)]
    if near:
        message += f"; the table has {near[0].name} on {near[0].params.get(DEVICE)}"
        message += ", and name and device must match exactly, letter case too"
    return Finding("error", "accuracy", message)
