"""Judges series against the plan's absolute limits, which need no reference."""

from __future__ import annotations

from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import unusable
from benchplan._judge.wording import capped, quantity
from benchplan._model import units
from benchplan._model.case import Case
from benchplan._model.direction import is_speed, is_time
from benchplan._model.matching import matches, selected
from benchplan._model.rules import Limit
from benchplan._model.series import Series
from benchplan._model.statistics import pooled_level
from benchplan._model.verdict import Finding

# Keeps a value that is exactly at its limit within it, whatever the conversion's rounding.
_ROUNDING = 1e-12


def judge_limits(record: Record) -> Ruling:
    """A limit that matches nothing is an obligation that is left over."""
    case = record.case
    findings = []
    for limit in case.criteria.limits:
        for series in selected(record.treatment.series, [limit.pattern]):
            try:
                finding = _breach(case, series, limit)
            except ValueError as error:
                message = f"{series.title} cannot be held against its limit: {error}"
                finding = Finding("error", "result", message)
            if finding and any(matches(series, pattern) for pattern in case.quarantined_metrics):
                finding = Finding("excused", "quarantine", finding.message)
            findings += [finding] if finding else []
    return Ruling(capped(findings, "series that do not keep to their limits"))


def _breach(case: Case, series: Series, limit: Limit) -> Finding | None:
    value, unit = _value(case, series, limit), limit.unit or series.unit
    excess = value - limit.value if limit.bound == "max" else limit.value - value
    if excess <= abs(limit.value) * _ROUNDING:
        return None
    side, wanted = ("over", "at most") if limit.bound == "max" else ("under", "at least")
    got, bound = quantity(value, unit), quantity(limit.value, unit)
    message = f"{series.title} is {got}, {side} its limit of {bound}"
    return Finding("failure", "limit", message, f"{wanted} {bound}", got)


def _value(case: Case, series: Series, limit: Limit) -> float:
    """Returns it in the limit's unit. One slow sample is noise, but one allocation is a fact."""
    direction, statistic = case.reading.direction, case.criteria.launch_statistic
    if series.problem:
        raise ValueError(series.problem)
    if series.values and not (is_time(series) or is_speed(series, direction)):
        value = max(series.values) if limit.bound == "max" else min(series.values)
    elif why := unusable(series, direction, statistic):
        raise ValueError(why)
    else:
        value = pooled_level(series, statistic) or 0
    if limit.unit and (limit.value or series.unit):
        return value * units.conversion(series.unit, limit.unit)
    has_scale = units.is_time(series.unit) or units.is_size(series.unit)
    if limit.value and (has_scale or units.is_per_time(series.unit)):
        raise ValueError(f"give that a unit, such as `{limit.value:g} {series.unit}`")
    return value
