"""The files that a side of a case uses, in the checkout or in a commit. Nothing else walks them."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from benchplan._documents.workspace import Workspace, inside_root
from benchplan._plan.plan import Plan
from benchplan._plan.waivers import waivers_folder

# Tools write these, and they would rerun tests for nothing.
_OF_TOOLS = {
    *("__pycache__", ".git", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    *("benchplan-report", "benchplan-results", "benchplan-explained"),
}


class Tree:
    """One workspace. Its methods return paths from the root, each to the file that stands there.

    The plan and its goldens count only where they are spelt out, and its waivers never do.
    `watched` gains each folder on whose listing an answer depended.
    """

    def __init__(self, root: Path, plan: Plan, watched: set[Path] | None = None) -> None:
        self.root = root.absolute()
        self._workspace = Workspace(self.root, set() if watched is None else watched)
        own = (plan.path, os.path.relpath(plan.golden, plan.root), waivers_folder(plan.path))
        self._left_out = {Path(os.path.normpath(self.root / path)) for path in own}
        self._found: dict[str, dict[str, Path]] = {str(waivers_folder(plan.path)): {}}

    def matching(self, patterns: Iterable[str]) -> dict[str, Path]:
        """Returns the files that paths or globs name, with all files under such folders."""
        found: dict[str, Path] = {}
        for pattern in patterns:
            for name in self._workspace.glob(pattern):
                way = [self.root / name, *(self.root / up for up in Path(name).parents[:-1])]
                # What the plan spells out is wanted; what a wildcard stumbles on may not be.
                if name == pattern or not any(map(self._is_left_out, way)):
                    found |= self._at(name)
        return found

    def at(self, paths: Iterable[str]) -> dict[str, Path]:
        """The same for words that are no globs, and need not be paths of this workspace at all."""
        found: dict[str, Path] = {}
        for path in sorted(paths):
            if inside_root(path) and self._workspace.exists(path):
                found |= self._at(path)
        return found

    def _at(self, name: str) -> dict[str, Path]:
        if name not in self._found:
            files = self._walk(self.root / name, ())
            self._found[name] = {os.path.relpath(file, self.root): file for file in files}
        return self._found[name]

    def _walk(self, path: Path, above: Collection[Path]) -> Iterator[Path]:
        if path.is_file():
            yield path
        elif path.is_dir() and (real := path.resolve()) not in above:
            self._workspace.watched.add(path)
            for entry in sorted(path.iterdir()):
                if not self._is_left_out(entry):
                    yield from self._walk(entry, {*above, real})

    def _is_left_out(self, path: Path) -> bool:
        is_bazels = path.name.startswith("bazel-") and path.is_symlink()
        return is_bazels or path.name in _OF_TOOLS or path in self._left_out
