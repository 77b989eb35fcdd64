"""Makes the runner's environment, with the standard library alone: this Python, and pinned wheels.

Usage: python -m benchplan._environments.bootstrap REQUIREMENTS FOLDER
"""

from __future__ import annotations

import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._environments import own_python
from benchplan._environments.build import export
from benchplan._environments.installers import install_pinned
from benchplan._environments.recipe import Recipe

TITLE = "the runner"


def runtime_recipe(requirements: Path) -> Recipe:
    lines = requirements.read_text(encoding="utf-8").splitlines()
    return Recipe(pip=lines, provider="", interpreter=own_python.identity())


def install_runtime(recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
    packages = own_python.copy_into(prefix)
    site = own_python.site_packages(prefix)
    install_pinned(recipe.pip, site, cache)
    for program in site.glob("bin/*"):
        program.rename(prefix / "bin" / program.name)
    for unused in [site / "bin", *site.glob("numpy/**/tests")]:
        remove(unused)
    sys.path.insert(0, str(site))  # Packing needs one of these libraries.
    return packages


def main(requirements: str, folder: str) -> None:
    print(export(runtime_recipe(Path(requirements)), TITLE, Path(folder), install_runtime))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(str(error))
