"""The kinds of environment: a conda file, a requirements file, or a Python on the worker."""

from __future__ import annotations

import platform
import shlex
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from benchplan._base.digests import value_digest
from benchplan._documents.diagnostics import Diagnostics
from benchplan._documents.workspace import Workspace
from benchplan._environments import conda, own_python, uv
from benchplan._environments.conda_file import check_conda_file, read_conda_file
from benchplan._environments.layout import WORKER_PYTHON
from benchplan._environments.recipe import Recipe
from benchplan._environments.requirements_file import (
    PROJECT,
    local_digests,
    pins_itself,
    read_requirements,
)
from benchplan._model.case import Environment


class Provider(ABC):
    """Turns a file that a plan names into a prefix. Packing and caching it are done for it.

    Attributes:
        summary: What the plan's reference says of its option.
        on_worker: The option is an absolute path on the worker, and no file of the workspace.
    """

    summary: ClassVar[str]
    on_worker: ClassVar[bool] = False

    @abstractmethod
    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        """Reports the file's mistakes, and has `workspace` watch each file that it read."""

    @abstractmethod
    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        """Returns the recipe without pins, and a key that changes only with the file's meaning.

        Neither depends on where the workspace's `root` is.
        """

    def needs_lock(self, recipe: Recipe) -> bool:
        """False where a lock of ours would have nothing to pin."""
        return True

    @abstractmethod
    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        """Solves the recipe afresh, and returns the pins. It may install into `prefix`."""

    @abstractmethod
    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        """Installs into `prefix`, and returns the version of each package."""


class Conda(Provider):
    summary = "A conda environment file. `''` switches an inherited one off."

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        check_conda_file(file, diagnostics, workspace.watched)

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        spec = read_conda_file(root / environment.file, environment.python, root)
        return Recipe(spec.channels, sorted(spec.conda), spec.pip, spec.variables), spec.key()

    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        return conda.install(recipe, prefix, cache, record_pip=True)

    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        return {
            pin["name"]: pin["version"] for pin in conda.install(recipe, prefix, cache)["conda"]
        }


class Requirements(Provider):
    summary = (
        "A requirements.txt, a pylock.toml, or the pyproject.toml of a uv project. Without "
        "`python`, it is installed for the runner's Python."
    )

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        read_requirements(file, diagnostics, workspace)

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        file, python = root / environment.file, environment.python
        diagnostics = Diagnostics(file, root)
        recipe = read_requirements(file, diagnostics, Workspace(root, set()))
        diagnostics.finish()
        extras = [f"--extra={name}" for name in environment.extras]
        recipe = replace(recipe, pip=[*recipe.pip, *extras], local=local_digests(recipe))
        # Where the team's file pins the packages, our lock pins only the Python.
        packages = [] if pins_itself(recipe) else [recipe.pip, recipe.constraints, recipe.local]
        source = value_digest([python, *packages])
        if python:
            return replace(recipe, channels=["conda-forge"], conda=[f"python={python}"]), source
        return replace(recipe, interpreter=own_python.identity()), source

    def needs_lock(self, recipe: Recipe) -> bool:
        return bool(recipe.conda) or not pins_itself(recipe)

    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        pins = _install_python(recipe, prefix, cache)
        if PROJECT in recipe.origins:
            uv.lock_project(recipe, prefix, cache)
        return {
            "conda": pins,
            "pip": [] if pins_itself(recipe) else uv.solve(recipe, prefix, cache),
        }

    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        pins = _install_python(recipe, prefix, cache)
        if pins:
            uv.install(recipe, prefix, cache)
            return {pin["name"]: pin["version"] for pin in pins}
        with own_python.as_virtual_environment(prefix):
            uv.install(recipe, prefix, cache)
        return {"python": platform.python_version()}


def _install_python(recipe: Recipe, prefix: Path, cache: Path) -> list[dict[str, str]]:
    """Returns the pins of the conda packages that supply it; none for the runner's own."""
    if not recipe.conda:
        own_python.copy_into(prefix)
        return []
    pins: list[dict[str, str]] = conda.install(replace(recipe, pip=[]), prefix, cache)["conda"]
    return pins


class Interpreter(Provider):
    """Its archive holds only the interpreter's path, and scripts that start it."""

    summary = "The absolute path of a Python on the worker, with the packages that it has there."
    on_worker = True

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        """Only the worker can tell whether it is there."""

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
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


# By the option of a plan that asks for each.
PROVIDERS: dict[str, Provider] = {
    "conda_env": Conda(),
    "interpreter": Interpreter(),
    "requirements": Requirements(),
}
