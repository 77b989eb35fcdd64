"""Looks at the files that a plan names, and notes every path on which an answer depended."""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
from pathlib import Path

_WILDCARD = re.compile(r"[*?\[]")


def inside_root(path: str) -> str | None:
    """Returns the normal form of a relative path, or None if it leaves the root."""
    normal = posixpath.normpath(path)
    return None if normal.startswith(("/", "../")) or normal == ".." else normal


def watch_entry(path: Path, watched: set[Path]) -> None:
    """Watches the folder whose listing changes when `path` appears or vanishes."""
    watched.add(next((folder for folder in path.parents if os.path.isdir(folder)), path))


class Workspace:
    """Takes and returns normalised paths from the root."""

    def __init__(self, root: Path, watched: set[Path]) -> None:
        self.root = root
        self.watched = watched
        self._exists = {".": True}
        self._matches: dict[str, list[str]] = {}

    def exists(self, path: str) -> bool:
        if path not in self._exists:
            watch_entry(self.root / path, self.watched)
            self._exists[path] = os.path.exists(self.root / path)
        return self._exists[path]

    def glob(self, pattern: str) -> list[str]:
        """Returns the sorted matches. `**` spans folders; wildcards pass over hidden names."""
        if pattern not in self._matches:
            found = {""}
            parts = pattern.split("/")
            for part in [*parts, "*"] if parts[-1] == "**" else parts:
                found = self._descend(found) if part == "**" else self._step(found, part)
            self._matches[pattern] = sorted(filter(self.exists, found))
        return self._matches[pattern]

    def _step(self, folders: set[str], part: str) -> set[str]:
        if not _WILDCARD.search(part):
            return {posixpath.join(folder, part) for folder in folders}
        return {
            posixpath.join(folder, entry.name)
            for folder in folders
            for entry in self._entries(folder, hidden=part.startswith("."))
            if entry.name == part or fnmatch.fnmatchcase(entry.name, part)
        }

    def _descend(self, folders: set[str]) -> set[str]:
        found = set(folders)
        pending = list(folders)
        while pending:
            folder = pending.pop()
            for entry in self._entries(folder, hidden=False):
                path = posixpath.join(folder, entry.name)
                # Links may loop, and Bazel's lead into its whole output tree.
                if entry.is_dir(follow_symlinks=False) and path not in found:
                    found.add(path)
                    pending.append(path)
        return found

    def _entries(self, folder: str, hidden: bool) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self.root / folder) as entries:
                self.watched.add(self.root / folder)
                return [entry for entry in entries if hidden or not entry.name.startswith(".")]
        except OSError:
            watch_entry(self.root / folder, self.watched)
            return []
