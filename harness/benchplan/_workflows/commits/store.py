"""Keeps commits' files and builds in this machine's cache, which bounds their size."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from benchplan._base.digests import file_digest, value_digest
from benchplan._base.errors import InputError
from benchplan._base.locks import open_lock, try_exclusive
from benchplan._base.markup import say
from benchplan._base.scratch import remove
from benchplan._environments.cache import COMMITS, cache_root
from benchplan._environments.store import hold
from benchplan._workflows.commits.checkout import check_out, initialised_submodules
from benchplan._workflows.commits.git import short

_LEFT_OUT = {".git", "__pycache__"}
_Copy = Callable[[str, str], object]


class NotBuiltError(InputError):
    """The commit itself is at fault, so another one may build.

    Attributes:
        commit: Its hash, once it is known to be the base of a comparison.
    """

    commit = ""


class Revision(Struct, frozen=True):
    """A commit, with the checkout's state of some paths laid over it.

    Attributes:
        name: What people are told.
        overlay: Paths from the workspace root. One that the checkout lacks is removed.
        key: Tells one state of those paths from another.
    """

    commit: str
    name: str
    overlay: tuple[str, ...] = ()
    key: str = ""

    @classmethod
    def of(cls, commit: str, overlay: Iterable[str] = (), name: str = "") -> Revision:
        paths = tuple(sorted(set(overlay)))
        files = [file for path in map(Path, paths) for file in [path, *sorted(path.rglob("*"))]]
        states = {str(file): _state(file) for file in files if not _LEFT_OUT & set(file.parts)}
        return cls(commit, name or short(commit), paths, value_digest(states))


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

    def sources(self, revision: Revision) -> Path:
        """Returns the workspace as that revision has it. It must not be written to."""

        def link(entry: Path) -> None:
            with self._locked():
                clone = self.folder / "sources"
                _copy_workspace(_check_out(revision, clone), clone, entry, link_or_copy)

        return self.kept(revision, "sources", link)

    def kept(self, revision: Revision, recipe: object, fill: Callable[[Path], None]) -> Path:
        """Returns the folder that `fill` makes, or once made for this revision and recipe."""
        submodules = initialised_submodules(revision.commit)
        key = value_digest([self.folder.name, revision.commit, revision.key, submodules, recipe])
        entry = self._root / COMMITS / key[:20]
        if entry not in self._held:
            self._held.add(hold(entry, fill, self._root))
        return entry

    @contextlib.contextmanager
    def checkout(self, revision: Revision) -> Iterator[tuple[Path, int]]:
        """Yields a workspace to build in, and the descriptor of the lock that guards it."""
        with self._locked() as lock:
            yield _check_out(revision, self.folder / "checkout"), lock

    def move_out(self, root: Path, entry: Path) -> None:
        """Keeps the workspace that `checkout` gave, and leaves no file in the clone.

        A path that a build wrote into a program leads there, whichever side the program is of.
        """
        clone = self.folder / "checkout"
        _copy_workspace(root, clone, entry, shutil.copy2)
        for path in list(clone.iterdir()):
            if path.name != ".git":
                remove(path)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[int]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = open_lock(self.folder / "lock")
        try:
            if not try_exclusive(lock):
                say(f"waiting for another build in {self.folder}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock
        finally:
            os.close(lock)


def _copy_workspace(root: Path, clone: Path, target: Path, copy: _Copy) -> None:
    """The copy needs nothing of the clone, which goes on to other commits.

    So a link that leads elsewhere in the clone, or names it by its full path, is followed.
    """
    _copy(root, target, copy)
    for link in list(filter(Path.is_symlink, target.rglob("*"))):
        real = Path(os.path.realpath(root / link.relative_to(target)))
        if not (real.is_relative_to(clone) and real.exists()):
            continue
        link.unlink()
        if real.is_relative_to(root):
            link.symlink_to(os.path.relpath(target / real.relative_to(root), link.parent))
        else:
            _copy(real, link, copy)


def _copy(source: Path, target: Path, copy: _Copy = shutil.copy2) -> None:
    if source.is_dir() and not source.is_symlink():
        left_out = shutil.ignore_patterns(*_LEFT_OUT)
        shutil.copytree(source, target, symlinks=True, ignore=left_out, copy_function=copy)
    elif source.is_symlink():
        target.symlink_to(os.readlink(source))
    else:
        copy(str(source), str(target))


def _check_out(revision: Revision, clone: Path) -> Path:
    root = check_out(revision.commit, clone)
    # All go first, since a file may have become a folder.
    for name in revision.overlay:
        if not any((root / up).is_symlink() for up in Path(name).parents):
            remove(root / name)
    for name in filter(os.path.lexists, revision.overlay):
        source, target = Path(name), root / name
        if os.path.lexists(target):
            continue  # It came with its folder.
        target.parent.mkdir(parents=True, exist_ok=True)
        _copy(source, target)
    return root


def _state(path: Path) -> object:
    if path.is_symlink():
        return os.readlink(path)
    return [file_digest(path), os.access(path, os.X_OK)] if path.is_file() else None


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
