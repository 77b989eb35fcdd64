"""Makes the runner's environment, with the standard library alone: this Python, and pinned wheels.

Usage: python -m benchplan._environments.bootstrap REQUIREMENTS FOLDER
"""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._environments import own_python
from benchplan._environments.build import export
from benchplan._environments.bytecode import compile_tree
from benchplan._environments.installers import install_pinned
from benchplan._environments.recipe import Recipe

TITLE = "the runner"
# Compiling these would take two fifths of the time, and no test imports them.
_SELDOM_IMPORTED = ("pip", "distutils", "f2py", "lib2to3", "pydoc_data", "testing")


def runtime_recipe(requirements: Path) -> Recipe:
    lines = requirements.read_text(encoding="utf-8").splitlines()
    return Recipe(pip=lines, provider="", interpreter=own_python.identity())


def install_runtime(recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
    """Every new machine waits for this, so pip and the work on the standard library overlap."""
    libraries, python = prefix.with_name("libraries"), prefix / "bin/python"
    site = own_python.site_packages(prefix)
    with ThreadPoolExecutor() as pool:
        installing = pool.submit(install_pinned, recipe.pip, libraries, cache)
        packages = own_python.copy_into(prefix)
        compile_tree(python, site.parent, _SELDOM_IMPORTED)
        installing.result()
    libraries.replace(site)
    for program in site.glob("bin/*"):
        program.rename(prefix / "bin" / program.name)
    for unused in [site / "bin", *site.glob("numpy/**/tests")]:
        remove(unused)
    compile_tree(python, site, _SELDOM_IMPORTED)
    sys.path.insert(0, str(site))  # Packing needs one of these libraries.
    return packages


def main(requirements: str, folder: str) -> None:
    print(export(runtime_recipe(Path(requirements)), TITLE, Path(folder), install_runtime))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(str(error))
