"""Tells when a control is the treatment's own build, so that timing the two would be a waste.

A mistake here would pass a regression unmeasured, so any doubt means that they differ.
"""

from __future__ import annotations

import filecmp
import os
from pathlib import Path

from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._model.labels import is_label
from benchplan._runner.job import Job, Side

# Bazel's and our own lists of a tree of runfiles.
_BOOKKEEPING = ("MANIFEST", "_repo_mapping", "benchplan-target.json")


def marked_if_identical(job: Job) -> Job:
    try:
        identical = _are_identical(job.case, job.sides["treatment"], job.sides["control"])
    except OSError:
        return job
    case = replace(job.case, control_is_identical=identical)
    return replace(job, request=replace(job.request, case=case))


def _are_identical(case: Case, new: Side, old: Side) -> bool:
    return (
        _names_a_build(case, new, old)
        and case.control_environment is None
        and (new.build.args, new.build.env) == (old.build.args, old.build.env)
        and new.files.wheels_digest == old.files.wheels_digest
        and _same_program(case, new, old)
        and len(new.libraries) == len(old.libraries)
        and all(map(_same_content, new.libraries, old.libraries))
        and _same_libraries(new, old)
        and _same_content(new.files.root, old.files.root)
        and _same_runfiles(new, old)
    )


def _names_a_build(case: Case, new: Side, old: Side) -> bool:
    """Any other control is what its author wants launched, even if it is the treatment."""
    names = [{side.build.runner, *side.build.libraries} for side in (old, new)]
    other_label = any(map(is_label, names[0] - names[1]))
    return case.control_is_commit or bool(old.build.package) or other_label


def _same_program(case: Case, new: Side, old: Side) -> bool:
    if not (new.program and old.program):
        return new.build.runner == old.build.runner
    if not _same_content(new.program, old.program):
        return False
    if new.build.runner == old.build.runner:
        # If it is a label of another commit, the runfiles will tell the rest.
        return new.program.name == old.program.name
    # A program can find other files by its name, and by where it lies.
    if _has_namesakes(new.program) or _has_namesakes(old.program):
        return False
    needs = [_other_runfiles(side, side.build.runner, [new.program]) for side in (new, old)]
    if new.program.parent == old.program.parent:
        return needs[0] == needs[1]
    return not any(needs) and not case.data


def _has_namesakes(program: Path) -> bool:
    """Such as `run.cfg` beside `run`. A copy of it, such as its script, does not count."""
    beside = (path for path in program.parent.iterdir() if path.name.startswith(f"{program.stem}."))
    return not all(_same_content(path, program) for path in beside)


def _same_libraries(new: Side, old: Side) -> bool:
    """Two libraries may differ and yet share a folder, or load different ones in their turn."""
    if len(new.build.libraries) != len(old.build.libraries):
        return False
    for ours, theirs in zip(new.build.libraries, old.build.libraries, strict=True):
        if ours == theirs:
            continue
        files, others = _library_files(new, ours), _library_files(old, theirs)
        if len(files) != len(others) or not all(map(_same_content, files, others)):
            return False
        if _other_runfiles(new, ours, files) != _other_runfiles(old, theirs, others):
            return False
    return True


def _library_files(side: Side, name: str) -> list[Path]:
    return side.files.targets[name].files if is_label(name) else [side.files.root / name]


def _other_runfiles(side: Side, name: str, compared: list[Path]) -> set[Path]:
    """Returns all that a target brings, but for its own copies of the `compared` files."""
    if not is_label(name):
        return set()
    target, base = side.files.targets[name], side.files.runfiles
    assert base is not None
    own = {file for file in target.files if any(_same_content(file, one) for one in compared)}
    return {base / location for location in target.runfiles} - own


def _same_runfiles(new: Side, old: Side) -> bool:
    ours, theirs = new.files.runfiles, old.files.runfiles
    if ours == theirs or theirs is None:
        return True
    assert ours is not None
    names = {name for label in old.files.targets for name in new.files.targets[label].runfiles}
    for path in theirs.rglob("*"):
        name = str(path.relative_to(theirs))
        if path.is_file() and not _is_generated(path) and name not in _BOOKKEEPING:
            names.add(name)
    return all(_same_content(ours / name, theirs / name) for name in names)


def _is_generated(path: Path) -> bool:
    """Bazel adds these to Python's runfiles, with a mode that depends on the sandbox."""
    return path.name == "__init__.py" and not path.stat().st_size


def _same_content(one: Path, other: Path) -> bool:
    """Compares two files, or two whole folders."""
    if one.samefile(other) or (_is_generated(one) and _is_generated(other)):
        return True
    if one.is_dir() and other.is_dir():
        names = set(os.listdir(one))
        same_names = names == set(os.listdir(other))
        return same_names and all(_same_content(one / name, other / name) for name in names)
    same_use = os.access(one, os.X_OK) == os.access(other, os.X_OK)
    return same_use and filecmp.cmp(one, other, shallow=False)
