"""Makes another commit the control of some cases: its builds, its files and its environments."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.scratch import scratch_folder
from benchplan._bazel.commit_build import CommitBuilder
from benchplan._bazel.control import Substitution, flag_for
from benchplan._bazel.wiring import Wiring
from benchplan._model.case import Case
from benchplan._plan.loader import load_plan
from benchplan._workflows.commits import git
from benchplan._workflows.commits.environments import EnvironmentsOfTree
from benchplan._workflows.commits.files import declared_paths, files_under
from benchplan._workflows.commits.store import CommitStore
from benchplan._workflows.commits.taken import (
    compared_labels,
    compares_files,
    is_comparable,
    with_itself_as_control,
    with_waivers_for,
)

_CAVEAT = "both sides ran in the new environment, so a change to it was not measured: {}"


class Controls:
    """`substitutions` are by the case's label."""

    def __init__(self, commit: str, substitutions: dict[str, Substitution], folder: Path) -> None:
        self.commit, self.substitutions, self.folder = commit, substitutions, folder

    @property
    def flags(self) -> list[str]:
        """Under these, the plan's tests have the commit as their control."""
        return [flag_for(list(self.substitutions.values()), self.folder)]

    def has_own_environment(self, label: str) -> bool:
        found = self.substitutions.get(label)
        return bool(found and found.control and found.control.environment)

    def fall_back(self, label: str, why: str) -> None:
        """Gives a case's control the checkout's environment, and its report a warning."""
        found = self.substitutions[label]
        assert found.control
        case = replace(found.case, control_caveat=_CAVEAT.format(why))
        self.substitutions[label] = Substitution(case, replace(found.control, environment=None))


@contextlib.contextmanager
def control_from(
    ref: str, wiring: Wiring, cases: list[Case], flags: list[str], same_environment: bool = False
) -> Iterator[Controls]:
    """Raises NotBuiltError if the commit does not build. The current folder is the workspace."""
    commit, store = git.resolve(ref), CommitStore()
    cases = list(filter(is_comparable, cases))
    print(f"benchplan: taking the control from {git.short(commit)}", file=sys.stderr, flush=True)
    plan, root = load_plan(Path(wiring.plan), Path()), store.sources(commit)
    built = CommitBuilder(store, wiring, flags).build(commit, cases)
    ours, theirs = (EnvironmentsOfTree(tree, plan.path) for tree in (Path.cwd(), root))
    with scratch_folder() as folder:
        controls = Controls(commit, {}, folder)
        for case in cases:
            taken = built[case.label]
            if new := [name for name in compared_labels(case) if name not in taken.bundles]:
                news = f"{new[0]} is new, so {case.label} runs as the plan has it"
                print(f"benchplan: {news}", file=sys.stderr)
                continue
            if compares_files(case):
                taken = replace(taken, files=files_under(root, declared_paths(case), plan))
            now, before = ours.of(case), theirs.of(case)
            differs = (now and now.key) != (before and before.key)
            taken = replace(taken, environment=before if differs else None)
            compared = with_waivers_for(with_itself_as_control(case, plan.case_rate), commit)
            controls.substitutions[case.label] = Substitution(compared, taken)
            if differs and before is None:
                controls.fall_back(case.label, "the other commit has no such environment")
            elif differs and same_environment:
                controls.fall_back(case.label, "--same-environment was given")
        yield controls
