"""Keeps both sides from importing a copy of the checkout that pip put into the user's Python.

After `pip install .` or `pip install -e .`, by hand or in `--build`, every commit would measure
that one copy.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.digests import value_digest

# Prints the modules of each distribution that was installed from under some folders. The finder
# that setuptools makes for an editable one is in top_level.txt, and other tools write a .pth.
_QUERY = """
import json, os, pkgutil, sys
from importlib.metadata import distributions
from pathlib import Path

starts, names = tuple(Path(folder).as_uri() + "/" for folder in sys.argv[1:]), set()
for found in distributions():
    origin = json.loads(found.read_text("direct_url.json") or "{}").get("url", "")
    if (origin + "/").startswith(starts):
        names.update((found.read_text("top_level.txt") or "").split())
        for file in found.files or ():
            if file.suffix == ".pth":
                folders = list(filter(os.path.isdir, file.read_text().splitlines()))
                names.update(item.name for item in pkgutil.iter_modules(folders) if item.ispkg)
            elif file.suffix in (".py", ".so"):
                names.add(file.parts[0].partition(".")[0])
print(json.dumps(sorted(n for n in names if n.isidentifier() and not n.startswith("__"))))
"""
_GUARD = """\
raise ImportError(
    f"benchplan: {__name__} is installed from your checkout, so both sides would run that copy; "
    "list its wheel in `wheels` and pass --build, or put its source folder in PYTHONPATH, in `env`"
)
"""


def guard_folder(python: str, checkouts: list[Path], parent: Path) -> Path | None:
    """Returns a folder for the end of PYTHONPATH, whose modules refuse to stand for such a copy.

    A side's own sources come earlier on the path, and what pip installed comes later.
    """
    if not (program := shutil.which(python)):
        return None
    query = [os.path.abspath(program), "-c", _QUERY, *map(str, checkouts)]
    done = subprocess.run(query, cwd="/", stdin=subprocess.DEVNULL, capture_output=True)
    names = set() if done.returncode else set(json.loads(done.stdout.splitlines()[-1]))
    names.discard("benchplan")
    folder = parent / value_digest(sorted(names))[:12]
    for name in names:
        write_text(folder / f"{name}.py", _GUARD)
    return folder if names else None
