"""Installs the launchers' tools as benchplan installs an environment's packages.

Usage: install.py CACHE conda PREFIX SPEC...
       install.py CACHE pip PREFIX ARGUMENT...

It runs on any Python from 3.10, with no library.
"""

import sys
from pathlib import Path

from benchplan._base.errors import guarded
from benchplan._environments import conda
from benchplan._environments.uv_program import like_pip, run_uv


def install(cache: str, kind: str, prefix: str, *wanted: str) -> int:
    if kind == "conda":
        conda.create(Path(prefix), ["conda-forge"], list(wanted), Path(cache))
    else:
        run_uv(["pip", "install", *wanted], Path(prefix), Path(cache), like_pip())
    return 0


if __name__ == "__main__":
    sys.exit(guarded(lambda: install(*sys.argv[1:])))
