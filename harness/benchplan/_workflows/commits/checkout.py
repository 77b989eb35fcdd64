"""A clone of ours that borrows the user's objects, so their files and index stay as they are."""

from __future__ import annotations

import os
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._workflows.commits.git import git


def check_out(commit: str, clone: Path) -> Path:
    """Leaves exactly that commit's files in `clone`. Returns its copy of the current folder."""
    try:
        _switch(commit, clone)
    except InputError:
        # It is not there yet, a kill left it locked, or what it borrowed is gone.
        remove(clone)
        top = git("rev-parse", "--show-toplevel")
        command = ["clone", "--quiet", "--shared", "--no-checkout", top, str(clone)]
        git(*command, variables=own_variables(clone))
        _switch(commit, clone)
    root = clone / git("rev-parse", "--show-prefix")
    root.mkdir(parents=True, exist_ok=True)
    return root


def own_variables(clone: Path) -> dict[str, str]:
    """Returns the variables under which git can reach no repository but the clone.

    In a hook, git's own variables name the user's repository.
    """
    local = git("rev-parse", "--local-env-vars").split()
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in local or name.startswith("GIT_CONFIG")
    }
    return {**kept, "GIT_CEILING_DIRECTORIES": str(clone.parent)}


def _switch(commit: str, clone: Path) -> None:
    variables = own_variables(clone)

    def inside(*args: str) -> None:
        git("-C", str(clone), *args, variables=variables)

    if git("rev-parse", "--is-shallow-repository") == "true":  # Such a clone shares nothing.
        inside("fetch", "--quiet", "--update-shallow", git("rev-parse", "--show-toplevel"), commit)
    inside("checkout", "--quiet", "--force", "--detach", commit)
    # What another commit's build left must not get into this one's.
    inside("clean", "--quiet", "-ffdx")
    if (clone / ".gitmodules").exists():
        inside("submodule", "sync", "--quiet", "--recursive")
        inside("submodule", "update", "--quiet", "--force", "--init", "--recursive")
        inside("submodule", "foreach", "--quiet", "--recursive", "git clean --quiet -ffdx")
