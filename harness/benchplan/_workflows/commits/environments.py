"""Finds the environment that another commit gives a case."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._environments.lock import recipe_for
from benchplan._model.case import Case, Environment
from benchplan._plan.loader import load_plan
from benchplan._workflows.commits.taken import CommitEnvironment


class EnvironmentsOfTree:
    """Those of one workspace, whose plan is at `plan` if it has one."""

    def __init__(self, root: Path, plan: Path) -> None:
        self._root = root
        self._found: dict[Environment, CommitEnvironment | None] = {}
        self._cases: list[Case] = []
        # A plan that is missing there, or has errors, says nothing of any case.
        with inside(root), contextlib.suppress(InputError, OSError):
            self._cases = load_plan(plan, Path()).cases

    def of(self, case: Case) -> CommitEnvironment | None:
        """That plan decides, since a change can move a case to another file or another Python."""
        same = [other for other in self._cases if other.id == case.id]
        same = same or [other for other in self._cases if other.label == case.label]
        environment = (same[0] if same else case).environment
        if environment and environment not in self._found:
            self._found[environment] = read_environment(environment, self._root)
        return self._found[environment] if environment else None


def read_environment(environment: Environment, root: Path) -> CommitEnvironment | None:
    """Returns None if its file is not under `root`, or cannot be read."""
    try:
        with inside(root):
            recipe, _ = recipe_for(environment)
    except (InputError, OSError):
        return None
    return CommitEnvironment(environment, str(root), recipe.key())


@contextlib.contextmanager
def inside(root: Path | str) -> Iterator[None]:
    """A plan's paths, and so its providers', start at the current folder."""
    before = os.getcwd()
    os.chdir(root)
    try:
        yield
    finally:
        os.chdir(before)
