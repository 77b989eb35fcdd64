"""A control as stored waivers without a `digest` describe it: by a digest of each of its parts.

What goes into each part is a stored format, so it must not change.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchplan._base.digests import file_digest, value_digest
from benchplan._environments.layout import DIGEST
from benchplan._model.case_id import is_label
from benchplan._model.experiment import Experiment
from benchplan._model.observation import SideName
from benchplan._model.rules import BASE_KIND, COMMIT_BASE, WAIVERS_FOLDER
from benchplan._model.side import BASE_DIGITS, SIDE_VARIABLE, Side
from benchplan._runner.job import Installation

_PASSED_OVER = (WAIVERS_FOLDER, "__pycache__", ".git", "MANIFEST", "_repo_mapping")


def base_in_parts(
    experiment: Experiment, installed: Mapping[SideName, Installation]
) -> dict[str, str]:
    """Takes what the control has to itself or, if only a switch sets it apart, all that it uses."""
    assert experiment.control
    control, files, is_commit = experiment.control, installed["control"], experiment.against_commit
    build, root = control.build, files.root
    ours, theirs = (
        _named(control, root),
        _named(control if is_commit else experiment.treatment, root),
    )
    names = ours - theirs
    has_wheels = bool(build.package) or build.wheels != experiment.treatment.build.wheels
    shared = is_commit or not (names or has_wheels)
    if shared:
        names = ours | (_data(control, root) - theirs)
    env = {SIDE_VARIABLE: "1", **build.env} if is_commit and experiment.case.control else build.env
    parts = {"command": value_digest([build.runner, build.args, env, build.libraries])}
    if (has_wheels or shared) and files.wheels_digest:
        parts["wheels"] = files.wheels_digest
    if is_commit and files.environment and files.environment != installed["treatment"].environment:
        parts["environment"] = _digest(files.environment / DIGEST)
    found = _files_under(root, [name for name in names if not is_label(name)])
    left_out = _files_under(root, theirs - ours) if shared else {}
    listed = {"files": {name: found[name] for name in found.keys() - left_out.keys()}}
    if (labels := list(filter(is_label, names))) and files.runfiles:
        listed["targets"] = _built_files(labels, files, files.runfiles, is_commit)
    for part, paths in listed.items():
        parts[part] = value_digest({name: _digest(path) for name, path in paths.items()})
    digests = {part: digest[:BASE_DIGITS] for part, digest in parts.items()}
    return {BASE_KIND: COMMIT_BASE if is_commit else "control", **digests}


def _named(side: Side, root: Path) -> set[str]:
    return set(filter(is_label, [side.build.runner, *side.build.libraries])) | {
        path
        for path in side.named_paths
        if os.path.isfile(root / path)
        or (path.partition("/")[0] not in ("", "..") and os.path.isdir(root / path))
    }


def _data(side: Side, root: Path) -> set[str]:
    paths = [name for name in side.data if not is_label(name)]
    found = {path for name in paths for path in glob.glob(name, root_dir=root, recursive=True)}
    labels = {name for name in side.data if is_label(name) and not name.startswith("@")}
    return found | labels | ({side.cwd} - {"."})


def _built_files(
    labels: list[str], files: Installation, base: Path, is_commit: bool
) -> dict[str, Path]:
    if is_commit and not all(label.startswith("@") for label in labels):
        return _files_under(base, ["."])
    targets = [files.targets[label] for label in labels if label in files.targets]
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
