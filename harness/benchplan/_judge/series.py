"""Holds series against a reference's, one value against another, and words the outcome."""

from __future__ import annotations

import math
from collections.abc import Mapping

from msgspec.structs import replace

from benchplan._judge.soundness import flaw
from benchplan._judge.wording import capped, describe, quantity, words_for
from benchplan._model import operators
from benchplan._model.changes import SeriesChange
from benchplan._model.direction import direction_of
from benchplan._model.experiment import Experiment
from benchplan._model.matching import numeric, pair_up, without_restated
from benchplan._model.pooling import refined
from benchplan._model.series import Series
from benchplan._model.statistics import MEDIAN, level, pooled_level, summarize
from benchplan._model.units import conversion, readable
from benchplan._model.verdict import Change, Comparison, Finding, Severity

GUESSED = "it is not known which way is better; give its name in `direction`"
_COMPARED = ("slower", "faster", "changed", "inconclusive", "same")
_ORDER = ("slower", "changed", "faster", "invalid", "inconclusive", "added", "missing", "same")
_FINDINGS: tuple[tuple[Change, Severity, str], ...] = (
    ("slower", "failure", "performance"),
    ("changed", "failure", "direction"),
    ("invalid", "error", "result"),
)
# Keeps a change of exactly the tolerance within it, whatever the rounding.
_ROUNDING = 1e-12


def compare_series(
    reference: list[Series],
    current: list[Series],
    tolerance: float,
    direction: Mapping[str, str],
    statistic: str = MEDIAN,
) -> list[Comparison]:
    """Compares one statistic of each side. The result is in the order of `worst_first`."""
    pairs = pair_up(refined(numeric(reference), numeric(current)), numeric(current))
    pairs = without_restated(pairs)
    return worst_first([compare_pair(*pair, tolerance, direction, statistic) for pair in pairs])


def compare_in(experiment: Experiment, old: Series | None, new: Series | None) -> Comparison:
    """Compares one series by the rules of its case."""
    tolerance = experiment.tolerance_for(new) if new else 0
    return compare_pair(
        old, new, tolerance, experiment.reading.direction, experiment.criteria.launch_statistic
    )


def compare_pair(
    old: Series | None,
    new: Series | None,
    tolerance: float,
    direction: Mapping[str, str],
    statistic: str = MEDIAN,
) -> Comparison:
    reference = None
    if new is None:
        assert old is not None
        return Comparison(
            old.name, "missing", old.params, old.unit, reference=pooled_level(old, statistic)
        )
    if old is not None:
        old, new = on_shared_key(old, new)
        reference = pooled_level(old, statistic)
    row = Comparison(
        new.name, "invalid", new.params, new.unit, current=pooled_level(new, statistic)
    )
    if (better := direction_of(new, direction)) != "guess":
        row.better = better
    try:
        if old is not None and reference is not None:
            row.reference = reference * conversion(old.unit, new.unit)
    except ValueError as error:
        return replace(row, note=str(error))
    if why := unusable(new, direction, statistic):
        return replace(row, note=why)
    if old is None:
        return replace(row, verdict="added")
    if why := unusable(old, direction, statistic):
        return replace(row, note=f"in the reference, {why}")
    return heeding_a_guess(_rated(row, new, tolerance, direction), new, direction)


def on_shared_key(old: Series, new: Series) -> tuple[Series, Series]:
    """Returns both as they stand under the best key that they share, if they have keys at all."""
    key = next((key for key in new.variants if key in old.variants), None)
    if key is None:
        return old, new
    return _under(old, key), _under(new, key)


def unusable(series: Series, direction: Mapping[str, str], statistic: str = MEDIAN) -> str:
    """Returns why a series cannot be one side of a comparison; empty if it can."""
    if why := flaw(series, direction):
        return why
    number = level(series, statistic)
    if number is None and statistic == MEDIAN:
        return "the summary has neither p50 nor mean"
    if number is None:
        return f"the summary has no {statistic}; choose another `launch_statistic`"
    return f"the value is {number}" if number < 0 else ""


def heeding_a_guess(row: Comparison, series: Series, direction: Mapping[str, str]) -> Comparison:
    """A fall may be a throughput's, so it fails as a rise does."""
    if row.verdict in ("slower", "faster") and direction_of(series, direction) == "guess":
        return replace(
            row, verdict="slower" if row.verdict == "slower" else "changed", note=GUESSED
        )
    return row


def show_totals(row: Comparison, old: Series, new: Series) -> None:
    """Gives the row each side's mean call, in place of its typical one."""
    row.by_total = True
    row.reference = row.reference and row.reference * (old.stall_factor or 1)
    row.current = row.current and row.current * (new.stall_factor or 1)


def worst_first(comparisons: list[Comparison]) -> list[Comparison]:
    """Regressions and improvements, largest first; then invalid, added, missing and same."""

    def rank(row: Comparison) -> tuple[int, float]:
        if row.verdict in ("faster", "changed"):
            return _ORDER.index(row.verdict), row.slowdown or 0
        worse = row.verdict in ("slower", "inconclusive")
        return _ORDER.index(row.verdict), -(row.slowdown or math.inf) if worse else 0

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


def findings_for(comparisons: list[Comparison]) -> list[Finding]:
    """Adds an error if nothing was compared, unless a loss says why."""
    findings = []
    if not any(row.verdict in (*_COMPARED, "missing") for row in comparisons):
        message = "nothing could be compared: no series has a usable value on both sides"
        findings.append(Finding("error", "result", message))
    return findings + row_findings(comparisons)


def row_findings(comparisons: list[Comparison]) -> list[Finding]:
    """Rows that are new, lost, inconclusive or excused are left to the judge of that."""
    findings = []
    comparisons = [row for row in comparisons if not row.excuse]
    for verdict, severity, kind in _FINDINGS:
        own = [
            Finding(
                severity,
                kind,
                describe(row) + f"; {GUESSED}" * (row.note == GUESSED),
                *_values(row),
            )
            for row in listed(comparisons, verdict)
        ]
        findings += capped(own, f"{verdict} series")
    return findings


def _values(row: Comparison) -> tuple[str, str]:
    before, now = (
        "" if value is None else quantity(*readable(value, row.unit))
        for value in (SeriesChange(row, words_for(row)).before, row.current)
    )
    return before, now


def _under(series: Series, key: str) -> Series:
    values = series.variants[key]
    if values == series.values:
        return series
    return replace(
        series, values=values, summary=summarize(values, list(series.summary)), best=None
    )


def _rated(
    row: Comparison, series: Series, tolerance: float, direction: Mapping[str, str]
) -> Comparison:
    assert row.current is not None and row.reference is not None
    cost, reference_cost = row.current, row.reference
    if direction_of(series, direction) == "higher":
        cost, reference_cost = reference_cost, cost
    if cost == reference_cost == 0:
        return replace(row, verdict="same", slowdown=1.0)
    if 0 in (cost, reference_cost):
        return replace(row, verdict="slower" if cost else "faster")
    slowdown = cost / reference_cost
    if not 0 < slowdown < math.inf or 1 / slowdown == math.inf:
        return replace(row, note="the values are too far apart to have a ratio")
    limit = (1 + tolerance) * (1 + _ROUNDING)
    if slowdown > limit:
        return replace(row, verdict="slower", slowdown=slowdown)
    return replace(row, verdict="faster" if 1 / slowdown > limit else "same", slowdown=slowdown)
