"""A Python that is already on the worker, as in a vendor's container."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchplan._environments.layout import WORKER_PYTHON
from benchplan._environments.provider import Provider

if TYPE_CHECKING:
    from benchplan._documents.diagnostics import Diagnostics
    from benchplan._documents.workspace import Workspace
    from benchplan._environments.recipe import Recipe
    from benchplan._model.case import Environment


class Interpreter(Provider):
    """Its archive holds only the interpreter's path, and scripts that start it."""

    summary = "The absolute path of a Python on the worker, with the packages that it has there."
    on_worker = True

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        """Only the worker can tell whether it is there."""

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        from benchplan._environments.recipe import Recipe

        return Recipe(interpreter=environment.file), environment.file

    def needs_lock(self, recipe: Recipe) -> bool:
        return False

    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        return {"conda": [], "pip": []}

    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        (prefix / "bin").mkdir(parents=True)
        (prefix / WORKER_PYTHON).write_text(recipe.interpreter, encoding="utf-8")
        # Not links: a virtual environment's Python is known by the path that starts it.
        script = f'#!/bin/sh\nexec {shlex.quote(recipe.interpreter)} "$@"\n'
        for name in ("python", "python3"):
            (prefix / "bin" / name).write_text(script, encoding="utf-8")
            (prefix / "bin" / name).chmod(0o755)
        return {}

    def activate(self, prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
        from benchplan._environments.worker_python import library_path, survey

        programs = survey(prefix).path.parent
        path = f"{prefix}/bin:{programs}:{variables['PATH']}"
        return {**library_path(), **variables, "PATH": path}

    def packages(self, prefix: Path) -> dict[str, str]:
        from benchplan._environments.worker_python import survey

        return survey(prefix).packages()


PROVIDER = Interpreter()
