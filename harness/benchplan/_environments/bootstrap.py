"""Supplies the runner's own interpreter from its lock, with the standard library alone.

Usage: python -m benchplan._environments.bootstrap build|cached LOCK FOLDER
"""

from __future__ import annotations

import json
import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._environments.build import export, export_cached
from benchplan._environments.recipe import Recipe

TITLE = "the runner's interpreter"


def runtime_recipe(lock: Path) -> Recipe:
    entry = json.loads(lock.read_bytes())["environments"]["default"]
    return Recipe(
        channels=["conda-forge"],
        pip=[package["name"] for package in entry["pip"]],
        pins={"conda": entry["conda"], "pip": entry["pip"]},
    )


def main(mode: str, lock: str, folder: str) -> None:
    recipe = runtime_recipe(Path(lock))
    if mode == "cached":
        print(export_cached(recipe, Path(folder)))
    else:
        print(export(recipe, TITLE, Path(folder)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(str(error))
