"""What a reader must know before any figure: how the sides differ, and what is excused."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._model.direction import factor
from benchplan._model.experiment import NEW_CASE
from benchplan._model.report import Report
from benchplan._model.rules import WaiverState
from benchplan._report.run import Overview, Row
from benchplan._report.wording import counted

# The kinds of note, the more urgent first: how each sentence begins, and how many are shown. A
# changed rule can switch a gate off, so only a flood of those is cut.
_KINDS = {
    "environment": ("Warning: in", 5),
    "definition": ("In", 200),
    "packages": ("In", 5),
    NEW_CASE: ("In", 30),
    "new": ("In", 30),
}

_NAMED = 3
_STATES: dict[WaiverState, str] = {
    "exceeded": "Waiver exceeded",
    "applied": "Waiver applied",
    "spent": "Waiver spent, so delete it",
    "idle": "Waiver not needed",
}


def environment_notices(run: Overview) -> list[str]:
    """Returns the run's own, and a sentence for each different note, with its cases."""
    sentences = list(run.notices)
    for kind, (opening, shown) in _KINDS.items():
        titles: dict[str, list[str]] = {}
        for row in run.rows:
            for finding in row.report.findings:
                if finding.kind == kind:
                    titles.setdefault(finding.message, []).append(row.title)
        for message, own in list(titles.items())[:shown]:
            others = f" and {counted(len(own) - 1, 'other case')}" if len(own) > 1 else ""
            sentences.append(f"{opening} {own[0]}{others}, {message}.")
        if rest := sum(map(len, list(titles.values())[shown:])):
            sentences.append(f"{opening} {counted(rest, 'more case')}, see report.html.")
    return sentences


class Allowance(NamedTuple):
    """`subject` is the file and series of a waiver, or what a quarantine covers."""

    state: str
    subject: str
    reason: str
    rows: list[Row]

    @property
    def cases(self) -> str:
        return _first_few([row.title for row in self.rows])


def allowances(run: Overview) -> list[Allowance]:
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
        sizes += [f"the loss of the {item}" for item in use.lost]
        sizes += [f"the speed-up of {title}" for title in use.faster]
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
