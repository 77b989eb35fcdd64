"""Makes waivers from results, and finds those that are spent."""

from __future__ import annotations

import contextlib
import math
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._model.case import Case
from benchplan._model.case_id import is_label
from benchplan._model.changes import SeriesChange, changes_in
from benchplan._model.direction import SPEED
from benchplan._model.matching import matches
from benchplan._model.observation import SideName
from benchplan._model.report import REDACTED, Report
from benchplan._model.rules import BASE_KIND, COMMIT_BASE, WAIVER_HEADROOM, Waiver
from benchplan._model.series import Series
from benchplan._model.side import WHEELS
from benchplan._plan.plan import Plan
from benchplan._plan.waivers import WaiverFile, waivers_folder
from benchplan._runner.base import DIGEST, base_as_in
from benchplan._runner.job import Installation
from benchplan._wheels.package import select, wheels_digest
from benchplan._workflows.in_place import planned

_NAME_CHARACTERS = 120

# The first that exists is taken for the branch that pull requests are merged into.
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


class Proposal(NamedTuple):
    """`item` is None if nothing can be waived. `lines` say what is accepted, and what is not."""

    item: WaiverFile | None
    lines: list[str]


def propose(
    plan: Path, case: Case, reports: list[Report], reason: str, patterns: list[str]
) -> Proposal:
    """`reports` are the case's shards. `patterns` choose among what got worse or is lost."""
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
        if why := _obstacle(report, [title, change.row.name], patterns) or _unfit(
            change, times_only
        ):
            lines.append(f"not waived: {title}, {change.words}; {why}")
        else:
            up_to[title], source = _with_headroom(change.row.slowdown or 1), report
            lines.append(
                f"{title}: {change.words}, accepted up to {change.scale.say(up_to[title])}"
            )
    lost = []
    for report in reports:
        waived = {item for use in report.waivers if use.state != "spent" for item in use.lost}
        for item in (item for item in report.lost if item not in waived):
            title = item.partition(" ")[2]
            if why := _obstacle(report, [title, title.partition(" [")[0]], patterns):
                lines.append(f"not waived: the lost {item}; {why}")
            else:
                source = report
                lost.append(item)
                lines.append(f"the {item}: lost, accepted")
    faster = []
    for report in reports:
        waived = {item for use in report.waivers if use.state != "spent" for item in use.faster}
        for row in (row for row in report.comparisons if row.unproved and row.title not in waived):
            if why := _obstacle(report, [row.title, row.name], patterns):
                lines.append(f"not waived: the speed-up of {row.title}; {why}")
            else:
                source = report
                faster.append(row.title)
                lines.append(f"{row.title}: {SPEED.say(row.slowdown or 1)}, accepted without proof")
    lines += [
        f"no waiver excuses: {finding.message}"
        for report in reports
        for finding in report.findings
        if finding.severity in ("error", "failure")
        and finding.kind not in ("performance", "waiver", "lost", "unproved")
    ]
    if source is None:
        return Proposal(None, lines)
    # A waiver for other series, or for another base, may have another reason, so it stays.
    tag = value_digest([case.label, source.base, sorted([*up_to, *lost, *faster])])[:8]
    name = f"{case.label.replace('/', '.').lstrip('.')[:_NAME_CHARACTERS]}.{tag}.yml"
    commit = source.stamp.get("control_commit", "")
    file = str(waivers_folder(plan) / name)
    waiver = Waiver(file, reason, up_to, source.base, commit, lost=lost, faster=faster)
    return Proposal(WaiverFile(case.label, waiver), lines)


def _obstacle(report: Report, names: list[str], patterns: list[str]) -> str:
    """`names` are a title, and the same without its parameters."""
    if patterns and not any(matches(Series(name), text) for name in names for text in patterns):
        return "--series does not name it"
    if REDACTED in names[0]:
        return "its name holds the value of a variable in `pass_env`, so rename it"
    return "" if report.base else "the result does not say what its base was, so run it again"


def _unfit(change: SeriesChange, times_only: bool) -> str:
    if times_only and change.scale != SPEED:
        return "to accept that too, name it with --series"
    if not change.row.slowdown:
        return "a change from or to 0 has no size, so leave it out of `metrics` and give it a limit"
    return "" if change.row.better else "first say which way is better, in `direction`"


def _with_headroom(slowdown: float) -> float:
    return math.ceil(round(slowdown * (1 + WAIVER_HEADROOM) * 100, 6)) / 100


def spent_waivers(plan: Plan) -> list[str]:
    """Returns a line for each."""
    cases = {case.label: case for case in plan.cases}
    return [
        f"{waiver.file}: note: this waiver is spent, as {why}; delete it"
        for label, waiver in plan.waivers
        if (why := _why_spent(waiver, cases.get(label), plan))
    ]


def _why_spent(waiver: Waiver, case: Case | None, plan: Plan) -> str:
    if case is None:
        return "the plan no longer has its case"
    if waiver.base[BASE_KIND] == COMMIT_BASE:
        branch = next(filter(_git_has, _MAIN_BRANCHES), "")
        merged = branch and _git_has(f"{branch}:./{waiver.file}")
        return f"it has been merged into {branch}" if merged else ""
    experiment = planned(plan, case, [])
    control = experiment.control
    installed: dict[SideName, Installation] = {
        "treatment": Installation(Path()),
        "control": Installation(Path(), wheels_digest=_wheels_digest(case)),
    }
    now = base_as_in(waiver, experiment, plan.golden, installed)
    if control and (control.labels or (control.build.wheels and WHEELS not in control.built)):
        now.pop(DIGEST, None)  # Only a build would show it.
    if any(now[part] != waiver.base[part] for part in now.keys() & waiver.base.keys()):
        return f"its {waiver.base[BASE_KIND]} has changed"
    return ""


def _wheels_digest(case: Case) -> str:
    """Empty unless the control's package is a file."""
    build = case.control
    if build and build.package and not is_label(build.package):
        with contextlib.suppress(InputError, OSError), scratch_folder() as scratch:
            return wheels_digest(select([Path(build.package)], build.wheels, "", scratch))
    return ""


def _git_has(name: str) -> bool:
    try:
        return not subprocess.run(["git", "cat-file", "-e", name], capture_output=True).returncode
    except OSError:
        return False
