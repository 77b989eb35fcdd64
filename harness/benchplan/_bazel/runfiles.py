"""Finds a test's or tool's files, and lays them out as the workspace has them."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from benchplan._base.digests import value_digest
from benchplan._runner.laying_out import place

# In a tree of installed wheels: the stamp of the wheels that went in.
STAMP = "benchplan-stamp.json"


def runfiles_root() -> Path:
    """Bazel starts tests and `bazel run` tools in the main repository's folder of runfiles."""
    return Path.cwd().parent


def from_variable(name: str) -> Path | None:
    location = os.environ.get(f"BENCHPLAN_{name}")
    return runfiles_root() / location if location else None


def load(path: Path | None) -> Any:
    return json.loads(path.read_bytes()) if path else {}


def case_digests(content: dict[str, Any]) -> list[str]:
    """Returns a digest of a case file without its goldens, and one of its goldens."""
    trees = {role: tree for role, tree in content["trees"].items() if role != "golden"}
    return [value_digest({**content, "trees": trees}), value_digest(content["trees"].get("golden"))]


def inputs_digest(measured: str, goldens: str, stamps: list[Path]) -> str:
    """Returns `Report.inputs`. The test and the tools must arrive at the same value.

    The goldens come last, since a measurement that they were made from is still this build's.
    """
    return f"{value_digest([measured, *(load(stamp)['digest'] for stamp in stamps)])}.{goldens}"


def lay_out(repository: Path, tree: str, folder: Path) -> None:
    """Puts a tree's files into `folder`: copies of the small ones, and links to the rest."""
    for name, link in load(repository / f"trees/{tree}.json").items():
        place(repository / link, folder / name)


def lay_out_targets(targets: dict[str, Any], folder: Path) -> None:
    """Links built files at their workspace paths, and those of `@NAME//...` in `external/NAME`."""
    overlay(Path.cwd(), folder)
    for label, target in targets.items():
        repository = label.partition("//")[0].lstrip("@") if label.startswith("@") else ""
        for location in target["files"] if repository else ():
            link = folder / "external" / repository / location.partition("/")[2]
            if not os.path.lexists(link):
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(runfiles_root() / location)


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
