"""Asks git about the user's commits. Nothing here changes their repository."""

from __future__ import annotations

import subprocess

from benchplan._base.errors import InputError


def git(*args: str, variables: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        ["git", *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        env=variables,
    )
    if done.returncode:
        raise InputError(f"git {' '.join(args)}: {done.stderr.strip()}")
    return done.stdout.strip()


def resolve(ref: str) -> str:
    """Returns the commit's whole hash."""
    git("rev-parse", "--show-toplevel")  # Outside a repository, git's own words say more.
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except InputError:
        raise InputError(f"git knows no commit {ref!r}; check its spelling, or fetch it") from None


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
