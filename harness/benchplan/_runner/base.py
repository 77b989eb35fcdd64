"""Tells one base from another, so that a waiver holds only against the one that it was made for.

A base is known by its content. Changes to the treatment, and commits that do not reach the case,
leave it the same.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.digests import file_digest, value_digest
from benchplan._base.errors import InputError
from benchplan._environments.layout import DIGEST
from benchplan._formats.format import FORMATS
from benchplan._model.case import Build, Case
from benchplan._model.labels import is_label
from benchplan._model.rules import BASE_KIND, COMMIT_BASE, WAIVERS_FOLDER
from benchplan._runner.job import SideFiles
from benchplan._runner.references import stored_files

_DIGITS = 16
# A word such as `--lib=old/a.so` or `old:vendor` names paths.
_BETWEEN_PATHS = re.compile(r"[=:,\s]")
# Runs and tools write these, and they are no part of a build.
_PASSED_OVER = (WAIVERS_FOLDER, "__pycache__", ".git", "MANIFEST", "_repo_mapping")


class Base:
    """What a case's timing is held against: its control, or else its stored baseline.

    The files are listed at once, as a launch may add others beside them. They are read on demand.
    """

    def __init__(self, case: Case, control: SideFiles | None, golden: Path) -> None:
        self._case, self._control, self._golden = case, control, golden
        self._files: dict[str, dict[str, Path]] = {}
        self._has_wheels = False
        if case.control and control:
            self._list(case.control, control)

    @property
    def kind(self) -> str:
        if self._case.control_is_commit:
            return COMMIT_BASE
        return "control" if self._case.control else "baseline"

    @cached_property
    def parts(self) -> dict[str, str]:
        """Its kind, and a digest of each part. One that only Bazel builds may be absent."""
        build, parts = self._case.control, {}
        if build is None:
            parts["baseline"] = value_digest(self._stored_figures())
        else:
            parts["command"] = value_digest([build.runner, build.args, build.env, build.libraries])
        if self._has_wheels and self._control and self._control.wheels_digest:
            parts["wheels"] = self._control.wheels_digest
        if self._control and self._control.environment:
            parts["environment"] = _digest(self._control.environment / DIGEST)
        for name, files in self._files.items():
            parts[name] = value_digest({key: _digest(path) for key, path in files.items()})
        return {BASE_KIND: self.kind, **{name: text[:_DIGITS] for name, text in parts.items()}}

    def with_waivers_checked(self) -> Case:
        """A comparison of commits has its waivers, and a run of the plan as it stands others."""
        case = self._case
        waivers = [
            replace(waiver, holds=waiver.holds or waiver.base == self.parts)
            for waiver in case.waivers
            if (waiver.base[BASE_KIND] == COMMIT_BASE) == case.control_is_commit
        ]
        return replace(case, waivers=waivers)

    def _list(self, build: Build, side: SideFiles) -> None:
        """Takes what the control has to itself or, if only a switch sets it apart, all it uses."""
        case = self._case
        ours, theirs = (_named(item, case.cwd, side.root) for item in (build, case.treatment))
        names = ours - theirs
        self._has_wheels = bool(build.package) or build.wheels != case.treatment.wheels
        shared = case.control_is_commit or not (names or self._has_wheels)
        if shared:
            names, self._has_wheels = ours | (_data(case, side.root) - theirs), True
        files = _files_under(side.root, [name for name in names if not is_label(name)])
        left_out = _files_under(side.root, theirs - ours) if shared else {}
        self._files["files"] = {name: files[name] for name in files.keys() - left_out.keys()}
        labels = [name for name in names if is_label(name)]
        if labels and side.runfiles:
            self._files["targets"] = _built_files(case, labels, side, side.runfiles)

    def _stored_figures(self) -> list[object]:
        """Figures rather than bytes, since a checkout may change a file's line endings."""
        format, figures = FORMATS.get(self._case.reading.format), list[object]()
        for shard in range(self._case.shards):
            if path := stored_files(self._case, shard, self._golden).get("timing"):
                with contextlib.suppress(InputError):  # The judge reports it.
                    series = format.read_baseline(path).series
                    figures += [(s.title, s.unit, s.values, s.typical) for s in series]
        return figures


def _named(build: Build, cwd: str, root: Path) -> set[str]:
    """Returns the labels, and the paths from the root, that a side's command mentions."""
    words = [*build.args, *build.env.values()]
    pieces = {build.runner, *words, *(p for word in words for p in _BETWEEN_PATHS.split(word))}
    paths = {os.path.normpath(os.path.join(cwd, piece)) for piece in pieces if piece}
    return {name for name in (build.runner, *build.libraries) if is_label(name)} | {
        path
        for path in (*paths, *build.libraries)
        # A folder outside the workspace, such as /usr/lib, may be of any size.
        if os.path.isfile(root / path) or (_is_inside(path) and os.path.isdir(root / path))
    }


def _is_inside(path: str) -> bool:
    return path.partition("/")[0] not in ("", ".", "..")


def _data(case: Case, root: Path) -> set[str]:
    """Data of other repositories, such as a model, is an input rather than a build."""
    paths = [name for name in case.data if not is_label(name)]
    found = {path for name in paths for path in glob.glob(name, root_dir=root, recursive=True)}
    labels = {name for name in case.data if is_label(name) and not name.startswith("@")}
    return found | labels | ({case.cwd} - {"."})


def _built_files(case: Case, labels: list[str], side: SideFiles, base: Path) -> dict[str, Path]:
    if case.control_is_commit and not all(label.startswith("@") for label in labels):
        return _files_under(base, ["."])  # That folder holds the other commit's targets alone.
    targets = [side.targets[label] for label in labels if label in side.targets]
    own = [os.path.relpath(file, base) for target in targets for file in target.files]
    return _files_under(base, [*own, *(name for target in targets for name in target.runfiles)])


def _files_under(root: Path, names: Iterable[str]) -> dict[str, Path]:
    found = []
    for name in names:
        found.append(name)
        for folder, children, files in os.walk(root / name):
            children[:] = [child for child in children if child not in _PASSED_OVER]
            found += [os.path.join(os.path.relpath(folder, root), file) for file in files]
    return {
        os.path.normpath(name): root / name
        for name in found
        if os.path.isfile(root / name) and set(name.split("/")).isdisjoint(_PASSED_OVER)
    }


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return ""
