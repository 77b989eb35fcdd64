"""Accepts timings, into the golden in which the case's format keeps them."""

from __future__ import annotations

import contextlib
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS, Format, NewerFileError
from benchplan._model.baseline import Baseline
from benchplan._model.case import Case
from benchplan._model.finer_series import refined
from benchplan._model.matching import identity, selected
from benchplan._model.report import REDACTED
from benchplan._model.series import Series
from benchplan._model.statistics import pooled_level
from benchplan._results.result import Result
from benchplan._workflows.accept.files import on_disk
from benchplan._workflows.accept.merge import hardware_notes, merge
from benchplan._workflows.accept.update import Policy, Refusal, Update, json_update


def timing_update(case: Case, result: Result, path: Path, policy: Policy) -> Update:
    report, format = result.report, FORMATS.get(case.reading.format)
    if report.is_untimed:
        return Update(path, ["not timed, as the control was the same build; run the case itself"])
    measured = selected(report.series, case.reading.metrics)
    if not measured and report.checks:
        return Update(path, [])
    if not measured:
        raise Refusal("the result has no series to store")
    _refuse_redacted(measured)
    old, lines = _stored(path, format, policy)
    lines += hardware_notes(old.hardware if old else "", report.hardware, policy)
    earlier = refined(old.series, report.series) if old else []
    stored = selected(earlier, case.reading.metrics)
    statistic = case.criteria.launch_statistic
    series, changes = merge(stored, measured, report.direction, policy, statistic)
    new = Baseline(series, report.hardware, report.direction, report.stamp)
    # A new commit alone must not touch the file, or the case's cached result would be lost.
    if old and _substance(new, series, statistic) == _substance(old, stored, statistic):
        return Update(path, lines + changes)
    if old and policy.keep == "best" and not policy.remove_missing:
        judged = set(map(identity, stored))
        new.series += [item for item in earlier if identity(item) not in judged]
    own = on_disk(result, format.result_file) if format.result_file else contextlib.nullcontext()
    with own as result_file:
        return json_update(path, lines + changes, format.baseline_json(new, result_file))


def _substance(baseline: Baseline, series_list: list[Series], statistic: str) -> object:
    figures = [(s.title, s.unit, pooled_level(s, statistic)) for s in series_list]
    return figures, baseline.hardware, baseline.direction


def _refuse_redacted(series_list: list[Series]) -> None:
    for series in series_list:
        if REDACTED in series.title + series.unit:
            raise Refusal(
                f"{series.title} holds the value of a variable in `pass_env`, so as stored it "
                "would never match again; rename it, or set that variable in `env`"
            )


def _stored(path: Path, format: Format, policy: Policy) -> tuple[Baseline | None, list[str]]:
    """Returns what is stored, if anything readable is, and a line to say that it was not."""
    if not path.exists():
        return None, []
    try:
        return format.read_baseline(path), []
    except NewerFileError as error:
        raise Refusal(str(error)) from None
    except InputError as error:
        if policy.keep == "best":
            raise Refusal(f"{error}; or replace it with --policy latest") from None
        return None, ["the stored file could not be read"]
