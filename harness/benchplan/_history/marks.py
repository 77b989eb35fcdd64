"""Records what a user says of a step: that it is accepted, or that the machine changed."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._history.store import (
    Acceptance,
    Alarm,
    MachineChange,
    add_acceptance,
    add_machine_change,
    short,
)
from benchplan._history.trends import Step, Trend

# As in git, a shorter start of a hash does not name a commit.
_SHORTEST_HASH = 4


class Choice(NamedTuple):
    """Patterns that narrow a mark down. `case` may also be the start of a folder."""

    case: str = "*"
    metric: str = "*"
    hardware: str = "*"

    def has(self, trend: Trend) -> bool:
        return (
            (_matches(trend.folder, self.case) or fnmatchcase(trend.folder, f"{self.case}/*"))
            and _matches(trend.metric, self.metric)
            and _matches(trend.hardware, self.hardware)
        )


def alarm_for(trend: Trend, step: Step) -> Alarm:
    last_good = trend.points[step.index - 1].commit
    place = trend.folder, trend.metric, trend.hardware, last_good, step.commit
    return Alarm(*place, step.kind, step.slowdown, recovered=step.state == "recovered")


def accept_steps(
    store: Path, trends: list[Trend], commit: str, reason: str
) -> list[tuple[Trend, Step, Path]]:
    """Accepts the steps whose first bad commit is `commit`. Returns each with its record."""
    steps = [(trend, step) for trend in trends for step in trend.steps if step.state == "open"]
    commit = _in_full(commit, (point.commit for trend in trends for point in trend.points))
    accepted = []
    for trend, step in steps:
        if step.commit == commit:
            until = trend.points[-1].commit if step.kind == "drift" else ""
            record = Acceptance(**vars(alarm_for(trend, step)), reason=reason, until=until)
            accepted.append((trend, step, add_acceptance(store, record)))
    if not accepted:
        others = ", ".join(dict.fromkeys(short(step.commit) for _, step in steps))
        remedy = f"give one of {others}" if others else "there is none to accept"
        raise InputError(f"no open step has {short(commit)} as its first bad commit; {remedy}")
    return accepted


def mark_machine_change(
    store: Path, trends: list[Trend], commit: str, reason: str
) -> tuple[MachineChange, Path]:
    commit = _in_full(commit, (point.commit for trend in trends for point in trend.points))
    kinds = {trend.hardware for trend in trends if commit in (p.commit for p in trend.points)}
    if len(kinds) > 1:
        listed = ", ".join(map(repr, sorted(kinds)))
        raise InputError(f"{short(commit)} ran on {listed}; say which changed with --hardware")
    change = MachineChange(kinds.pop(), commit, reason)
    return change, add_machine_change(store, change)


def _matches(text: str, pattern: str) -> bool:
    return text == pattern or fnmatchcase(text, pattern)


def _in_full(given: str, commits: Iterable[str]) -> str:
    known = set(commits)
    if given in known:
        return given
    found = [
        commit for commit in known if len(given) >= _SHORTEST_HASH and commit.startswith(given)
    ]
    if len(found) != 1:
        problem = "is the start of several commits" if found else "is no commit of these trends"
        raise InputError(f"{given!r} {problem}; give it as `benchplan history STORE` prints it")
    return found[0]
