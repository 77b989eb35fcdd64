"""What the repository rules and the module extension run."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._bazel.environments import SideEnvironments
from benchplan._bazel.handover import experiments_of
from benchplan._bazel.targets import write_repository
from benchplan._environments.build import export
from benchplan._environments.recipe import Recipe
from benchplan._plan.loader import load_plan


def environment(args: list[str]) -> None:
    """Builds the environment described by the file `args[0]` into that file's folder."""
    request = json.loads(Path(args[0]).read_bytes())
    if "error" in request:
        raise InputError(request["error"])
    export(Recipe(**request["recipe"]), request["title"], Path(args[0]).parent)


def environments(args: list[str]) -> None:
    """Lists a plan's environments. A plan with errors has none: `plan` reports the errors."""
    name, root, path, answer = args

    def read(watched: set[Path]) -> dict[str, Any]:
        loaded = load_plan(Path(path), Path(), watched)
        found = SideEnvironments(name, experiments_of(loaded), watched)
        return {"environments": found.requests}

    _answer(root, Path(answer), read)


def plan(args: list[str]) -> None:
    """Writes a plan's repository, in the folder of the answer file."""
    name, root, path, answer = args

    def write(watched: set[Path]) -> dict[str, Any]:
        loaded = load_plan(Path(path), Path(), watched)
        variables = write_repository(name, loaded, Path(answer).parent, watched)
        quarantines = filter(None, (case.criteria.quarantine for case in loaded.cases))
        return {
            "variables": variables,
            "depends_on_date": any(item.is_pending for item in quarantines),
        }

    _answer(root, Path(answer), write)


def _answer(root: str, answer: Path, work: Callable[[set[Path]], dict[str, Any]]) -> None:
    """Runs `work` in the workspace, then tells Starlark its result or errors, and what to watch."""
    os.chdir(root)
    watched: set[Path] = set()
    try:
        result = work(watched)
    except InputError as error:
        result = {"errors": str(error)}
    # Whether a path exists is seen in the listing of its nearest existing parent.
    paths = {next(p for p in (path, *path.parents) if p.exists()) for path in map(_full, watched)}
    result["files"] = sorted(str(path) for path in paths if not path.is_dir())
    result["folders"] = sorted(str(path) for path in paths if path.is_dir())
    answer.write_bytes(os.fsencode(json.dumps(result, ensure_ascii=False)))


def _full(path: Path) -> Path:
    return Path(os.path.abspath(path))
