"""Turns the results of a case that failed by its measurements into a waiver."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

from benchplan._base.digests import value_digest
from benchplan._model.case import Case
from benchplan._model.changes import SeriesChange, changes_in
from benchplan._model.matching import matches
from benchplan._model.report import REDACTED, Report
from benchplan._model.rules import WAIVER_HEADROOM, Waiver
from benchplan._model.scale import SPEED
from benchplan._model.series import Series
from benchplan._plan.waivers import WaiverFile, waivers_folder

_NAME_CHARACTERS = 120


class Proposal(NamedTuple):
    """`item` is None if nothing can be waived. `lines` say what is accepted, and what is not."""

    item: WaiverFile | None
    lines: list[str]


def propose(
    plan: Path, case: Case, reports: list[Report], reason: str, patterns: list[str]
) -> Proposal:
    """`reports` are the case's shards. `patterns` choose among the series that got worse."""
    worse = [
        (report, change)
        for report in reports
        for change in changes_in(report)
        if change.row.verdict == "slower" and not change.row.excuse
    ]
    # Memory that grew beside a deliberate slowdown may be a leak that nobody has noticed.
    times_only = not patterns and any(change.scale == SPEED for _, change in worse)
    up_to, lines, source = {}, [], None
    for report, change in worse:
        title = change.row.title
        if why := _obstacle(report, change, patterns, times_only):
            lines.append(f"not waived: {title}, {change.words}; {why}")
        else:
            up_to[title], source = _with_headroom(change.row.slowdown or 1), report
            lines.append(
                f"{title}: {change.words}, accepted up to {change.scale.say(up_to[title])}"
            )
    lines += [
        f"no waiver excuses: {finding.message}"
        for report in reports
        for finding in report.findings
        if finding.severity in ("error", "failure")
        and finding.kind not in ("performance", "waiver")
    ]
    if source is None:
        return Proposal(None, lines)
    # A waiver for other series, or for another base, may have another reason, so it stays.
    tag = value_digest([case.label, source.base, sorted(up_to)])[:8]
    name = f"{case.label.replace('/', '.').lstrip('.')[:_NAME_CHARACTERS]}.{tag}.yml"
    commit = source.stamp.get("control_commit", "")
    waiver = Waiver(str(waivers_folder(plan) / name), reason, up_to, source.base, commit)
    return Proposal(WaiverFile(case.label, waiver), lines)


def _obstacle(report: Report, change: SeriesChange, patterns: list[str], times_only: bool) -> str:
    series = Series(change.row.name, change.row.params)
    if patterns and not any(matches(series, pattern) for pattern in patterns):
        return "--series does not name it"
    if times_only and change.scale != SPEED:
        return "to accept that too, name it with --series"
    if not change.row.slowdown:
        return "a change from or to 0 has no size, so leave it out of `metrics` and give it a limit"
    if REDACTED in series.title:
        return "its name holds the value of a variable in `pass_env`, so rename it"
    return "" if report.base else "the result does not say what its base was, so run it again"


def _with_headroom(slowdown: float) -> float:
    return math.ceil(round(slowdown * (1 + WAIVER_HEADROOM) * 100, 6)) / 100
