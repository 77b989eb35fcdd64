"""Asks git about the user's commits. Nothing here changes their repository."""

from __future__ import annotations

import functools
import os
import shlex
import subprocess
from pathlib import Path

from benchplan._base.errors import InputError

SUBMODULE_MODE = "160000 "


def git(*args: str, variables: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        ["git", "--no-optional-locks", *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        env=variables,
    )
    if done.returncode:
        raise InputError(f"git {' '.join(args)}: {done.stderr.strip()}")
    return done.stdout.removesuffix("\n")


def top() -> Path:
    return Path(git("rev-parse", "--show-toplevel"))


def resolve(ref: str) -> str:
    """Returns the commit's whole hash."""
    top()  # Outside a repository, git's own words say more.
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except InputError:
        remedy = f"fetch it with `{_fetching(ref)}`"
        raise InputError(f"git knows no commit {ref!r}; check its spelling, or {remedy}") from None


def merge_base(ref: str) -> str:
    """Returns the commit at which HEAD left `ref`."""
    commit = resolve(ref)
    try:
        return git("merge-base", "HEAD", commit)
    except InputError:
        problem = f"HEAD and {ref} share no history; to compare them as they are, add --exact"
        if _is_shallow():
            problem = (
                f"this shallow clone lacks the commit at which HEAD left {ref}; "
                f"fetch it with `{_fetching(ref)}`, or check out with `fetch-depth: 0`"
            )
        raise InputError(problem) from None


def _is_shallow() -> bool:
    return git("rev-parse", "--is-shallow-repository") == "true"


def _fetching(ref: str) -> str:
    """A clone of one branch fetches another only by a whole refspec."""
    words = ["git", "fetch", *(["--unshallow"] if _is_shallow() else [])]
    remote, _, branch = ref.partition("/")
    if branch and remote in git("remote").split():
        words += [remote, f"+refs/heads/{branch}:refs/remotes/{ref}"]
    return shlex.join(words)


def tracked_files() -> set[str]:
    """This, `untracked_files` and `edited_files` return paths from the current folder."""
    return _paths("ls-files", "--cached", "--recurse-submodules", ":/")


def is_tracked(path: Path) -> bool:
    """Whether git has that file, or one under that folder."""
    return bool(_paths("ls-files", "--recurse-submodules", "--", f":(literal){path}"))


def untracked_files() -> set[str]:
    """Those that git ignores are not among them."""
    return _untracked_in(git("rev-parse", "--show-cdup") or os.curdir, None)


def _untracked_in(folder: str, variables: dict[str, str] | None) -> set[str]:
    """Git itself cannot list those of submodules."""
    names = git("-C", folder, "ls-files", "-z", "-o", "--exclude-standard", variables=variables)
    found = {os.path.join(folder, name) for name in names.split("\0") if name}
    for path in submodule_paths(folder, variables):
        if os.path.exists(os.path.join(folder, path, ".git")):
            found |= _untracked_in(os.path.join(folder, path), unbound_variables())
    return set(map(os.path.relpath, found))


def submodule_paths(folder: str, variables: dict[str, str] | None) -> list[str]:
    """Returns those in the index of the repository at `folder`."""
    entries = git("-C", folder, "ls-files", "-z", "--stage", variables=variables).split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE_MODE)]


def unbound_variables() -> dict[str, str]:
    """Returns ours, less those that name the user's repository, as git's do in a hook."""
    local = _local_variables()
    return {
        name: value
        for name, value in os.environ.items()
        if name not in local or name.startswith("GIT_CONFIG")
    }


@functools.cache
def _local_variables() -> list[str]:
    return git("rev-parse", "--local-env-vars").split()


def edited_files() -> set[str]:
    """Those that differ from HEAD's, or are gone."""
    here = git("rev-parse", "--show-prefix") or os.curdir
    flags = ["--name-only", "--no-relative", "--no-renames", "--ignore-submodules=untracked"]
    names = _paths("diff", *flags, "HEAD", "--")
    return {os.path.relpath(name, here) for name in names}


def _paths(command: str, *args: str) -> set[str]:
    return {os.path.normpath(name) for name in git(command, "-z", *args).split("\0") if name}


def ancestors(commit: str, count: int) -> list[str]:
    """Returns the commit and its first parents, the newest first."""
    return git("rev-list", "--first-parent", f"--max-count={count}", commit).split()


def short(commit: str) -> str:
    return commit[:12]


def subject(commit: str) -> str:
    return git("log", "-1", "--no-show-signature", "--format=%s", commit)


def parents(commit: str) -> list[str]:
    return git("rev-parse", f"{commit}^@").split()


def first_parents(good: str, bad: str) -> list[str]:
    """Returns the commits from `good` to `bad`, both included, and none of a merged branch.

    If `good` is on a branch that has moved on, they start where the two part.
    """
    if good == bad:
        raise InputError(f"--good and --bad are both {short(good)}; give two commits")
    try:
        start = git("merge-base", good, bad)
    except InputError:
        remedy = "if this clone is shallow, run `git fetch --unshallow`"
        raise InputError(f"--good and --bad share no history; {remedy}") from None
    if start == bad:
        raise InputError("--good comes after --bad; it must be the older of the two")
    descendants = set(git("rev-list", "--ancestry-path", f"{start}..{bad}").split())
    line = git("rev-list", "--first-parent", "--reverse", f"{start}..{bad}").split()
    return [start, *(commit for commit in line if commit in descendants)]
