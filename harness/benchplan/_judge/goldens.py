"""Which stored files a case is judged against. They are all that its test depends on."""

from __future__ import annotations

from collections.abc import Callable

from benchplan._formats.plaidml import OUTPUT_FILE, RESULT_FILE
from benchplan._model.baseline import BASELINE_FILE
from benchplan._model.case import Case


def golden_files(case: Case, shard: int, exists: Callable[[str], bool]) -> dict[str, str]:
    """Maps roles to paths under the golden root; a file that is absent has no entry.

    The roles are `reference` (this platform's timing), `efficiency` (the baseline platform's)
    and `outputs`. A shard without goldens of its own uses the case's.
    """
    criteria, plaidml = case.criteria, case.reading.format == "plaidml"
    wanted = {}
    if criteria.timing and case.control is None:
        wanted["reference"] = (case.folder(), RESULT_FILE if plaidml else BASELINE_FILE)
    if criteria.timing and plaidml and case.platform.flops and criteria.baseline_flops:
        wanted["efficiency"] = (case.folder(criteria.baseline_platform), RESULT_FILE)
    if criteria.outputs and criteria.precision != "untested":
        wanted["outputs"] = (case.folder(criteria.baseline_platform), OUTPUT_FILE)
    found = {}
    for role, (folder, name) in wanted.items():
        candidates = [f"{folder}/shard_{shard}/{name}"] * (case.shards > 1) + [f"{folder}/{name}"]
        if path := next(filter(exists, candidates), None):
            found[role] = path
    return found
