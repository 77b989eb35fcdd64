"""The builds of another commit, as `//ci:compare` hands them to the plan's repository."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.text import read_json
from benchplan._model.case import Build, Case
from benchplan._model.labels import is_label

VARIABLE, MANIFEST = "BENCHPLAN_CONTROL", "control.json"
ANY_VARIANT = ""


@dataclass(frozen=True)
class OtherCommit:
    """What was built from the commit.

    Attributes:
        root: Its workspace.
        packages: Variant to package files.
        bundles: A plan's label to a tar archive of that target's files and runfiles.
    """

    root: str
    packages: dict[str, list[str]] = field(default_factory=dict)
    bundles: dict[str, str] = field(default_factory=dict)
    commit: str = ""

    @classmethod
    def from_environment(cls) -> OtherCommit | None:
        folder = os.environ.get(VARIABLE)
        return cls(**read_json(Path(folder, MANIFEST))) if folder else None

    def covers(self, case: Case) -> bool:
        """Whether the case has a result to time, and the commit all that it launches."""
        return is_comparable(case) and set(compared_labels(case)) <= set(self.bundles)


def with_itself_as_control(case: Case, false_alarm_rate: float) -> Case:
    criteria = replace(case.criteria, timing=True, timing_optional=not case.criteria.timing)
    case = replace(case, control=case.treatment, criteria=criteria, control_is_commit=True)
    return case.sharing(false_alarm_rate)


def with_waivers_for(case: Case, commit: str) -> Case:
    """Two machines' builds of one commit may differ, and the runner sees only what was built."""
    waivers = [replace(item, holds=bool(commit) and item.commit == commit) for item in case.waivers]
    return replace(case, waivers=waivers)


def is_comparable(case: Case) -> bool:
    criteria = case.criteria
    return criteria.timing or (criteria.outputs and case.accuracy is None)


def built_labels(build: Build) -> list[str]:
    return [name for name in (build.runner, *build.libraries) if is_label(name)]


def compared_labels(case: Case) -> list[str]:
    """Data of other repositories, such as a model, is an input rather than what is compared."""
    data = [name for name in case.data if is_label(name) and not name.startswith("@")]
    return [*built_labels(case.treatment), *data]
