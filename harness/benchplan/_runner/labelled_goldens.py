"""Finds a case's golden outputs among the files of the label in `golden_outputs`."""

from __future__ import annotations

from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._model.outputs import OUTPUTS_FOLDER
from benchplan._runner.job import Job


def labelled_goldens(job: Job, shard: int) -> Path | None:
    """Returns a folder of links to them; None if there are none, or if Bazel did not build it."""
    case, side = job.case, job.sides["treatment"].files
    target = side.targets.get(case.criteria.golden_label)
    if target is None or side.runfiles is None:
        return None
    # An action's output may be a whole folder.
    paths = [
        path for item in target.files for path in (item.rglob("*") if item.is_dir() else [item])
    ]
    files = {f"/{path.relative_to(side.runfiles)}": path for path in paths if path.is_file()}
    owner = case.id.on(case.criteria.baseline_platform)
    named = (
        _laid_out_under(owner.shard_folder(shard, case.shards), files)
        or _laid_out_under(owner.folder, files)
        or [(path.name, path) for name, path in files.items() if f"/{OUTPUTS_FOLDER}/" not in name]
    )
    folder = job.scratch / f"goldens{shard}"
    for name, path in named:
        link = folder / name
        if link.exists():
            raise InputError(f"{case.criteria.golden_label} has two files {name}; rename one")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return folder if named else None


def _laid_out_under(case_folder: str, files: dict[str, Path]) -> list[tuple[str, Path]]:
    """Returns the files that lie as `accept` writes them, by their names inside `outputs`."""
    middle = f"/{case_folder}/{OUTPUTS_FOLDER}/"
    return [(name.partition(middle)[2], path) for name, path in files.items() if middle in name]
