"""Accepts outputs: result.npy, and named ones, whole or by their dtypes."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from functools import partial
from pathlib import Path

from benchplan._formats.outputs.arrays import (
    ArrayError,
    Output,
    Outputs,
    files_in,
    is_array_file,
    read_outputs,
)
from benchplan._formats.outputs.closeness import has_finite, has_nan, is_narrowed
from benchplan._formats.outputs.comparing import (
    add_result_npy,
    compare_all,
    read_dtypes,
    read_result_npy,
)
from benchplan._judge.correctness import comparison_finding, has_failed
from benchplan._model.case import Criteria
from benchplan._model.outputs import DTYPES, OUTPUTS_FOLDER, Dtypes, OutputSummary, output_key
from benchplan._model.report import OUTPUT_FILE
from benchplan._results.result import Result
from benchplan._workflows.accept.update import (
    Policy,
    Refusal,
    Update,
    folder_on_disk,
    json_update,
    on_disk,
)


def result_npy_update(
    criteria: Criteria, result: Result, path: Path, golden: Path | None, policy: Policy
) -> Update:
    """Works out the change to `path`. `golden` is the file now in force, if there is one."""
    with on_disk(result, OUTPUT_FILE) as file:
        own, summary = read_result_npy(file), OutputSummary()
        if has_nan(own) or not has_finite(own):
            raise Refusal(f"{OUTPUT_FILE} holds NaN, or no finite element")
        # Not taken from the report, which may have been judged against another folder.
        add_result_npy(summary, file, "golden", golden, criteria.precision)
    findings = filter(None, map(comparison_finding, summary.comparisons))
    difference = summary.problem or next((finding.message for finding in findings), "")
    if golden and not difference:
        return Update(path, [])
    if not policy.replace_outputs and not criteria.correct:
        return Update(path, ["not taken, as the plan says `correct: no`"])
    if not policy.replace_outputs and difference:
        raise Refusal.of_outputs(difference)
    change = difference or f"outputs of shape {own.shape}"
    return Update(path, [change], lambda: result.open(OUTPUT_FILE))


def named_output_updates(
    criteria: Criteria, result: Result, folder: Path, golden: Path | None, policy: Policy
) -> list[Update]:
    """Works out the changes to `folder`. `golden` is the one now in force, if there is one."""
    rows = [row for row in result.report.outputs if row.name != OUTPUT_FILE]
    checked = {output_key(row.name) for row in rows if row.against == "computed"}
    with contextlib.ExitStack() as stack:
        outputs = read_outputs(stack.enter_context(folder_on_disk(result, OUTPUTS_FOLDER)), stack)
        if not policy.replace_outputs and (why := _reason_to_leave(criteria)):
            return [Update(folder, [why])] if outputs else []
        if any(row.dtype for row in rows) and not outputs:
            raise Refusal(f"there is no {OUTPUTS_FOLDER}/ beside the report; run the case again")
        computed: Outputs = {key: output for key, output in outputs.items() if key in checked}
        goldens, differences = _differences(criteria, outputs, computed, golden, stack)
        if differences and not policy.replace_outputs:
            raise Refusal.of_outputs(next(iter(differences.values())))
        stored = {key: output for key, output in outputs.items() if key not in computed}
        if not differences and stored.keys() <= goldens.keys():
            return [Update(golden, [])] if golden else []
        changes: dict[str, list[str]] = {}
        for key, output in stored.items():
            lines = changes.setdefault(output.file, [])
            if key in differences or key not in goldens:
                _refuse_nan(output, policy)
                lines.append(differences.get(key, f"{output.name}: {output.array.layout}"))

    updates = []
    for file, lines in changes.items():
        # A golden that still passes stays, so that small errors cannot add up over time.
        stays = golden == folder and not lines and _keys(outputs, file) == _keys(goldens, file)
        content = None if stays else partial(result.open, f"{OUTPUTS_FOLDER}/{file}")
        updates.append(Update(folder / file, lines, content))
    stale = [file for file in files_in(folder) if is_array_file(file) and file not in changes]
    return updates + [Update(folder / file, [], removed=True) for file in stale]


def dtype_updates(result: Result, path: Path, current: Path | None, policy: Policy) -> list[Update]:
    """`current` is the file now in force, if there is one."""
    rows = result.report.outputs
    new = {row.name: row.dtype for row in rows if row.against == "computed" and row.dtype}
    old = {output_key(name): dtype for name, dtype in read_dtypes(current).items()}
    lines = []
    for name, dtype in new.items():
        before = old.get(output_key(name))
        if before and is_narrowed(before, dtype) and not policy.replace_outputs:
            raise Refusal.of_outputs(f"the output {name} is {dtype}, and was {before}")
        if before != dtype:
            lines.append(f"{name}: {dtype}")
    return [json_update(path, lines, DTYPES.encode(Dtypes(new)))] if lines else []


def _reason_to_leave(criteria: Criteria) -> str:
    if criteria.golden_label:
        remedy = "write new ones for it with --replace-outputs --golden DIR"
        return f"not taken, as the goldens come from {criteria.golden_label}; {remedy}"
    return "" if criteria.correct else "not taken, as the plan says `correct: no`"


def _differences(
    criteria: Criteria,
    outputs: Outputs,
    computed: Outputs,
    golden: Path | None,
    stack: contextlib.ExitStack,
) -> tuple[Outputs, dict[Hashable, str]]:
    """Returns the goldens, and how each that fails does so.

    The report cannot tell, as it may have been judged against another folder.
    """
    try:
        goldens = read_outputs(golden, stack)
        rows = list(compare_all(outputs, goldens, "golden", criteria.closeness, computed))
    except ArrayError as error:
        if golden is None or not error.path.is_relative_to(golden):
            raise
        return {}, {error.path: str(error)}
    return goldens, {
        output_key(row.name): finding.message
        for row in filter(has_failed, rows)
        if (finding := comparison_finding(row))
    }


def _refuse_nan(output: Output, policy: Policy) -> None:
    if output.array.size and not has_finite(output.array):
        raise Refusal(f"the output {output.name} has no finite element")
    if has_nan(output.array) and not policy.replace_outputs:
        raise Refusal.of_outputs(f"the output {output.name} holds NaN")


def _keys(outputs: Outputs, file: str) -> set[Hashable]:
    return {key for key, output in outputs.items() if output.file == file}
