"""Spells the command that bisects a step."""

from __future__ import annotations

import shlex

from benchplan._history.store import Run
from benchplan._model.case_id import CaseId, shard_in
from benchplan._model.labels import is_label, slug
from benchplan._model.report import Report

_COMMIT_CHARACTERS = 12
# Stands for the plan of a run that does not say which it is from.
_SOME_PLAN = "PLAN"


def plan_of(report: Report) -> str:
    """Returns the plan's path, or under Bazel what its targets' labels start with; else nothing."""
    if is_label(report.label):
        start, found, _ = report.label.rpartition(slug(report.case.name))
        return start if found else ""
    try:
        words = shlex.split(report.reproduce)
    except ValueError:
        return ""
    return words[2] if words[:2] == ["benchplan", "run"] and len(words) > 2 else ""


def bisect_command(run: Run, good: str, bad: str) -> str:
    case = run.case or CaseId.guess([p for p in run.folder.split("/") if shard_in(p) is None])
    if is_label(run.plan):
        words = ["bazel", "run", f"{run.plan}bisect", "--"]
    else:
        words = ["benchplan", "bisect", run.plan or _SOME_PLAN]
    return shlex.join([*words, case.name, *case.flags, "--good", short(good), "--bad", short(bad)])


def short(commit: str) -> str:
    is_hash = not commit.strip("0123456789abcdef")
    return commit[:_COMMIT_CHARACTERS] if is_hash else commit
