"""Every waiver and quarantine of a run, so that none is forgotten while the run is green."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._model.report import Report
from benchplan._model.rules import WaiverState
from benchplan._model.scale import factor
from benchplan._report.run import Row, Run

_NAMED = 3
_STATES: dict[WaiverState, str] = {
    "exceeded": "Waiver exceeded",
    "applied": "Waiver applied",
    "spent": "Waiver spent, so delete it",
    "idle": "Waiver not needed",
}


class Allowance(NamedTuple):
    """`subject` is the file and series of a waiver, or what a quarantine covers."""

    state: str
    subject: str
    reason: str
    rows: list[Row]

    @property
    def cases(self) -> str:
        return _first_few([row.title for row in self.rows])


def allowances(run: Run) -> list[Allowance]:
    """Cases that share one, as a suite's do, are listed together."""
    found: dict[tuple[str, str, str], list[Row]] = {}
    for row in run.rows:
        for key in _allowances_of(row.report):
            found.setdefault(key, []).append(row)
    return [Allowance(*key, rows) for key, rows in found.items()]


def _allowances_of(report: Report) -> list[tuple[str, str, str]]:
    found = []
    for use in report.waivers:
        sizes = [f"{title} up to {factor(size)}" for title, size in use.up_to.items()]
        found.append((_STATES[use.state], f"{_first_few(sizes)}, by {use.file}", use.reason))
    if quarantine := report.quarantine:
        state = f"Quarantine until {quarantine.until}" if quarantine.until else "Quarantine"
        if quarantine.ended:
            state = f"Quarantine ended on {quarantine.until}"
        found.append((state, _first_few(quarantine.metrics) or "the whole case", quarantine.reason))
    return found


def _first_few(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more
