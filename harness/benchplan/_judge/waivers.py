"""Says what each of a case's waivers came to. The judges of timing have marked the rows."""

from __future__ import annotations

from benchplan._judge.wording import capped, describe, words_for
from benchplan._model.case import Case
from benchplan._model.rules import Waiver, WaiverState, WaiverUse
from benchplan._model.series import Series
from benchplan._model.verdict import Comparison, Finding


def judge_waivers(case: Case, rows: list[Comparison]) -> tuple[list[WaiverUse], list[Finding]]:
    uses, findings = [], []
    for waiver in case.waivers:
        own = [
            row
            for row in rows
            if row.verdict == "slower"
            and row.excuse != "quarantine"
            and case.waiver_for(Series(row.name, row.params)) is waiver
        ]
        use = WaiverUse(waiver.file, waiver.reason, waiver.up_to, _state(waiver, own))
        uses.append(use)
        findings += capped([_finding(waiver, row) for row in own], "waived series")
        if use.state == "spent":
            message = f"{waiver.file} excuses nothing here, as it was made for another base"
            findings.append(Finding("note", "waiver", message))
    return uses, findings


def _state(waiver: Waiver, rows: list[Comparison]) -> WaiverState:
    if not waiver.holds:
        return "spent"
    if not rows:
        return "idle"
    return "applied" if all(row.excuse for row in rows) else "exceeded"


def _finding(waiver: Waiver, row: Comparison) -> Finding:
    accepted = words_for(row).say(waiver.up_to[row.title])
    if row.excuse:
        message = f"{describe(row)}, waived up to {accepted}: {waiver.reason}"
        return Finding("excused", "waiver", message)
    message = f"{row.title} is beyond its waiver: {waiver.file} accepts up to {accepted}"
    return Finding("failure", "waiver", message)
