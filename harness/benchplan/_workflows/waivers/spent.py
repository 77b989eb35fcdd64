"""Finds the waivers whose base has gone, as far as that shows without building anything."""

from __future__ import annotations

import contextlib
import subprocess
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._model.case import Case
from benchplan._model.labels import is_label
from benchplan._model.rules import BASE_KIND, COMMIT_BASE, Waiver
from benchplan._plan.plan import Plan
from benchplan._runner.base import Base
from benchplan._runner.job import SideFiles
from benchplan._wheels.package import select, wheels_digest

# The first that exists is taken for the branch that pull requests are merged into.
_MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


def spent_waivers(plan: Plan) -> list[str]:
    """Returns a line for each."""
    cases = {case.label: case for case in plan.cases}
    return [
        f"{waiver.file}: note: this waiver is spent, as {why}; delete it"
        for label, waiver in plan.waivers
        if (why := _why_spent(waiver, cases.get(label), plan.golden))
    ]


def _why_spent(waiver: Waiver, case: Case | None, golden: Path) -> str:
    if case is None:
        return "the plan no longer has its case"
    if waiver.base[BASE_KIND] == COMMIT_BASE:
        branch = next(filter(_git_has, _MAIN_BRANCHES), "")
        merged = branch and _git_has(f"{branch}:./{waiver.file}")
        return f"it has been merged into {branch}" if merged else ""
    now = Base(case, SideFiles(Path(), wheels_digest=_wheels_digest(case)), golden).parts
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
