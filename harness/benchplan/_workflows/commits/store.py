"""Keeps commits' files and builds in this machine's cache, which bounds their size."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock, try_exclusive
from benchplan._environments.cache import COMMITS, cache_root
from benchplan._environments.store import hold
from benchplan._workflows.commits.checkout import check_out


class NotBuiltError(InputError):
    """The commit itself is at fault, so another one may build."""


class CommitStore:
    """Serves the workspace that is the current folder.

    Attributes:
        folder: Holds its two clones. Builds run in one, which keeps Bazel's state warm. Nothing
            runs in the other, so the commits' files can be hard links to its own.
    """

    def __init__(self) -> None:
        self._root = cache_root().resolve()
        self.folder = self._root / "controls" / value_digest(os.getcwd())[:12]
        self._held: set[Path] = set()

    def sources(self, commit: str) -> Path:
        """Returns the workspace as that commit has it. It must not be written to."""

        def link(entry: Path) -> None:
            with self._locked():
                root = check_out(commit, self.folder / "sources")
                copy_tree(root, entry, _link_or_copy)

        return self.kept(commit, "sources", link)

    def kept(self, commit: str, recipe: object, fill: Callable[[Path], None]) -> Path:
        """Returns the folder that `fill` makes, or once made for this commit and recipe."""
        entry = self._root / COMMITS / value_digest([self.folder.name, commit, recipe])[:20]
        if entry not in self._held:
            self._held.add(hold(entry, fill, self._root))
        return entry

    @contextlib.contextmanager
    def checkout(self, commit: str) -> Iterator[tuple[Path, int]]:
        """Yields a workspace to build in, and the descriptor of the lock that guards it."""
        with self._locked() as lock:
            yield check_out(commit, self.folder / "checkout"), lock

    @contextlib.contextmanager
    def _locked(self) -> Iterator[int]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = open_lock(self.folder / "lock")
        try:
            if not try_exclusive(lock):
                print(f"benchplan: waiting for another build in {self.folder}", file=sys.stderr)
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock
        finally:
            os.close(lock)


def copy_tree(
    source: Path, target: Path, copy: Callable[[str, str], object] = shutil.copy2
) -> None:
    left_out = shutil.ignore_patterns(".git")
    shutil.copytree(source, target, symlinks=True, ignore=left_out, copy_function=copy)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
