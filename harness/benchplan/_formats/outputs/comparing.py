"""Holds a launch's outputs against their references.

A named output's is the one that the workload computed, else the golden, else the control's.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._formats.outputs.arrays import (
    ArrayError,
    Output,
    Outputs,
    StoredArray,
    dtype_named,
    read_npy,
    read_outputs,
)
from benchplan._formats.outputs.closeness import (
    difference,
    is_narrowed,
    is_wider,
    plaidml_difference,
)
from benchplan._model.experiment import Experiment
from benchplan._model.outputs import (
    CALLS_FOLDER,
    DTYPES,
    OUTPUTS_FOLDER,
    REFERENCES_FOLDER,
    Against,
    Closeness,
    Layout,
    OutputComparison,
    OutputSummary,
    output_key,
    output_matches,
)
from benchplan._model.references import Role
from benchplan._model.report import OUTPUT_FILE


def summarize_named(
    experiment: Experiment,
    results: Path,
    stored: Mapping[Role, Path],
    control: Path | None,
    own: bool,
    varied: Collection[str] = (),
) -> OutputSummary:
    """Compares the outputs in the treatment's `results`.

    Args:
        stored: The case's goldens.
        control: The control's results, if they are to be compared now.
        own: The launch is the treatment's, so the other references are to be compared now.
        varied: The names of the series whose calls each have other arguments.
    """
    summary, rules = OutputSummary(), experiment.criteria.closeness
    golden, dtypes = stored.get("named_outputs"), stored.get("dtypes")
    # Else only `compare_outputs` asks for them, and there are no goldens either.
    references = results / REFERENCES_FOLDER if experiment.criteria.outputs else None
    with contextlib.ExitStack() as stack:
        try:
            outputs = read_outputs(results / OUTPUTS_FOLDER, stack)
            if output_key(OUTPUT_FILE) in outputs:
                raise ArrayError(results / OUTPUTS_FOLDER, f"rename the output {OUTPUT_FILE}")
            computed = read_outputs(references, stack)
            if own:
                summary.names = [output.name for output in outputs.values()]
                rows = list(compare_all(outputs, computed, "computed", rules, {}))
                summary.comparisons += _worst_calls(rows, results, computed, rules)
            goldens = read_outputs(golden, stack)
            if own:
                summary.comparisons += compare_all(outputs, goldens, "golden", rules, computed)
                summary.comparisons += _narrowed(outputs, computed, read_dtypes(dtypes))
            if control:
                theirs = read_outputs(control / OUTPUTS_FOLDER, stack)
                summary.new = [output.name for key, output in outputs.items() if key not in theirs]
                if experiment.criteria.control_outputs:
                    computed = {}
                else:
                    theirs = {
                        key: theirs[key] for key in theirs.keys() - (goldens.keys() & outputs)
                    }
                summary.comparisons += [
                    row
                    for row in compare_all(outputs, theirs, "control", rules, computed)
                    if not (computed and _may_change_shape(row, varied))
                ]
        except ArrayError as error:
            summary.problem = str(error)
            summary.problem_is_golden = any(map(error.path.is_relative_to, stored.values()))
    summary.has_files = bool(summary.names or summary.problem)
    return summary


def compare_all(
    outputs: Outputs,
    references: Outputs,
    against: Against,
    rules: Mapping[str, Closeness],
    computed: Outputs,
) -> Iterator[OutputComparison]:
    """An output with a `computed` reference need only keep its shape and its precision."""
    for key, reference in sorted(references.items(), key=lambda item: item[1].name):
        output = outputs.get(key)
        if output is None:
            if key not in computed:  # That reference has missed it already.
                yield OutputComparison(reference.name, against, reference.array.layout)
            continue
        got, wanted = output.array.layout, reference.array.layout
        if key not in computed or got.shape != wanted.shape or is_narrowed(wanted.dtype, got.dtype):
            yield _compare(output, reference, against, rules)


def _worst_calls(
    first: list[OutputComparison], results: Path, computed: Outputs, rules: Mapping[str, Closeness]
) -> list[OutputComparison]:
    """Returns, of each output's checked calls, the one that is most wrong."""
    worst = {output_key(row.name): row for row in first}
    for folder in sorted((results / CALLS_FOLDER).glob("*")) if computed else ():
        with contextlib.ExitStack() as stack:
            own = read_outputs(folder / REFERENCES_FOLDER, stack)
            outputs = read_outputs(folder / OUTPUTS_FOLDER, stack)
            references = {key: computed[key] for key in outputs.keys() & computed} | own
            for row in compare_all(outputs, references, "computed", rules, {}):
                key = output_key(row.name)
                worst[key] = max(worst.get(key, row), row, key=_wrongness)
    return list(worst.values())


def _wrongness(row: OutputComparison) -> tuple[float, ...]:
    if not (row.got and (found := row.difference)):
        return (math.inf,)
    is_blank = bool(found.largest) and not found.has_nonzero
    return found.new_nonfinite, is_blank, found.count / (math.prod(row.got.shape) or 1)


def _may_change_shape(row: OutputComparison, varied: Collection[str]) -> bool:
    if row.got is None or is_narrowed(row.wanted.dtype, row.got.dtype):
        return False
    return output_key(row.name)[0] in varied


def read_dtypes(path: Path | None) -> dict[str, str]:
    if path is None:
        return {}
    try:
        dtypes = DTYPES.decode(read_json(path)).dtypes
        return {name: dtype_named(dtype).name for name, dtype in dtypes.items()}
    except (InputError, ValueError, TypeError, AttributeError) as error:
        cause = str(error).removeprefix(f"{path}:").strip()
        raise ArrayError(path, f"{cause}; restore it, or delete it and accept again") from None


def _narrowed(
    outputs: Outputs, computed: Outputs, accepted: dict[str, str]
) -> Iterator[OutputComparison]:
    for name, dtype in accepted.items():
        key = output_key(name)
        if key in computed and (output := outputs.get(key)):
            got = output.array.layout
            if is_narrowed(dtype, got.dtype):
                yield OutputComparison(output.name, "golden", Layout(dtype, got.shape), got)


def _compare(
    output: Output, reference: Output, against: Against, rules: Mapping[str, Closeness]
) -> OutputComparison:
    got, wanted = output.array, reference.array
    may_widen = against == "computed" and is_wider(wanted.dtype, got.dtype)
    if got.shape != wanted.shape or (got.dtype.name != wanted.dtype.name and not may_widen):
        return OutputComparison(output.name, against, wanted.layout, got.layout)
    matching = (rule for pattern, rule in rules.items() if output_matches(output.name, pattern))
    found = difference(wanted, got, next(matching, Closeness()))
    return OutputComparison(output.name, against, wanted.layout, got.layout, found)


def add_result_npy(
    summary: OutputSummary,
    path: Path,
    against: Against,
    reference: Path | None,
    precision: str,
    may_be_new: bool = False,
) -> None:
    """Adds PlaidML's one output, which lies outside `outputs` and has a rule of its own.

    With `may_be_new`, the reference is another commit's, which may lack it or be broken.
    """
    summary.has_files |= path.exists()
    try:
        got = read_result_npy(path)
        if reference:
            wanted = read_npy(reference) if against == "golden" else read_result_npy(reference)
            fits = wanted.shape == got.shape
            found = plaidml_difference(wanted, got, precision) if fits else None
            row = OutputComparison(OUTPUT_FILE, against, wanted.layout, got.layout, found)
            summary.comparisons.append(row)
    except ArrayError as error:
        if may_be_new and error.path != path:
            summary.new.append(OUTPUT_FILE)
        elif not summary.problem:
            writer = "workload" if error.path == path else against
            absent = f"the {writer} wrote no {path.name}; write it, or set `precision: untested`"
            summary.problem = str(error) if error.path.exists() else absent
            summary.problem_is_golden = against == "golden" and error.path != path


def read_result_npy(path: Path) -> StoredArray:
    """Raises ArrayError unless it holds values."""
    if not (array := read_npy(path)).size:
        raise ArrayError(path, f"it has shape {array.shape}, and so no values")
    return array
