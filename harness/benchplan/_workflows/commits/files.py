"""Lists the files that a case uses, in the checkout or in a commit."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchplan._documents.workspace import Workspace, inside_root
from benchplan._model.case import Case
from benchplan._model.labels import is_label
from benchplan._plan.plan import Plan
from benchplan._plan.waivers import waivers_folder


def declared_paths(case: Case) -> list[str]:
    """Returns the paths and globs of `cwd` and `data`."""
    folders = [] if case.cwd == "." else [case.cwd]
    return [*folders, *(path for path in case.data if not is_label(path))]


def files_under(root: Path, patterns: Iterable[str], plan: Plan) -> dict[str, str]:
    """Returns workspace paths to absolute ones. The plan's own files count only if named."""
    workspace = Workspace(root, set())
    own = (plan.path, plan.golden, waivers_folder(plan.path))
    left_out = {root / os.path.relpath(path) for path in own}
    found: list[Path] = []
    for pattern in patterns:
        for name in workspace.glob(pattern):
            match = root / name
            if name == pattern or left_out.isdisjoint([match, *match.parents]):
                found += _files(match, left_out, frozenset())
    return {os.path.relpath(file, root): str(file) for file in found}


def script_of(case: Case, root: Path) -> str:
    """Returns the first word of the command that names a file of the workspace, or nothing."""
    runner = case.treatment.runner
    for word in [*([runner] if "/" in runner else []), *case.treatment.args]:
        path = inside_root(posixpath.join(case.cwd, word))
        if path and os.path.isfile(root / path):
            return path
    return ""


def _files(path: Path, left_out: set[Path], above: frozenset[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and path.resolve() not in above:
        for entry in sorted(path.iterdir()):
            if entry not in left_out and not _is_a_tools(entry):
                yield from _files(entry, left_out, above | {path.resolve()})


def _is_a_tools(path: Path) -> bool:
    is_bazels = path.name.startswith("bazel-") and path.is_symlink()
    return is_bazels or path.name in ("__pycache__", ".git")
