"""Lets both sides of a comparison run on one copy of rules_python's interpreter."""

from __future__ import annotations

import filecmp
import os
from pathlib import Path

from benchplan._base.scratch import remove


def share_unchanged_toolchains(theirs: Path, ours: Path) -> None:
    """Replaces each toolchain in the runfiles `theirs` with a link to ours, if the two are equal.

    A copy lacks the original's bytecode and lies elsewhere in memory, which can shift a time.
    """
    for program in list(theirs.glob("*/bin/python3")):
        copy = program.parents[1]
        original = ours / copy.name
        if copy.name != Path.cwd().name and _are_equal(copy, original):
            remove(copy)
            copy.symlink_to(original)


def _are_equal(one: Path, other: Path) -> bool:
    names = _file_names(one)
    return names == _file_names(other) and all(
        filecmp.cmp(one / name, other / name, shallow=False) for name in names
    )


def _file_names(folder: Path) -> set[str]:
    """Leaves out empty files, as Bazel adds an empty `__init__.py` to some trees only."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)) for path in paths if path.stat().st_size}
