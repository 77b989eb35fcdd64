"""A requirements.txt, a pylock.toml or a uv project, installed by uv."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchplan._environments.provider import Provider

if TYPE_CHECKING:
    from benchplan._documents.diagnostics import Diagnostics
    from benchplan._documents.workspace import Workspace
    from benchplan._environments.recipe import Recipe
    from benchplan._model.case import Environment


class Requirements(Provider):
    summary = (
        "A requirements.txt, a pylock.toml, or the pyproject.toml of a uv project. Without "
        "`python`, it is installed for the runner's Python."
    )

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        from benchplan._environments.requirements_file import read_requirements

        read_requirements(file, diagnostics, workspace)

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        from dataclasses import replace

        from benchplan._base.digests import value_digest
        from benchplan._documents.diagnostics import Diagnostics
        from benchplan._documents.workspace import Workspace
        from benchplan._environments import own_python
        from benchplan._environments import requirements_file as files

        file, python = root / environment.file, environment.python
        diagnostics = Diagnostics(file, root)
        recipe = files.read_requirements(file, diagnostics, Workspace(root, set()))
        diagnostics.finish()
        extras = [f"--extra={name}" for name in environment.extras]
        recipe = replace(recipe, pip=[*recipe.pip, *extras], local=files.local_digests(recipe))
        # Where the team's file pins the packages, our lock pins only the Python.
        packages = (
            [] if files.pins_itself(recipe) else [recipe.pip, recipe.constraints, recipe.local]
        )
        source = value_digest([python, *packages])
        if python:
            return replace(recipe, channels=["conda-forge"], conda=[f"python={python}"]), source
        return replace(recipe, interpreter=own_python.identity()), source

    def needs_lock(self, recipe: Recipe) -> bool:
        from benchplan._environments.requirements_file import pins_itself

        return bool(recipe.conda) or not pins_itself(recipe)

    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        from benchplan._environments import uv
        from benchplan._environments.requirements_file import PROJECT, pins_itself

        pins = _install_python(recipe, prefix, cache)
        if PROJECT in recipe.origins:
            uv.lock_project(recipe, prefix, cache)
        return {
            "conda": pins,
            "pip": [] if pins_itself(recipe) else uv.solve(recipe, prefix, cache),
        }

    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        import platform

        from benchplan._environments import own_python, uv

        pins = _install_python(recipe, prefix, cache)
        if pins:
            uv.install(recipe, prefix, cache)
            return {pin["name"]: pin["version"] for pin in pins}
        with own_python.as_virtual_environment(prefix):
            uv.install(recipe, prefix, cache)
        return {"python": platform.python_version()}

    def activate(self, prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
        return {**variables, "PATH": f"{prefix}/bin:{variables['PATH']}"}


def _install_python(recipe: Recipe, prefix: Path, cache: Path) -> list[dict[str, str]]:
    """Returns the pins of the conda packages that supply it; none for the runner's own."""
    from dataclasses import replace

    from benchplan._environments import conda, own_python

    if not recipe.conda:
        own_python.copy_into(prefix)
        return []
    pins: list[dict[str, str]] = conda.install(replace(recipe, pip=[]), prefix, cache)["conda"]
    return pins


PROVIDER = Requirements()
