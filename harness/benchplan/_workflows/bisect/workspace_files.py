"""For a case that installs and builds nothing: which files are the commit's, and which are ours."""

from __future__ import annotations

import os
from pathlib import Path

from benchplan._model.case import Case
from benchplan._model.labels import is_label
from benchplan._plan.plan import Plan
from benchplan._workflows.commits.files import declared_paths, files_under, script_of


class WorkspaceFiles:
    """The benchmark is the checkout's, so that a change to it is not taken for a slowdown.

    Attributes:
        ours: The checkout's files that the case declares or runs.
        shared_script: The script that every commit runs; empty if each runs its own.
    """

    def __init__(self, case: Case, plan: Plan, own_script: bool, sandboxed: bool) -> None:
        self._plan, root = plan, Path.cwd()
        libraries = [name for name in case.treatment.libraries if not is_label(name)]
        self._patterns = [*declared_paths(case), *libraries]
        self.ours = files_under(root, self._patterns, plan)
        script = script_of(case, root)
        # Without Bazel, a case can use files that it does not declare.
        declares_all = sandboxed or script in self.ours
        self._patterns = self._patterns if declares_all else ["."]
        self.ours.update({script: str(root / script)} if script else {})
        self._tooling = {name for name in _tooling(case) if name in self.ours}
        is_all_there_is = declares_all and self.ours.keys() <= {script, *self._tooling}
        self.shared_script = "" if own_script or is_all_there_is else script

    def of(self, sources: Path, built: Path, newest: Path) -> dict[str, str]:
        """`built` is `sources` after the build, and `newest` the bad commit's sources."""
        files = files_under(built, self._patterns, self._plan)
        for name, path in self.ours.items():
            is_product = name in files and not os.path.exists(sources / name)
            is_shared = name == self.shared_script or name in self._tooling
            # Such as a data set that git does not track.
            is_outside_history = name not in files and not os.path.exists(newest / name)
            if is_outside_history or (is_shared and not is_product):
                files[name] = path
        return files


def _tooling(case: Case) -> list[str]:
    """Returns the names of what may be files that the runner itself reads."""
    statuses = [case.accuracy.expected_status] if case.accuracy else []
    return [*case.platform.setup[:1], case.reading.format, *statuses]
