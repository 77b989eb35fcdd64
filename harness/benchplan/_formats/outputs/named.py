"""Holds a launch's named outputs against their references.

An output's reference is the one that the workload computed, else the golden, else the control's.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from benchplan._formats.outputs.closeness import difference, is_wider
from benchplan._formats.outputs.folder import Output, Outputs, read_outputs
from benchplan._formats.outputs.stored import ArrayError
from benchplan._model.case import Case
from benchplan._model.outputs import (
    OUTPUTS_FOLDER,
    REFERENCES_FOLDER,
    Against,
    Closeness,
    NamedOutputs,
    OutputComparison,
    output_matches,
)


def summarize_named(
    case: Case, results: Path, golden: Path | None, control: Path | None, own: bool
) -> NamedOutputs:
    """Compares the outputs in the treatment's `results`.

    Args:
        golden: The folder of golden outputs, if there is one.
        control: The control's results, if they are to be compared now.
        own: The launch is the treatment's, so the other references are to be compared now.
    """
    summary, rules = NamedOutputs(), case.criteria.closeness
    if not case.criteria.outputs:  # Only `compare_outputs` asks for them.
        golden, references = None, None
    else:
        references = results / REFERENCES_FOLDER
    with contextlib.ExitStack() as stack:
        try:
            outputs = read_outputs(results / OUTPUTS_FOLDER, stack)
            computed = read_outputs(references, stack)
            if own:
                summary.names = [output.name for output in outputs.values()]
                summary.comparisons += compare_all(outputs, computed, "computed", rules, {})
            goldens = read_outputs(golden, stack)
            if own:
                summary.comparisons += compare_all(outputs, goldens, "golden", rules, computed)
            if control:
                theirs = read_outputs(control / OUTPUTS_FOLDER, stack)
                if case.criteria.control_outputs:
                    computed = {}
                elif goldens:  # They say which outputs there must be.
                    theirs = {key: theirs[key] for key in outputs.keys() - goldens if key in theirs}
                summary.comparisons += compare_all(outputs, theirs, "control", rules, computed)
        except ArrayError as error:
            summary.problem = str(error)
            summary.problem_is_golden = golden is not None and error.path.is_relative_to(golden)
    return summary


def compare_all(
    outputs: Outputs,
    references: Outputs,
    against: Against,
    rules: Mapping[str, Closeness],
    computed: Outputs,
) -> Iterator[OutputComparison]:
    """An output with a `computed` reference need only keep its dtype, which sets its tolerance."""
    for key, reference in sorted(references.items(), key=lambda item: item[1].name):
        output = outputs.get(key)
        if output is None:
            if key not in computed:  # That reference has missed it already.
                yield OutputComparison(reference.name, against, reference.array.layout)
        elif key not in computed or output.array.layout != reference.array.layout:
            yield _compare(output, reference, against, rules)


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
