"""Accepts timings, into the golden in which the case's format keeps them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS, Format, NewerFileError
from benchplan._judge.series import GUESSED, compare_pair, unusable, worst_first
from benchplan._judge.wording import describe, quantity
from benchplan._model.case import Case
from benchplan._model.matching import identity, numeric, pair_up, selected
from benchplan._model.pooling import refined
from benchplan._model.references import Baseline, hardware_differs
from benchplan._model.report import REDACTED
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN, pooled_level
from benchplan._model.verdict import Comparison
from benchplan._results.result import Result
from benchplan._workflows.accept.update import Policy, Refusal, Update, json_update, on_disk


def timing_update(case: Case, result: Result, path: Path, policy: Policy) -> Update:
    report, format = result.report, FORMATS.get(case.reading.format)
    if report.is_untimed:
        return Update(path, ["not timed, as the control was the same build; run the case itself"])
    if why := next((item.disturbance for item in report.launches if item.disturbance), ""):
        raise Refusal(f"{why}, so its times would hide a slowdown; run the case again")
    measured = selected(report.series, case.reading.metrics)
    if not measured and report.checks:
        return Update(path, [])
    if not measured:
        raise Refusal("the result has no series to store")
    _refuse_redacted(measured)
    old, lines = _stored(path, format, policy)
    lines += _hardware_notes(old.hardware if old else "", report.hardware, policy)
    earlier = refined(old.series, report.series) if old else []
    stored = selected(earlier, case.reading.metrics)
    statistic = case.criteria.launch_statistic
    series, changes = updated_baseline(stored, measured, report.direction, policy, statistic)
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
    figures = [(s.title, s.unit, pooled_level(s, statistic), s.best) for s in series_list]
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


def updated_baseline(
    stored: list[Series],
    measured: list[Series],
    direction: Mapping[str, str],
    policy: Policy,
    statistic: str = MEDIAN,
) -> tuple[list[Series], list[str]]:
    """Returns the series to store, and a line for each change, worst first."""
    merged, changes, notes = [], [], []
    for old, new in pair_up(numeric(stored), numeric(measured)):
        if new and (why := unusable(new, direction, statistic)):
            raise Refusal(f"{new.title}: {why}")
        row = compare_pair(old, new, 0, direction, statistic)
        if policy.keep == "best" and row.note == GUESSED:
            raise Refusal(f"{row.title}: {GUESSED}")
        if old and new and _stays(old, new, row, policy):
            merged.append(replace(old, name=new.name, params=new.params))
        elif policy.keep == "best" and old and not new and not policy.remove_missing:
            merged.append(old)
            notes.append(f"{old.title}: kept, but not measured; --remove-missing drops it")
        else:
            if new:
                # A run that passed at once says nothing of how launches differ.
                inherited = old.spread if old and _has_fewer_launches(new, old) else 0
                merged.append(replace(new, spread=max(new.spread, inherited)))
            if row.verdict != "same":
                changes.append(row)
    return merged, [*map(_line, worst_first(changes)), *notes]


def _stays(old: Series, new: Series, row: Comparison, policy: Policy) -> bool:
    """Several launches are not given up for a few that lie among them."""
    if policy.keep == "best" and row.verdict in ("slower", "same"):
        return True
    is_among = row.slowdown is not None and abs(row.slowdown - 1) <= old.spread
    return is_among and _has_fewer_launches(new, old)


def _has_fewer_launches(new: Series, old: Series) -> bool:
    return len(new.per_launch) < len(old.per_launch) or not new.spread


def _hardware_notes(stored: str, measured: str, policy: Policy) -> list[str]:
    if not hardware_differs(stored, measured):
        return []
    mismatch = f"hardware differs: stored from {stored}, measured on {measured}"
    if policy.keep == "best":
        raise Refusal(f"{mismatch}; the best of two machines means nothing, so use --policy latest")
    return [mismatch]


def _line(row: Comparison) -> str:
    old, new = quantity(row.reference, row.unit), quantity(row.current, row.unit)
    if row.verdict == "added":
        return f"{row.title}: added, {new}"
    if row.verdict == "missing":
        return f"{row.title}: removed, was {old}"
    if row.verdict == "invalid":
        return f"{row.title}: now {new} ({row.note})"
    return f"{describe(row)}: {old} -> {new}"
