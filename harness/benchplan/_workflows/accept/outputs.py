"""Accepts result.npy."""

from __future__ import annotations

from pathlib import Path

from benchplan._formats.outputs.result_npy import summarize_output
from benchplan._judge.outputs import output_finding
from benchplan._model.case import Criteria
from benchplan._model.report import OUTPUT_FILE
from benchplan._results.result import Result
from benchplan._workflows.accept.files import on_disk
from benchplan._workflows.accept.update import Policy, Refusal, Update


def outputs_update(
    criteria: Criteria, result: Result, path: Path, golden: Path | None, policy: Policy
) -> Update:
    """Works out the change to `path`. `golden` is the file now in force, if there is one."""
    with on_disk(result, OUTPUT_FILE) as file:
        own = summarize_output(file, file, "golden", criteria.precision)
        if flaw := output_finding(own):
            # Only NaN differs from itself.
            raise Refusal(f"{OUTPUT_FILE} holds NaN" if own.mismatch else flaw.message)
        # Not taken from the report, which may have been judged against another folder.
        difference = output_finding(summarize_output(file, golden, "golden", criteria.precision))
    if golden and not difference:
        return Update(path, [])
    if not policy.replace_outputs and not criteria.correct:
        return Update(path, ["not taken, as the plan says `correct: no`"])
    if not policy.replace_outputs and difference:
        raise Refusal.of_outputs(difference.message)
    change = difference.message if difference else f"outputs of shape {own.shape}"
    return Update(path, [change], lambda: result.open(OUTPUT_FILE))
