"""Lets a wheel's native code find the libraries of packages that lie in the environment.

A GPU wheel looks for CUDA in `$ORIGIN/../../nvidia/cublas/lib`, as if all packages shared one
site-packages. Ours are in two, so those folders go on LD_LIBRARY_PATH.
"""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

from benchplan._wheels.venv import is_on_worker

SEARCH_PATHS = "benchplan-search-paths.json"
_SEARCH_PATH = rb"\$\{?ORIGIN[!-~]{0,4000}"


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
    from benchplan._environments.worker_python import survey

    places = (Path(site, name.partition("/site-packages/")[2]) for site in survey(prefix).sites)
    return next((place for place in places if place.is_dir()), prefix / name)


def _search_paths(file: Path) -> list[list[Path]]:
    import mmap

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
