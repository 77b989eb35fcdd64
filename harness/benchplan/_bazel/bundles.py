"""Carries another commit's build of a target, with its runfiles, into a test."""

from __future__ import annotations

import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from benchplan._bazel import runfiles
from benchplan._bazel.toolchains import share_unchanged_toolchains

_DESCRIPTION = "benchplan-target.json"


class Built(NamedTuple):
    """A target's files and its executable, each by its location in runfiles."""

    files: dict[str, Path]
    executable: tuple[str, Path] | None


def write_bundle(out: Path, built: Built) -> None:
    """The archive is a tree of runfiles."""
    location, program = built.executable or ("", None)
    tree = Path(f"{program}.runfiles")
    members = built.files
    if tree.is_dir():  # It holds the target's own files too.
        members = {entry.name: entry for entry in tree.iterdir() if entry.name != "MANIFEST"}
    with tarfile.open(out, "w", dereference=True) as tar:
        for name, path in sorted(members.items()):
            tar.add(path, name, filter=lambda info: _without_circumstances(_linked(info, tree)))
        description = json.dumps({"executable": location, "files": list(built.files)}).encode()
        info = tarfile.TarInfo(_DESCRIPTION)
        info.size = len(description)
        tar.addfile(info, io.BytesIO(description))


def _linked(info: tarfile.TarInfo, tree: Path) -> tarfile.TarInfo:
    """Keeps a link within the tree. A `py_binary` has one, by which its Python finds its home."""
    path = tree / info.name
    target = os.readlink(path) if path.is_symlink() else "/"
    place = os.path.normpath(os.path.join(os.path.dirname(info.name), target))
    if not place.startswith(("/", "..")):
        info.type, info.linkname, info.size = tarfile.SYMTYPE, target, 0
    return info


def _without_circumstances(info: tarfile.TarInfo) -> tarfile.TarInfo:
    """Equal builds of two commits then give equal archives, and so a cache hit."""
    info.mtime, info.uid, info.gid, info.uname, info.gname = 0, 0, 0, "", ""
    return info


def unpack_bundles(repository: Path, tree: str, folder: Path) -> dict[str, Any]:
    """Returns, for each label, where its executable and files are under `folder`."""
    described = {}
    for label, link in runfiles.load(repository / f"trees/{tree}.json").items():
        with tarfile.open(repository / link) as tar:
            # Not the argument `filter`, which Debian 12's Python lacks.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
        described[label] = runfiles.load(folder / _DESCRIPTION)
    share_unchanged_toolchains(folder, runfiles.runfiles_root())
    return described
