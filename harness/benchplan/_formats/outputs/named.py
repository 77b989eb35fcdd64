"""Holds a launch's named outputs against their references.

An output's reference is the one that the workload computed, else the golden, else the control's.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._formats.outputs.arrays import (
    Array,
    ArrayError,
    Output,
    Outputs,
    StoredArray,
    dtype_named,
    is_whole,
    read_npy,
    read_outputs,
)
from benchplan._formats.outputs.closeness import (
    difference,
    has_finite,
    is_narrowed,
    is_wider,
    paired_blocks,
)
from benchplan._model.experiment import Experiment
from benchplan._model.observation import Mismatch, OutputReference, OutputSummary
from benchplan._model.outputs import (
    CALLS_FOLDER,
    DTYPES,
    OUTPUTS_FOLDER,
    REFERENCES_FOLDER,
    Against,
    Closeness,
    Layout,
    NamedOutputs,
    OutputComparison,
    output_key,
    output_matches,
)
from benchplan._model.references import Role

_ABSOLUTE_TOLERANCE = 2e-5
_HIGH_PRECISION, _LOW_PRECISION = 1e-4, 0.2


def summarize_named(
    experiment: Experiment,
    results: Path,
    stored: Mapping[Role, Path],
    control: Path | None,
    own: bool,
    varied: Collection[str] = (),
) -> NamedOutputs:
    """Compares the outputs in the treatment's `results`.

    Args:
        stored: The case's goldens.
        control: The control's results, if they are to be compared now.
        own: The launch is the treatment's, so the other references are to be compared now.
        varied: The names of the series whose calls each have other arguments.
    """
    summary, rules = NamedOutputs(), experiment.criteria.closeness
    golden, dtypes = stored.get("named_outputs"), stored.get("dtypes")
    # Else only `compare_outputs` asks for them, and there are no goldens either.
    references = results / REFERENCES_FOLDER if experiment.criteria.outputs else None
    with contextlib.ExitStack() as stack:
        try:
            outputs = read_outputs(results / OUTPUTS_FOLDER, stack)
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


def summarize_output(
    path: Path, reference: Path | None, against: OutputReference, precision: str
) -> OutputSummary:
    if not path.exists():
        message = f"the workload wrote no {path.name}; write it, or set `precision: untested`"
        return OutputSummary(against, problem=message)
    try:
        current = read_npy(path)
    except ArrayError as error:
        return OutputSummary(against, problem=str(error))
    if reference is None:
        return OutputSummary(against, current.shape)
    try:
        wanted = read_npy(reference)
    except ArrayError as error:
        return OutputSummary(against, current.shape, reference_problem=str(error))
    found = _mismatch(wanted, current, precision) if wanted.shape == current.shape else None
    if wanted.size and not found and not has_finite(wanted):
        problem = f"{path.name} cannot be judged: the {against} has no finite element"
        return OutputSummary(against, current.shape, reference_problem=problem)
    return OutputSummary(against, current.shape, reference_shape=wanted.shape, mismatch=found)


def _mismatch(wanted: StoredArray, current: StoredArray, precision: str) -> Mismatch | None:
    """Holds `current` to |wanted - current| <= atol + rtol * |current|. NaN never passes.

    Integers and booleans must be equal, unless `precision` is low.
    """
    exact = precision != "low" and (is_whole(wanted.dtype) or is_whole(current.dtype))
    relative = _LOW_PRECISION if precision == "low" else _HIGH_PRECISION
    rule = "exactly" if exact else f"at {'low' if precision == 'low' else 'high'} precision"
    wrong, first = 0, None
    for block in paired_blocks(wanted, current):
        left, right = block.wanted, block.got
        bad = left != right if exact else _far_apart(left, right, relative)
        if first is None and bad.any():
            position = int(bad.argmax())
            expected = f"{left[position]!s} at {block.index_of(position)}, {rule}"
            first = expected, str(right[position])
        wrong += int(bad.sum())
    return Mismatch(wrong, *first) if first else None


def _far_apart(wanted: Array, current: Array, relative: float) -> Array:
    wide = np.result_type(np.float64, wanted.dtype, current.dtype)
    with np.errstate(all="ignore"):
        close = np.isclose(wanted.astype(wide), current.astype(wide), relative, _ABSOLUTE_TOLERANCE)
    return np.asarray(~close)
