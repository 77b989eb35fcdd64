"""Says what a quarantine covers, and how the series under it did."""

from __future__ import annotations

from msgspec.structs import replace

from benchplan._judge.record import Record, Ruling
from benchplan._judge.series import anything_compared, compare_in, worst_first
from benchplan._judge.wording import capped, describe
from benchplan._model.matching import identity, pair_up, selected
from benchplan._model.obligations import TIMING
from benchplan._model.series import Series
from benchplan._model.verdict import Finding


def judge_quarantined_series(record: Record) -> Ruling:
    """They stay out of the gate, where a noisy one would use up every pair, and are only shown."""
    case, stored = record.case, record.references.timing
    new = _quarantined(record, record.treatment.series)
    if not case.criteria.timing or not new:
        return Ruling()
    reference = stored.series if stored and not case.control else record.control.series
    old = _quarantined(record, reference)
    rows = worst_first(
        [replace(compare_in(case, *p), excuse="quarantine") for p in pair_up(old, new)]
    )
    findings = [
        Finding("excused", "quarantine", f"{describe(row)}, in quarantine")
        for row in rows
        if row.verdict in ("slower", "invalid")
    ]
    # A series that only the reference gives is still owed.
    if record.judged([*reference, *record.treatment.series]):
        discharged = []
    else:
        discharged = [TIMING]
        findings = findings or [Finding("excused", "quarantine", "every series is quarantined")]
    compared = [row for row in rows if anything_compared([row])]
    return Ruling(capped(findings, "quarantined series"), discharged, compared)


def _quarantined(record: Record, series_list: list[Series]) -> list[Series]:
    judged = set(map(identity, record.judged(series_list)))
    chosen = selected(series_list, record.case.reading.metrics)
    return [series for series in chosen if identity(series) not in judged]
