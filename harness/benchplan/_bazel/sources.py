"""Links the files that tests need into the plan's repository.

So a plan can name any file of the workspace, in any package, with no `exports_files`.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchplan._base.digests import file_digest, value_digest
from benchplan._documents.workspace import Workspace


class Sources:
    """Adds to `watched` each file whose content, and each folder whose listing, it relies on."""

    def __init__(self, repository: Path, watched: set[Path]) -> None:
        self.watched = watched
        self._repository = repository
        self._digests: dict[str, str] = {}
        self._listings: dict[Path, list[str]] = {}
        self._expansions: dict[tuple[object, ...], dict[str, Path]] = {}
        (repository / "files").mkdir()

    def listing(self, folder: Path) -> list[str]:
        if folder not in self._listings:
            self.watched.add(folder)
            self._listings[folder] = sorted(os.listdir(folder)) if folder.is_dir() else []
        return self._listings[folder]

    def has(self, root: Path, relative: str) -> bool:
        return self._exists(root, relative) and (root / relative).is_file()

    def files_at(self, root: Path, relative: str) -> dict[str, Path]:
        """Returns that file, or all under that folder, by their paths from `root`."""
        if not self._exists(root, relative):
            return {}
        path = root / relative
        files = [path] if path.is_file() else self._files(path, set(), frozenset())
        return {file.relative_to(root).as_posix(): file for file in files}

    def expand_all(self, root: Path, patterns: list[str], left_out: set[Path]) -> dict[str, Path]:
        """Returns the files that paths or globs name, with all files under such folders."""
        key = (root, frozenset(left_out), *patterns)
        if key not in self._expansions:
            workspace = Workspace(root, self.watched)
            found = self._expansions[key] = {}
            for pattern in patterns:
                for name in workspace.glob(pattern):
                    match = root / name
                    way = [match, *(root / parent for parent in Path(name).parents[:-1])]
                    # What the plan spells out is wanted; what a wildcard stumbles on may not be.
                    if name != pattern and any(p in left_out or _ignored(p) for p in way):
                        continue
                    files = self._files(match, left_out, frozenset()) if match.is_dir() else [match]
                    found.update({os.path.relpath(file, root): file for file in files})
        return self._expansions[key]

    def link(self, role: str, source: Path, keep_name: bool = False) -> str:
        """Returns the link's name. It depends on `role` alone, not on where the workspace is."""
        name = f"files/{value_digest(role)[:24]}"
        if keep_name:
            name += f"/{source.name}"
        if name not in self._digests:
            (self._repository / name).parent.mkdir(exist_ok=True)
            (self._repository / name).symlink_to(source)
            self._digests[name] = file_digest(source)
            self.watched.add(source)
        return name

    def digest(self, links: Mapping[str, str]) -> str:
        return value_digest([self._digests[name] for name in links.values()]) if links else ""

    def _exists(self, root: Path, relative: str) -> bool:
        for part in relative.split("/"):
            if part not in self.listing(root):
                return False
            root /= part
        return True

    def _files(self, folder: Path, left_out: set[Path], above: frozenset[Path]) -> Iterator[Path]:
        if folder.resolve() in above:
            return
        for path in (folder / name for name in self.listing(folder)):
            if path in left_out or _ignored(path):
                continue
            if path.is_dir():
                yield from self._files(path, left_out, above | {folder.resolve()})
            elif path.is_file():
                yield path


def _ignored(path: Path) -> bool:
    """Tools write these, and they would rerun tests for nothing."""
    caches = ("__pycache__", ".git", ".mypy_cache", ".pytest_cache", ".ruff_cache")
    return path.name in (*caches, "benchplan-report", "benchplan-results") or (
        path.name.startswith("bazel-") and path.is_symlink()
    )
