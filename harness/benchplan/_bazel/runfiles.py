"""Finds a test's or tool's files, and lays them out as the workspace has them."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

# In a tree of installed wheels: the stamp of the wheels that went in.
STAMP = "benchplan-stamp.json"
# What starts the names of each side's wheels and environment among a test's inputs.
ROLE_PREFIXES = {"treatment": "", "control": "control_"}
# The root of a commit's side, in a case's file.
COMMIT_ROOT = Path("commit")


class Runfiles(NamedTuple):
    """`main` is the main repository's folder in them. `variables` say what else is where."""

    main: Path
    variables: Mapping[str, str]

    @classmethod
    def own(cls) -> Runfiles:
        """Bazel starts tests and `bazel run` tools in that folder."""
        return cls(Path.cwd(), os.environ)

    def find(self, role: str) -> Path | None:
        location = self.variables.get(f"BENCHPLAN_{role.upper()}")
        return self.main.parent / location if location else None


def load(path: Path | None) -> Any:
    return json.loads(path.read_bytes()) if path else {}


def inputs_digest(measured: str, goldens: str, stamps: list[Path]) -> str:
    """Returns `Report.inputs`. The test and the tools must arrive at the same value.

    The goldens come last, since a measurement that they were made from is still this build's.
    """
    return "+".join([measured, *(load(stamp)["digest"] for stamp in stamps)]) + f".{goldens}"


def tree_files(repository: Path, tree: str) -> dict[str, Path]:
    return {
        name: repository / link for name, link in load(repository / f"trees/{tree}.json").items()
    }


def link_targets(targets: dict[str, Any], main: Path, folder: Path) -> None:
    """Links built files at their workspace paths, and those of `@NAME//...` in `external/NAME`.

    `main` is the main repository's folder in the targets' runfiles.
    """
    overlay(main, folder)
    for label, target in targets.items():
        repository = label.partition("//")[0].lstrip("@") if label.startswith("@") else ""
        for location in target["files"] if repository else ():
            link = folder / "external" / repository / location.partition("/")[2]
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(main.parent / location)


def overlay(source: Path, folder: Path) -> None:
    """Links into `folder` all that it lacks of `source`."""
    for entry in source.iterdir() if source.is_dir() else ():
        target = folder / entry.name
        if entry.is_dir() and not entry.is_symlink():
            if target.is_dir() or not target.exists():
                target.mkdir(exist_ok=True)
                overlay(entry, target)
        elif not os.path.lexists(target):
            target.symlink_to(entry)
