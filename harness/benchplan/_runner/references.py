"""Reads the stored files that a case is held against."""

from __future__ import annotations

import shlex
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS
from benchplan._formats.goldens import golden_files
from benchplan._model.case import Case
from benchplan._model.case_id import CaseId, shown_path
from benchplan._model.experiment import Experiment
from benchplan._model.matching import selected
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._model.references import Baseline, References, Role, hardware_differs
from benchplan._model.report import OUTPUT_FILE
from benchplan._runner.job import UNKNOWN_PLACES, Job, Places


def stored_files(experiment: Experiment, shard: int, golden: Path) -> dict[Role, Path]:
    found = golden_files(experiment, shard, lambda name: (golden / name).exists())
    return {role: golden / name for role, name in found.items()}


def read_references(
    experiment: Experiment,
    files: dict[Role, Path],
    root: Path,
    label: str,
    hardware: str,
    places: Places = UNKNOWN_PLACES,
) -> References:
    """`root` is the workspace's. `label` is the test's, for the command that creates a golden."""
    format = FORMATS.get(experiment.reading.format)
    problems: dict[Role, str] = {}

    def baseline(role: Role) -> Baseline | None:
        try:
            return format.read_baseline(files[role]) if role in files else None
        except InputError as error:
            problems[role] = str(error)
            return None

    timing, efficiency = baseline("timing"), baseline("efficiency")
    if timing and hardware_differs(timing.hardware, hardware):
        what = f"{format.baseline_noun} for {hardware}: the stored one is from other hardware"
        what += f" ({timing.hardware})"
        timing, problems["timing"] = None, _missing(what, experiment, experiment.case.id, label)
    if timing is None or not selected(timing.series, experiment.reading.metrics):
        timing = None
        problems.setdefault(
            "timing", _missing(format.baseline_noun, experiment, experiment.case.id, label)
        )
    owner = experiment.case.id.on(experiment.criteria.baseline_platform)
    if "outputs" not in files:
        what = shown_path(f"golden outputs {owner.folder}/{OUTPUT_FILE}")
        problems["outputs"] = _missing(what, experiment, owner, label)
    # Even with a folder of them, one may be missing.
    problems["named_outputs"] = _missing_named_output(experiment, owner, label)
    statuses = {}
    try:
        statuses = _known_statuses(experiment, root)
    except InputError as error:
        problems["statuses"] = str(error)
    any_stored = not files.keys().isdisjoint(("timing", "outputs", "named_outputs"))
    waive = _waive_command(experiment.case, label, places)
    return References(timing, efficiency, statuses, problems, any_stored, waive)


def _waive_command(case: Case, label: str, places: Places) -> str:
    package, in_bazel, _ = label.rpartition(":")
    chosen = shlex.join([case.id.name, *case.flags])
    if in_bazel:
        return f"bazel run {package}:waive -- {chosen} --reason TEXT"
    plan, results = map(shlex.quote, places)
    return f"benchplan waive {plan} {chosen} --results {results} --reason TEXT"


def _known_statuses(experiment: Experiment, root: Path) -> dict[str, str]:
    if experiment.accuracy is None or not experiment.accuracy.expected_status:
        return {}
    from benchplan._formats.expected_status import read_expected_status

    return read_expected_status(
        root / experiment.accuracy.expected_status, experiment.accuracy.column
    )


def _missing_named_output(experiment: Experiment, owner: CaseId, label: str) -> str:
    folder = f"{owner.folder}/{OUTPUTS_FOLDER}"
    if source := experiment.criteria.golden_label:
        return f"Missing golden in {source}, which only Bazel reads; add it there, under {folder}"
    return _missing(f"golden in {shown_path(folder)}", experiment, owner, label)


def _missing(what: str, experiment: Experiment, owner: CaseId, label: str) -> str:
    """`owner` is the case whose results the golden is made from."""
    package, in_bazel, target = label.rpartition(":")
    name = shlex.quote(target if owner == experiment.case.id else owner.name)
    accept = f"bazel run {package}:accept -- {name}"
    if not in_bazel:
        accept = f"benchplan accept PLAN {name} --results DIR"
    return f"Missing {what}; create it with `{accept}`"


def labelled_goldens(job: Job, shard: int) -> Path | None:
    """Returns a folder of links to them; None if there are none, or if Bazel did not build it."""
    experiment, side = job.experiment, job.installed["treatment"]
    target = side.targets.get(experiment.criteria.golden_label)
    if target is None or side.runfiles is None:
        return None
    # An action's output may be a whole folder.
    paths = [
        path for item in target.files for path in (item.rglob("*") if item.is_dir() else [item])
    ]
    files = {f"/{path.relative_to(side.runfiles)}": path for path in paths if path.is_file()}
    owner = experiment.case.id.on(experiment.criteria.baseline_platform)
    named = (
        _laid_out_under(owner.shard_folder(shard, experiment.case.shards), files)
        or _laid_out_under(owner.folder, files)
        or [(path.name, path) for name, path in files.items() if f"/{OUTPUTS_FOLDER}/" not in name]
    )
    folder = job.scratch / f"goldens{shard}"
    for name, path in named:
        link = folder / name
        if link.exists():
            raise InputError(f"{experiment.criteria.golden_label} has two files {name}; rename one")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return folder if named else None


def _laid_out_under(case_folder: str, files: dict[str, Path]) -> list[tuple[str, Path]]:
    """Returns the files that lie as `accept` writes them, by their names inside `outputs`."""
    middle = f"/{case_folder}/{OUTPUTS_FOLDER}/"
    return [(name.partition(middle)[2], path) for name, path in files.items() if middle in name]
