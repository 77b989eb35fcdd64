"""Carries another commit's build of a target, with its runfiles, into a test."""

from __future__ import annotations

import filecmp
import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any, NamedTuple

from benchplan._base.digests import runfiles_digest
from benchplan._base.scratch import remove
from benchplan._bazel import runfiles

REPO_MAPPING = "_repo_mapping"
_DESCRIPTION = "benchplan-target.json"


class Built(NamedTuple):
    """A target that Bazel built.

    Attributes:
        tree: A tree of runfiles that holds it. The others are locations in that.
        needed: The files and folders that it needs, which hold its own too.
        executable: Empty if it has none.
    """

    tree: Path
    needed: list[str]
    files: list[str]
    executable: str

    @property
    def digest(self) -> str:
        """As `actions.describe_targets` has it for the checkout's target."""
        # Before Bazel 8, the files of other repositories are there a second time, in `external`.
        own = [at for at in self.needed if at != REPO_MAPPING and not at.endswith("/external")]
        return runfiles_digest({at: self.tree / at for at in own})


def write_bundle(out: Path, built: Built) -> None:
    """The archive is a tree of runfiles."""
    tree = built.tree
    with tarfile.open(out, "w", dereference=True) as tar:
        for at in sorted(built.needed):
            tar.add(tree / at, at, filter=lambda info: _without_circumstances(_linked(info, tree)))
        description = json.dumps({"executable": built.executable, "files": built.files}).encode()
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


def unpack_bundles(archives: dict[str, Path], folder: Path, ours: Path) -> dict[str, Any]:
    """Returns, for each label, where its executable, files and runfiles are under `folder`.

    `ours` is the main repository's folder in the test's own runfiles.
    """
    described = {}
    for label, archive in archives.items():
        with tarfile.open(archive) as tar:
            # Not the argument `filter`, which Debian 12's Python lacks.
            tar.extraction_filter = getattr(tarfile, "data_filter", None)
            tar.extractall(folder)
            members = [info.name for info in tar if info.isfile() and info.name != _DESCRIPTION]
        described[label] = {**runfiles.load(folder / _DESCRIPTION), "runfiles": members}
    _share_unchanged_toolchains(folder, ours)
    return described


def _share_unchanged_toolchains(theirs: Path, ours: Path) -> None:
    """Replaces each toolchain in the runfiles `theirs` with a link to ours, if the two are equal.

    `ours` is the main repository's folder in the test's own runfiles.
    A copy lacks the original's bytecode and lies elsewhere in memory, which can shift a time.
    """
    for program in list(theirs.glob("*/bin/python3")):
        copy = program.parents[1]
        original = ours.parent / copy.name
        if copy.name != ours.name and _are_equal(copy, original):
            remove(copy)
            copy.symlink_to(original)


def _are_equal(one: Path, other: Path) -> bool:
    names = _file_names(one)
    return names == _file_names(other) and all(
        filecmp.cmp(one / name, other / name, shallow=False) for name in names
    )


def _file_names(folder: Path) -> set[str]:
    """Leaves out empty files, as Bazel adds an empty `__init__.py` to some trees only."""
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)) for path in paths if path.stat().st_size}
