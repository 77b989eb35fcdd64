"""Accuracy gates: a model passes on its exact name and device, and only if all its rows pass."""

from __future__ import annotations

from collections.abc import Mapping

from benchplan._formats.dynamo import DEVICE
from benchplan._model.series import Check, Series
from benchplan._model.verdict import Finding

EVERY_MODEL = "*"
_PASS = "pass"


def judge_accuracy(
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


def judge_presence(series: list[Series], models: list[str], device: str) -> list[Finding]:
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
        if not device or check.params.get(DEVICE) == device:
            present.setdefault(check.name, []).append(check)
    names = [model for model in models if model != EVERY_MODEL]
    if not models or EVERY_MODEL in models:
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
