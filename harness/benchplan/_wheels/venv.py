"""Lays a virtual environment over an environment's prefix and installed wheels, with links.

A GPU wheel looks for CUDA in `$ORIGIN/../../nvidia/cublas/lib`, as if all packages shared one
site-packages. Ours are in two, so those folders go on LD_LIBRARY_PATH.
"""

from __future__ import annotations

import json
import mmap
import os
import re
import sys
from collections.abc import Container, Iterable
from pathlib import Path

from benchplan._environments.layout import WORKER_PYTHON
from benchplan._environments.worker_python import survey
from benchplan._wheels.precedence import IMPORTED, STARTED, USE_FILE

MANIFEST = "benchplan-wheels.json"
# In a tree for a Python on the worker: wheels not yet installed, each in a numbered folder.
WAITING = "waiting"

SEARCH_PATHS = "benchplan-search-paths.json"
_SEARCH_PATH = rb"\$\{?ORIGIN[!-~]{0,4000}"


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
    if tree:
        (folder / USE_FILE).touch()


def has_unused_wheels(folder: Path) -> bool:
    """Whether a Python ran in that virtual environment, and none imported from its wheels.

    Wheels that bring anything but Python's packages and scripts may have been used unseen.
    """
    marks = (folder / USE_FILE).read_bytes() if (folder / USE_FILE).exists() else b""
    if STARTED not in marks or IMPORTED in marks:
        return False
    tree = folder / ".wheels"
    others = [path for path in tree.glob("*/*") if not path.name.startswith("python3")]
    return all(path.parent.name == "bin" and _is_python_script(path) for path in others)


def _is_python_script(path: Path) -> bool:
    with path.open("rb") as stream:
        first = stream.readline(200)
    return first.startswith(b"#!") and b"python" in first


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


def record_search_paths(tree: Path, site: Path) -> None:
    """Notes where each program or library looks, if that is in a package that `tree` lacks."""
    found = []
    for file in sorted(path for path in site.rglob("*") if path.is_file()):
        for folders in _search_paths(file):
            inside = [folder for folder in folders if folder.is_relative_to(site)]
            if not all(folder.is_dir() for folder in inside):
                found.append([str(folder.relative_to(tree)) for folder in inside])
    if found:
        (tree / SEARCH_PATHS).write_text(json.dumps(found))


def borrowed_folders(tree: Path | None, prefix: Path | None) -> list[Path]:
    """Returns them with the wheel's own folders of the same search path, to keep its order."""
    if not (tree and prefix and (tree / SEARCH_PATHS).exists()):
        return []
    folders = []
    for names in json.loads((tree / SEARCH_PATHS).read_bytes()):
        places = [tree / name if (tree / name).is_dir() else _lent(prefix, name) for name in names]
        places = [place for place in places if place.is_dir()]
        if not all(place.is_relative_to(tree) for place in places):
            folders += places
    return list(dict.fromkeys(folders))


def _lent(prefix: Path, name: str) -> Path:
    if not is_on_worker(prefix):
        return prefix / name
    places = (Path(site, name.partition("/site-packages/")[2]) for site in survey(prefix).sites)
    return next((place for place in places if place.is_dir()), prefix / name)


def _search_paths(file: Path) -> list[list[Path]]:
    with file.open("rb") as stream:
        if stream.read(4) != b"\x7fELF":
            return []
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            texts = dict.fromkeys(map(os.fsdecode, re.findall(_SEARCH_PATH, content)))
    return [
        [
            Path(os.path.normpath(f"{file.parent}/{match[1]}"))
            for entry in text.split(":")
            if (match := re.fullmatch(r"\$\{?ORIGIN\}?(.*)", entry))
        ]
        for text in texts
    ]


def is_cpu_build(roots: Iterable[Path | None]) -> bool:
    """Looks at the first PyTorch under these prefixes. False if there is none."""
    for root in filter(None, roots):
        for file in root.glob("lib/python*/site-packages/torch/version.py"):
            text = file.read_text(encoding="utf-8", errors="replace")
            runtimes = re.findall(r"(?m)^(?:cuda|hip|xpu)\b[^=\n]*= *(\S+)", text)
            return bool(runtimes) and set(runtimes) <= {"None", "''", '""'}
    return False
