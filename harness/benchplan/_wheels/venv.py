"""Lays a virtual environment over an environment's prefix and installed wheels, with links."""

from __future__ import annotations

import os
import sys
from collections.abc import Container
from pathlib import Path

from benchplan._environments.layout import WORKER_PYTHON

MANIFEST = "benchplan-wheels.json"
# In a tree for a Python on the worker: wheels not yet installed, each in a numbered folder.
WAITING = "waiting"


def is_on_worker(prefix: Path | None) -> bool:
    return prefix is not None and (prefix / WORKER_PYTHON).exists()


def base_python(prefix: Path | None) -> tuple[Path, bool]:
    """Returns the environment's Python and True; else ours, whose packages must stay hidden."""
    if prefix and (prefix / "bin/python").exists():
        return prefix / "bin/python", True
    return Path(os.path.realpath(sys.executable)), False


def make_venv(folder: Path, prefix: Path | None, tree: Path | None) -> None:
    python, has_packages = base_python(prefix)
    programs = folder / "bin"
    programs.mkdir(parents=True)
    if has_packages and not tree:
        return  # The environment's own `python` comes next on PATH.
    base = prefix if has_packages else None
    if prefix and is_on_worker(prefix):
        from benchplan._environments.worker_python import survey

        worker = survey(prefix)
        python, base = Path(worker.program), Path(worker.prefix)
        has_packages = False  # The tree itself adds the worker's.
    (folder / "pyvenv.cfg").write_text(
        f"home = {python.parent}\ninclude-system-site-packages = {str(has_packages).lower()}\n"
    )
    links = dict.fromkeys(("python", "python3", python.resolve().name), python)
    links.update({script.name: script for script in tree.glob("bin/*")} if tree else {})
    for name, target in links.items():
        (programs / name).symlink_to(target)
    # Packages of both kinds look for their libraries and data under sys.prefix.
    layers = {".wheels": tree, ".base": base}
    # Links go through these, as ext4 makes and removes one under 60 bytes several times faster.
    for name, layer in layers.items():
        if layer:
            (folder / name).symlink_to(layer)
    present = [name for name, layer in layers.items() if layer]
    _merge(str(folder), present, taken={"bin", "pyvenv.cfg", *layers})


def _merge(folder: str, layers: list[str], taken: Container[str] = ()) -> None:
    """Links into `folder` the entries of layers, whose paths start there.

    Of two files with one name, the first wins.
    """
    found: dict[str, list[str]] = {}
    for layer in layers:
        for name in os.listdir(f"{folder}/{layer}"):
            if name not in taken:
                found.setdefault(name, []).append(f"{layer}/{name}")
    for name, paths in found.items():
        shared = len(paths) > 1 and all(os.path.isdir(f"{folder}/{path}") for path in paths)
        # Python itself finds the environment's lib/pythonX.Y, through pyvenv.cfg.
        if shared and not name.startswith("python3."):
            os.mkdir(f"{folder}/{name}")
            _merge(f"{folder}/{name}", [f"../{path}" for path in paths])
        else:
            os.symlink(paths[0], f"{folder}/{name}")
