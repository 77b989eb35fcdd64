"""What of a report is worth keeping in a history."""

from __future__ import annotations

import time

from benchplan._history.store import CaseRun, Sample, plan_of
from benchplan._judge.soundness import flaw
from benchplan._model.direction import higher_is_better, scale_of
from benchplan._model.matching import identity
from benchplan._model.report import Report
from benchplan._model.series import COMPILE, title_of
from benchplan._model.verdict import Finding
from benchplan._results.result import is_wrong

_FAULTS = ("crash", "timeout", "exception", "setup", "result")


def faults(report: Report) -> list[Finding]:
    """Returns the findings after which a report's numbers cannot be trusted."""
    return [item for item in report.findings if item.kind in _FAULTS and item.severity != "note"]


def run_of(report: Report) -> CaseRun | None:
    """Returns None if the report holds no valid measurement. It must be stamped with a commit."""
    if report.messages("error") or report.status == "ERROR" or faults(report):
        return None
    if report.is_untimed or is_wrong(report):
        return None
    rows = {identity(row): row for row in report.comparisons}
    # What `metrics` keeps from the judge raises no alarm here either.
    judged = rows.keys() & map(identity, report.series)
    samples = []
    for series in report.series:
        if series.typical is None or series.typical < 0 or flaw(series, report.direction):
            continue
        row = rows.get(identity(series))
        paired = row if row and row.pairs and (row.slowdown or 0) > 0 else None
        sample = Sample(
            # Sorted, so that reordering a table's columns does not start a new trend.
            metric=title_of(series.name, dict(sorted(series.params.items()))),
            unit=series.unit,
            value=series.typical,
            higher_is_better=higher_is_better(series, report.direction),
            # Compile time is noisy and often cached, so it must be asked for.
            watched=row is not None if judged else not series.aside and series.name != COMPILE,
            slowdown=paired.slowdown if paired else None,
            values=series.values,
            control_values=paired.control_values if paired else [],
            worse=scale_of(series, report.direction).worse,
        )
        samples.append(sample)
    if not samples:
        return None
    return CaseRun(
        folder=report.folder,
        run_id=report.run_id or f"{report.stamp['commit']} {report.started}",
        hardware=report.hardware,
        commit=report.stamp["commit"],
        commit_time=report.stamp.get("commit_time", ""),
        control_commit=report.stamp.get("control_commit", ""),
        added=time.time(),
        samples=samples,
        case=report.case,
        plan=plan_of(report),
        control_digest=report.control_digest,
    )
