"""A conda environment file, with an optional `pip:` list."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchplan._environments.layout import MANIFEST
from benchplan._environments.provider import Provider
from benchplan._environments.variables import source

if TYPE_CHECKING:
    from benchplan._documents.diagnostics import Diagnostics
    from benchplan._documents.workspace import Workspace
    from benchplan._environments.recipe import Recipe
    from benchplan._model.case import Environment


class Conda(Provider):
    summary = "A conda environment file. `''` switches an inherited one off."

    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        from benchplan._environments.conda_file import check_conda_file

        check_conda_file(file, diagnostics, workspace.watched)

    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        from benchplan._environments.conda_file import read_conda_file
        from benchplan._environments.recipe import Recipe

        spec = read_conda_file(root / environment.file, environment.python, root)
        return Recipe(spec.channels, sorted(spec.conda), spec.pip, spec.variables), spec.key()

    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        from benchplan._environments.conda import install

        return install(recipe, prefix, cache, record_pip=True)

    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        from benchplan._environments.conda import install

        return {pin["name"]: pin["version"] for pin in install(recipe, prefix, cache)["conda"]}

    def activate(self, prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """Does what `conda activate` does."""
        path = f"{prefix}/bin:{variables['PATH']}"
        active = {**variables, "CONDA_PREFIX": str(prefix), "PATH": path}
        for declared in sorted(prefix.glob("etc/conda/env_vars.d/*")):
            active.update(json.loads(declared.read_bytes()))
        active.update(json.loads((prefix / MANIFEST).read_bytes())["variables"])
        for script in sorted(prefix.glob("etc/conda/activate.d/*.sh")):
            # Conda ignores their status, and many end on a test that is false.
            active = source([str(script)], active, lambda said: "", strict=False)
        return active


PROVIDER = Conda()
