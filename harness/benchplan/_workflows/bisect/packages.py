"""Gets a commit's build without Bazel: from the user's command, or from files built earlier."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError
from benchplan._workflows.commits.checkout import own_variables
from benchplan._workflows.commits.git import short
from benchplan._workflows.commits.store import CommitStore, NotBuiltError, copy_tree

PLACEHOLDER = "{commit}"
_SHORTEST_HASH = 7
# The outer shell holds our lock as its input, so that a build which outlives a killed search
# keeps the next one out of the checkout. A daemon that the command starts does not inherit it.
_HOLDING_THE_LOCK = 'sh -c "$1" </dev/null; exit $?'


def built_by(command: str, commit: str, store: CommitStore, log: IO[str], wheels: bool) -> Path:
    """Returns a folder of the `wheels` that it left in dist/, or else of the whole workspace."""

    def fill(entry: Path) -> None:
        with store.checkout(commit) as (root, lock):
            print(f"benchplan: building {commit}", file=log, flush=True)
            variables = {**own_variables(store.folder / "checkout"), "BENCHPLAN_COMMIT": commit}
            argv = ["sh", "-c", _HOLDING_THE_LOCK, "sh", command]
            done = subprocess.run(argv, cwd=root, env=variables, stdin=lock, stdout=log, stderr=log)
            if done.returncode < 0:
                raise InputError(f"the build of {short(commit)} was stopped by a signal")
            if done.returncode:
                problem = f"--build exited with {done.returncode}; see {log.name}"
                raise NotBuiltError(f"{short(commit)} does not build: {problem}")
            if not wheels:
                copy_tree(root, entry)
            elif not _keep(sorted(root.glob("dist/*.whl")), entry):
                raise NotBuiltError(f"--build left no wheel in dist/ at {short(commit)}")

    return store.kept(commit, ["command", command, wheels], fill)


def prebuilt(pattern: str, commit: str) -> list[str]:
    """The placeholder stands for the whole hash or, failing that, its longest start that fits."""
    for length in range(len(commit), _SHORTEST_HASH - 1, -1):
        found = [Path(name) for name in glob.glob(pattern.replace(PLACEHOLDER, commit[:length]))]
        files = [path for path in found if path.is_file()]
        files += [wheel for path in found if path.is_dir() for wheel in path.glob("*.whl")]
        if files:
            return sorted(map(os.path.abspath, files))
    raise NotBuiltError(f"{short(commit)} has no package: nothing matches {pattern}")


def _keep(wheels: Iterable[Path], entry: Path) -> list[Path]:
    entry.mkdir()
    return [shutil.copyfile(wheel, entry / wheel.name) for wheel in wheels]
