"""Judges many series against a stored reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Literal

from benchplan._formats import operators
from benchplan._model.case import Reading
from benchplan._model.matching import matches
from benchplan._model.matching import pair_up as pair_up
from benchplan._model.series import Series
from benchplan._model.units import conversion, higher_is_better
from benchplan._model.verdict import Change, Comparison, Finding

MAX_FINDINGS_OF_A_KIND = 10
_ORDER = ("slower", "faster", "invalid", "inconclusive", "added", "missing", "same")
_COMPARED = ("slower", "faster", "same", "inconclusive")
_FINDINGS: tuple[tuple[Change, Literal["error", "failure", "note"], str], ...] = (
    ("slower", "failure", "performance"),
    ("invalid", "error", "result"),
    ("missing", "error", "result"),
    ("added", "note", "golden"),
)
# Keeps a change of exactly the tolerance within it, whatever the rounding.
_ROUNDING = 1e-12


def judged(series_list: list[Series], reading: Reading) -> list[Series]:
    """Returns the series that `metrics` selects, without those that are only text."""
    return [
        series
        for series in series_list
        if (series.values or series.summary or series.problem)
        and (not reading.metrics or any(matches(series, name) for name in reading.metrics))
    ]


def compare_series(
    reference: list[Series], current: list[Series], tolerance: float, direction: Mapping[str, str]
) -> list[Comparison]:
    """Compares typical values. The result is in the order of `worst_first`."""
    pairs = pair_up(judged(reference, Reading()), judged(current, Reading()))
    return worst_first([_compare(old, new, tolerance, direction) for old, new in pairs])


def worst_first(comparisons: list[Comparison]) -> list[Comparison]:
    """Regressions and improvements, largest first; then invalid, added, missing and same."""

    def rank(row: Comparison) -> tuple[int, float]:
        sign = {"slower": -1, "faster": 1}.get(row.verdict, 0)
        return _ORDER.index(row.verdict), sign * (row.slowdown or 0)

    return sorted(comparisons, key=rank)


def listed(comparisons: list[Comparison], verdict: Change) -> list[Comparison]:
    """Returns the rows with a verdict, without end-to-end times that echo their operator's."""
    rows = [row for row in worst_first(comparisons) if row.verdict == verdict]
    own = {
        operators.family(row.name, row.params)
        for row in rows
        if not operators.end_to_end_kind(row.name)
    }
    return [
        row
        for row in rows
        if not operators.end_to_end_kind(row.name)
        or operators.family(row.name, row.params) not in own
    ]


def anything_compared(comparisons: list[Comparison]) -> bool:
    return any(row.verdict in _COMPARED for row in comparisons)


def describe(row: Comparison) -> str:
    """Returns one line such as `softmax [dim=0] 2.00x slower`."""
    title = Series(row.name, row.params).title
    if row.slowdown and row.verdict in ("slower", "faster"):
        return f"{title} {max(row.slowdown, 1 / row.slowdown):.2f}x {row.verdict}"
    endings = {
        "invalid": f"cannot be compared: {row.note}",
        "added": "is new, and has no reference",
        "missing": "is in the reference, but was not measured",
    }
    return f"{title} {endings.get(row.verdict, f'is {row.verdict}')}"


def quantity(value: float | None, unit: str) -> str:
    return "" if value is None else f"{value:.7g} {unit}".rstrip()


def findings_for(comparisons: list[Comparison]) -> list[Finding]:
    """Returns findings for all but `inconclusive` rows, whose weight the plan decides."""
    findings = []
    if not anything_compared(comparisons):
        message = "nothing could be compared: no series has a usable value on both sides"
        findings.append(Finding("error", "result", message))
    for verdict, severity, kind in _FINDINGS:
        rows = listed(comparisons, verdict)
        for row in rows[:MAX_FINDINGS_OF_A_KIND]:
            expected, got = quantity(row.reference, row.unit), quantity(row.current, row.unit)
            findings.append(Finding(severity, kind, describe(row), expected, got))
        if more := len(rows[MAX_FINDINGS_OF_A_KIND:]):
            findings.append(Finding(severity, kind, f"and {more} more {verdict} series"))
    return findings


def _compare(
    old: Series | None, new: Series | None, tolerance: float, direction: Mapping[str, str]
) -> Comparison:
    series = new or old
    assert series is not None
    row = Comparison(series.name, "invalid", series.params, series.unit)
    row.current = new.typical if new else None
    try:
        if old and old.typical is not None:
            row.reference = old.typical * conversion(old.unit, series.unit)
    except ValueError as error:
        row.note = str(error)
        return row
    if new is None:
        row.verdict = "missing"
    elif flaw := _flaw(new):
        row.note = flaw
    elif old is None:
        row.verdict = "added"
    elif flaw := _flaw(old):
        row.note = f"in the reference, {flaw}"
    elif row.current and row.reference and 0 < row.current / row.reference < math.inf:
        ratio = row.current / row.reference
        row.slowdown = 1 / ratio if higher_is_better(new, direction) else ratio
        limit = (1 + tolerance) * (1 + _ROUNDING)
        beyond = max(ratio, 1 / ratio) > limit
        row.verdict = "same" if not beyond else "slower" if row.slowdown > 1 else "faster"
    else:
        row.note = "the values are too far apart to have a ratio"
    return row


def _flaw(series: Series) -> str:
    """Returns why a series cannot be one side of a ratio; empty if it can."""
    if series.problem:
        return series.problem
    if series.typical is None:
        return "the summary has neither p50 nor mean"
    return "" if series.typical > 0 else f"the value is {series.typical or 'zero'}"
