"""Accepts timings: into result.json for PlaidML's format, into baseline.json for the others."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from benchplan._accept.files import on_disk
from benchplan._accept.merge import hardware_notes, merge
from benchplan._accept.update import Policy, Refusal, Update, json_update
from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._formats.plaidml import EXECUTION, RESULT_FILE, PlaidmlResult, read_result
from benchplan._formats.stored import read_baseline
from benchplan._judge.series import judged
from benchplan._model import baseline
from benchplan._model.baseline import Baseline
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._results.result import Result

T = TypeVar("T")

_OWN_KEY = "benchplan"
_PER_EXAMPLE = "duration_per_example"


def baseline_update(case: Case, report: Report, path: Path, policy: Policy) -> Update:
    measured = judged(report.series, case.reading)
    if not measured and report.checks:
        return Update(path, [])
    if not measured:
        raise Refusal("the result has no series to store")
    old, lines = _stored(path, read_baseline, policy)
    lines += hardware_notes(old.hardware if old else "", report.hardware, policy)
    series, changes = merge(old.series if old else [], measured, report.direction, policy)
    new = Baseline(series, report.hardware, report.direction, report.stamp)
    # A new commit alone must not touch the file, or the case's cached result would be lost.
    if old and replace(new, stamp=old.stamp) == old:
        return Update(path, lines + changes)
    return json_update(path, lines + changes, new.to_json())


def duration_update(result: Result, path: Path, policy: Policy) -> Update:
    report = result.report
    with on_disk(result, RESULT_FILE) as file:
        own, data = read_result(file), _strict_json(file)
    if own.exception is not None or not own.execution_duration:
        raise Refusal(f"{RESULT_FILE} has no duration above zero")
    # With `repeat`, the file is one launch's and the report has the median of all.
    duration = report.execution_duration or own.execution_duration
    data[EXECUTION if data.get(_PER_EXAMPLE) is None else _PER_EXAMPLE] = duration
    data.pop(_OWN_KEY, None)

    old, lines = _stored(path, read_result, policy)
    lines += hardware_notes(old.hardware if old else "", report.hardware, policy)
    stored = PlaidmlResult(old.execution_duration if old else None).series()
    series, changes = merge(stored, PlaidmlResult(duration).series(), {}, policy)
    if old and series == stored and (old.hardware == report.hardware or policy.keep == "best"):
        return Update(path, lines)
    data[_OWN_KEY] = {
        "format_version": baseline.FORMAT_VERSION,
        "hardware": report.hardware,
        "commit": report.stamp.get("commit", ""),
    }
    return json_update(path, lines + changes, data)


def _stored(path: Path, read: Callable[[Path], T], policy: Policy) -> tuple[T | None, list[str]]:
    """Returns what is stored, if anything readable is, and a line to say that it was not."""
    if not path.exists():
        return None, []
    try:
        _refuse_newer(path, read_json(path))
        return read(path), []
    except InputError as error:
        if policy.keep == "best":
            raise Refusal(f"{error}; or replace it with --policy latest") from None
        return None, ["the stored file could not be read"]


def _refuse_newer(path: Path, data: Any) -> None:
    record = data.get(_OWN_KEY, data) if isinstance(data, dict) else None
    version = record.get("format_version") if isinstance(record, dict) else None
    if isinstance(version, int) and version > baseline.FORMAT_VERSION:
        raise Refusal(f"{path} has format_version {version}, from a newer release; upgrade")


def _strict_json(path: Path) -> Any:
    """Returns the file's content, with null for NaN and infinity."""
    return json.loads(json.dumps(read_json(path)), parse_constant=lambda _: None)
