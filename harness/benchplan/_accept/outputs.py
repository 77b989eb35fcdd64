"""Accepts result.npy."""

from __future__ import annotations

from pathlib import Path

from benchplan._accept.files import on_disk
from benchplan._accept.update import Policy, Refusal, Update
from benchplan._base.errors import InputError
from benchplan._formats.plaidml import OUTPUT_FILE
from benchplan._judge.outputs import Array, differences, open_array
from benchplan._model.case import Criteria
from benchplan._results.result import Result


def outputs_update(
    criteria: Criteria, result: Result, path: Path, golden: Path | None, policy: Policy
) -> Update:
    """Works out the change to `path`. `golden` is the file now in force, if there is one."""
    with on_disk(result, OUTPUT_FILE) as file:
        array = open_array(file)
        # Only NaN differs from itself.
        if differences(array, array, criteria.precision, "same"):
            raise Refusal(f"{OUTPUT_FILE} holds NaN")
        # Not taken from the report, which may have been judged against another folder.
        difference = _difference(golden, array, criteria) if golden else ""
        summary = f"{array.dtype} outputs of shape {array.shape}"
    if golden and not difference:
        return Update(path, [])
    if not policy.replace_outputs and not criteria.correct:
        return Update(path, ["not taken, as the plan says `correct: no`"])
    if not policy.replace_outputs and difference:
        raise Refusal.of_outputs(difference)
    return Update(path, [difference or summary], lambda: result.open(OUTPUT_FILE))


def _difference(golden: Path, array: Array, criteria: Criteria) -> str:
    try:
        found = differences(open_array(golden), array, criteria.precision, "golden")
    except InputError:
        return f"{golden} is not a whole array of numbers"
    return found[0].message if found else ""
