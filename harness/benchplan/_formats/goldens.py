"""Which stored files a case is judged against. They are all that its test depends on."""

from __future__ import annotations

from collections.abc import Callable

from benchplan._formats.format import FORMATS
from benchplan._model.case_id import CaseId
from benchplan._model.experiment import Experiment
from benchplan._model.outputs import DTYPES_FILE, OUTPUTS_FOLDER
from benchplan._model.references import Role
from benchplan._model.report import OUTPUT_FILE
from benchplan._model.series import EXECUTION


def golden_files(
    experiment: Experiment, shard: int, exists: Callable[[str], bool]
) -> dict[Role, str]:
    """Returns paths under the golden root; one that is absent has no entry.

    That of named outputs is a folder. A shard without goldens of its own uses the case's.
    """
    criteria, format = experiment.criteria, FORMATS.get(experiment.reading.format)
    baseline_case = experiment.case.id.on(criteria.baseline_platform)
    has_flops = experiment.case.platform.flops and criteria.baseline_flops
    wanted: dict[Role, tuple[CaseId, str]] = {}
    if criteria.timing and experiment.control is None:
        wanted["timing"] = (experiment.case.id, format.baseline_file)
    if criteria.timing and has_flops and EXECUTION in format.default_metrics:
        wanted["efficiency"] = (baseline_case, format.baseline_file)
    if criteria.golden_outputs:
        wanted["outputs"] = (baseline_case, OUTPUT_FILE)
    if criteria.outputs and criteria.has_named_outputs:
        wanted["named_outputs"] = (baseline_case, OUTPUTS_FOLDER)
        wanted["dtypes"] = (experiment.case.id, DTYPES_FILE)
    found: dict[Role, str] = {}
    for role, (owner, name) in wanted.items():
        folders = (owner.shard_folder(shard, experiment.case.shards), owner.folder)
        if path := next(filter(exists, (f"{folder}/{name}" for folder in folders)), None):
            found[role] = path
    return found
