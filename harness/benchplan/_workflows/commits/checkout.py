"""A clone of ours that borrows the user's objects, so their files and index stay as they are.

Its submodules borrow from the user's in the same way. Only a partial clone needs the network.
"""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._workflows.commits.git import (
    SUBMODULE_MODE,
    git,
    short,
    submodule_paths,
    unbound_variables,
)


class _Source(NamedTuple):
    """A commit in one of the user's repositories. `path` starts at the top of the outermost."""

    path: Path
    git_folder: Path
    commit: str

    def ask(self, *args: str) -> str:
        # A submodule's own setting may name a work tree that has since been deleted.
        places = f"--git-dir={self.git_folder}", f"--work-tree={self.git_folder}"
        return git(*places, *args, variables=own_variables(self.git_folder))


def check_out(commit: str, clone: Path) -> Path:
    """Leaves exactly that commit's files in `clone`. Returns its copy of the current folder."""
    sources = _sources(commit)
    _clear_other_submodules(clone, [source.path for source in sources])
    for source in sources:
        target = clone / source.path
        _complete(source)
        try:
            _switch(source, target)
        except InputError:
            # It is not there yet, a kill left it locked, or what it borrowed is gone.
            remove(target)
            command = ["clone", "--quiet", "--shared", "--no-checkout", str(source.git_folder)]
            git(*command, str(target), variables=own_variables(target))
            _switch(source, target)
    root = clone / git("rev-parse", "--show-prefix")
    root.mkdir(parents=True, exist_ok=True)
    return root


def initialised_submodules(commit: str) -> list[str]:
    """Returns the paths of those that `check_out` fills. What is kept of a commit depends on it."""
    return [str(source.path) for source in _sources(commit)[1:]]


def own_variables(clone: Path) -> dict[str, str]:
    """Returns the variables under which git can reach no repository but the clone."""
    return {**unbound_variables(), "GIT_CEILING_DIRECTORIES": str(clone.parent)}


def _sources(commit: str) -> list[_Source]:
    """Each comes before its own submodules."""
    top, git_folder = git("rev-parse", "--show-toplevel", "--absolute-git-dir").split("\n")
    return list(_with_submodules(_Source(Path(), Path(git_folder), commit), Path(top)))


def _with_submodules(source: _Source, top: Path) -> Iterator[_Source]:
    yield source
    for entry in source.ask("ls-tree", "--full-tree", "-rdz", source.commit).split("\0"):
        if not entry.startswith(SUBMODULE_MODE):
            continue
        description, _, path = entry.partition("\t")
        if git_folder := _initialised(source, path, top):
            submodule = _Source(source.path / path, git_folder, description.split()[2])
            _require_commit(submodule)
            yield from _with_submodules(submodule, top)


def _initialised(parent: _Source, path: str, top: Path) -> Path | None:
    """Returns the user's repository of a submodule, which they may have moved or removed since."""
    with contextlib.suppress(InputError):
        listing = [
            "config",
            "-z",
            f"--blob={parent.commit}:.gitmodules",
            "--get-regexp",
            "[.]path$",
        ]
        for setting in parent.ask(*listing).split("\0"):
            key, _, value = setting.partition("\n")
            name = key.removeprefix("submodule.").removesuffix(".path")
            if value == path and ".." not in name.split("/"):
                parent.ask("config", f"submodule.{name}.url")  # Fails after `submodule deinit`.
                return _git_folder(parent.git_folder / "modules" / name)
    with contextlib.suppress(InputError):
        return _git_folder(top / parent.path / path / ".git")
    return None


def _git_folder(path: Path) -> Path:
    return Path(git("rev-parse", "--resolve-git-dir", str(path)))


def _require_commit(submodule: _Source) -> None:
    try:
        submodule.ask("cat-file", "-e", submodule.commit)
    except InputError:
        fetch = ["git", f"--git-dir={submodule.git_folder}", "fetch", "origin", submodule.commit]
        raise InputError(
            f"the other commit has the submodule {submodule.path} at {short(submodule.commit)}, "
            f"which this checkout lacks; fetch it with `{shlex.join(fetch)}`"
        ) from None


def _complete(source: _Source) -> None:
    """Has a partial clone fetch the commit's files, as its own checkout would. Ours cannot."""
    listing = source.ask("rev-list", "--objects", "--no-walk", "--missing=print", source.commit)
    if "\n?" in listing:
        empty_tree = source.ask("hash-object", "-t", "tree", "--stdin")
        source.ask("diff", "--shortstat", empty_tree, source.commit)  # It asks for all at once.


def _clear_other_submodules(clone: Path, wanted: list[Path], path: Path = Path()) -> None:
    """Git leaves behind the files of a submodule that the next commit, or the user, has dropped."""
    folder = clone / path
    with contextlib.suppress(InputError):  # `check_out` replaces a clone that is damaged.
        for name in submodule_paths(str(folder), own_variables(folder)):
            if path / name in wanted:
                _clear_other_submodules(clone, wanted, path / name)
            else:
                remove(folder / name)


def _switch(source: _Source, clone: Path) -> None:
    variables = own_variables(clone)

    def inside(*args: str) -> None:
        git("-C", str(clone), "-c", "submodule.recurse=false", *args, variables=variables)

    if source.ask("rev-parse", "--is-shallow-repository") == "true":  # Such a clone shares nothing.
        fetch = ["fetch", "--quiet", "--update-shallow", "--no-recurse-submodules"]
        inside(*fetch, str(source.git_folder), source.commit)
    inside("checkout", "--quiet", "--force", "--detach", source.commit)
    # What another commit's build left must not get into this one's.
    inside("clean", "--quiet", "-ffdx")
