"""Makes the runner's environment, with the standard library alone: this Python, and pinned wheels.

Usage: python -m benchplan._environments.bootstrap REQUIREMENTS FOLDER
"""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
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
    """Every new machine waits for this, so installing and compiling overlap."""
    python, site = prefix / "bin/python", own_python.site_packages(prefix)
    with ThreadPoolExecutor() as pool:
        folders = {}
        for name, lines in _shares(recipe.pip).items():
            folder = prefix.with_name(name)
            folders[pool.submit(install_pinned, lines, folder, cache)] = folder
        packages = own_python.copy_into(prefix)
        compile_tree(python, site.parent, _SELDOM_IMPORTED)
        for installed in as_completed(folders):
            installed.result()
            _adopt(folders[installed], prefix)
    sys.path.insert(0, str(site))  # Packing needs one of these libraries.
    return packages


def _shares(lines: list[str]) -> dict[str, list[str]]:
    """pip spends half of its time on NumPy, so a pip of its own takes that."""
    shares: dict[str, list[str]] = {}
    for pin in "\n".join(lines).replace("\\\n", "").splitlines():
        shares.setdefault("numpy" if pin.startswith("numpy==") else "others", []).append(pin)
    return shares


def _adopt(folder: Path, prefix: Path) -> None:
    for program in folder.glob("bin/*"):
        program.rename(prefix / "bin" / program.name)
    for unused in [folder / "bin", *folder.glob("numpy/**/tests")]:
        remove(unused)
    compile_tree(prefix / "bin/python", folder, _SELDOM_IMPORTED)
    site = own_python.site_packages(prefix)
    for entry in list(folder.iterdir()):
        entry.rename(site / entry.name)


def main(requirements: str, folder: str) -> None:
    print(export(runtime_recipe(Path(requirements)), TITLE, Path(folder), install_runtime))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(str(error))
