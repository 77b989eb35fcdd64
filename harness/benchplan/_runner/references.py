"""Reads the stored files that a case is held against."""

from __future__ import annotations

import shlex
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS
from benchplan._formats.goldens import golden_files
from benchplan._model.baseline import Baseline
from benchplan._model.case import Case
from benchplan._model.case_id import CaseId, shown_path
from benchplan._model.matching import selected
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._model.references import References, Role
from benchplan._model.report import OUTPUT_FILE


def stored_files(case: Case, shard: int, golden: Path) -> dict[Role, Path]:
    found = golden_files(case, shard, lambda name: (golden / name).exists())
    return {role: golden / name for role, name in found.items()}


def read_references(
    case: Case, files: dict[Role, Path], root: Path, label: str, hardware: str
) -> References:
    """`root` is the workspace's. `label` is the test's, for the command that creates a golden."""
    format = FORMATS.get(case.reading.format)
    problems: dict[Role, str] = {}

    def baseline(role: Role) -> Baseline | None:
        try:
            return format.read_baseline(files[role]) if role in files else None
        except InputError as error:
            problems[role] = str(error)
            return None

    timing, efficiency = baseline("timing"), baseline("efficiency")
    if timing is None or not selected(timing.series, case.reading.metrics):
        timing = None
        problems.setdefault("timing", _missing(format.baseline_noun, case, case.id, label))
    owner = case.id.on(case.criteria.baseline_platform)
    if "outputs" not in files:
        what = shown_path(f"golden outputs {owner.folder}/{OUTPUT_FILE}")
        problems["outputs"] = _missing(what, case, owner, label)
    # Even with a folder of them, one may be missing.
    problems["named_outputs"] = _missing_named_output(case, owner, label)
    statuses = {}
    try:
        statuses = _known_statuses(case, root)
    except InputError as error:
        problems["statuses"] = str(error)
    any_stored = not files.keys().isdisjoint(("timing", "outputs", "named_outputs"))
    return References(timing, efficiency, statuses, problems, any_stored, hardware)


def _known_statuses(case: Case, root: Path) -> dict[str, str]:
    if case.accuracy is None or not case.accuracy.expected_status:
        return {}
    from benchplan._formats.expected_status import read_expected_status

    return read_expected_status(root / case.accuracy.expected_status, case.accuracy.column)


def _missing_named_output(case: Case, owner: CaseId, label: str) -> str:
    folder = f"{owner.folder}/{OUTPUTS_FOLDER}"
    if source := case.criteria.golden_label:
        return f"Missing golden in {source}, which only Bazel reads; add it there, under {folder}"
    return _missing(f"golden in {shown_path(folder)}", case, owner, label)


def _missing(what: str, case: Case, owner: CaseId, label: str) -> str:
    """`owner` is the case whose results the golden is made from."""
    package, in_bazel, target = label.rpartition(":")
    name = shlex.quote(target if owner == case.id else owner.name)
    accept = f"bazel run {package}:accept -- {name}"
    if not in_bazel:
        accept = f"benchplan accept PLAN {name} --results DIR"
    return f"Missing {what}; create it with `{accept}`"
