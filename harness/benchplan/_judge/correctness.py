"""Judges outputs, from the summaries of how each differs from its references."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from benchplan._judge.checks import mends_a_check
from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped, first_few, in_launches
from benchplan._model.obligations import CORRECTNESS, NAMED_OUTPUTS, Obligation
from benchplan._model.outputs import (
    Against,
    Difference,
    OutputComparison,
    OutputResult,
    OutputSummary,
    output_key,
    output_matches,
)
from benchplan._model.report import OUTPUT_FILE
from benchplan._model.verdict import SEVERITIES, Finding

_NOUNS: dict[Against, str] = {
    "computed": "its computed reference",
    "golden": "the golden",
    "control": "the control's",
}


def judge_outputs(record: Record) -> Ruling:
    summaries, criteria = _summaries(record), record.experiment.criteria
    names = {output_key(name): name for item in summaries for name in item.names or ()}
    new = list(dict.fromkeys(name for item in summaries for name in item.new))
    groups, lost, doubts = _sifted(record)
    findings = [_problem(item) for item in summaries if item.problem]
    if not findings:
        findings += _without_reference(record, names, summaries)
        findings += _in_some_launches(names, summaries)
    if summaries and criteria.golden_outputs:
        findings += record.reference_problems("outputs")
    findings += doubts
    for rows in groups:
        findings += _first_of_each_severity(rows, excused=not criteria.correct)
    findings = sorted(dict.fromkeys(findings), key=lambda item: SEVERITIES.index(item.severity))

    is_red = any(item.severity in ("error", "failure") for item in findings)
    # Another commit need not have had these outputs. The plan's own control must have some.
    is_excused = bool(doubts or (new and (lost or record.experiment.against_commit)))
    is_unmatched = bool(names) and (is_excused or _control_gave_nothing(record))
    # An empty array may be a kernel's edge case, but it shows no value to be right.
    compared = [rows[0] for rows in groups if rows[0].got and 0 not in rows[0].wanted.shape]
    met = {
        CORRECTNESS: bool(compared) or is_excused or is_unmatched,
        NAMED_OUTPUTS: is_unmatched or any(row.name != OUTPUT_FILE for row in compared),
        Obligation("outputs", "golden"): any(
            (row.name, row.against) == (OUTPUT_FILE, "golden") for row in compared
        ),
        Obligation("outputs", "control"): (
            is_excused or any(row.against == "control" for row in compared)
        ),
    }
    met = {obligation: is_met or is_red for obligation, is_met in met.items()}
    # What is wrong with result.npy does not explain why there is no other output.
    met[NAMED_OUTPUTS] &= any(item.names or item.problem for item in summaries) or any(
        rows[0].name != OUTPUT_FILE for rows in groups
    )
    discharged = [obligation for obligation, is_met in met.items() if is_met] + [
        pattern
        for pattern in criteria.output_patterns
        if any(output_matches(name, pattern.subject) for name in names.values())
    ]
    unjudged = dict.fromkeys(text for item in record.observations for text in item.unjudged)
    errors = [Finding("error", "setup", text) for text in unjudged]
    findings = capped(findings, "outputs") + capped(errors, "files that are not judged")
    new, lost = ([f"output {name}" for name in own] for own in (new, lost))
    return Ruling(findings, discharged, [], new, lost)


def _discredited(record: Record, name: str) -> Finding | None:
    """Returns why a difference from the control's output says nothing of the change, if so."""

    def among(names: Iterable[str]) -> bool:
        return output_key(name) in map(output_key, names)

    controls, against_commit = record.launches("control"), record.experiment.against_commit
    is_random = any(among(item.unsteady) for item in controls)
    stays_random = any(among(item.unsteady) for item in record.launches("treatment"))
    if is_random and (stays_random or not against_commit):
        message = (
            f"the control's output {name} differs from itself between launches, so it is no "
            "reference; seed the workload's random inputs, or have it compute a reference"
        )
        return Finding("error", "result", message)
    is_broken = is_random or any(among(item.wrong) for item in controls) or mends_a_check(record)
    if against_commit and is_broken:
        message = f"the output {name} is not held against the control's, as that commit is broken"
        return Finding("note", "new", message)
    return None


def _sifted(record: Record) -> tuple[list[list[OutputComparison]], list[str], list[Finding]]:
    """Returns the groups that count, the lost outputs, and why the other groups do not count."""
    summaries = _summaries(record)
    written = {output_key(name) for item in summaries for name in item.names or ()}
    groups = _grouped(summaries)
    theirs = {
        output_key(rows[0].name): rows[0].name
        for rows in groups
        if rows[0].against == "control" and not rows[0].got
    }
    lost = {key: name for key, name in theirs.items() if key not in written}
    kept, doubts = [], []
    for rows in groups:
        first = rows[0]
        if output_key(first.name) in lost:
            continue
        differs = first.against == "control" and any(row.got and has_failed(row) for row in rows)
        if differs and (why := _discredited(record, first.name)):
            doubts.append(why)
        else:
            kept.append(rows)
    return kept, list(lost.values()), doubts


def output_results(record: Record) -> list[OutputResult]:
    """Returns a row for each output and reference: of a launch that failed, if one did."""
    results = []
    for rows in _sifted(record)[0]:
        failed = [row for row in rows if has_failed(row)]
        row = (failed or rows)[0]
        result = OutputResult(row.name, row.against, passed=not failed)
        if row.got:
            differing = row.difference.count if row.difference else None
            result = replace(
                result, dtype=row.got.dtype, shape=list(row.got.shape), differing=differing
            )
        results.append(result)
    return results


def has_failed(row: OutputComparison) -> bool:
    finding = comparison_finding(row)
    return finding is not None and finding.severity != "note"


def comparison_finding(row: OutputComparison) -> Finding | None:
    output, reference = f"the output {row.name}", _NOUNS[row.against]
    if row.got is None:
        message = f"{output} is missing, though {reference} is there"
        return Finding("failure", "correctness", message, str(row.wanted), "nothing")
    found, size = row.difference, math.prod(row.got.shape)
    if found is None:
        message = f"{output} is {row.got}, but {reference} is {row.wanted}"
        return Finding("failure", "correctness", message, str(row.wanted), str(row.got))
    if size and not found.has_numbers:
        kind = "golden" if row.against == "golden" else "result"
        return Finding("error", kind, f"{output} cannot be judged: {reference} is nowhere finite")
    if found.new_nonfinite or found.count / (size or 1) > found.mismatch:
        return _wrong_elements(f"{output} differs from {reference}", found, size)
    if found.largest and not found.has_nonzero:
        message = f"{output} is all zeros, but {reference} reaches {found.largest:.3g}"
        return Finding("failure", "correctness", message, f"up to {found.largest:.3g}", "0")
    if 0 < found.largest <= found.atol:
        message = (
            f"{output} is hardly judged: all of {reference} lies within atol {found.atol:g} of 0; "
            "give it a smaller `atol` in `outputs`"
        )
        return Finding("note", "resolution", message)
    return None


def _wrong_elements(subject: str, found: Difference, size: int) -> Finding:
    worst = found.worst
    assert worst is not None
    share = f"{100 * found.count / size:.3g}%"
    if found.new_nonfinite:
        share += f", {found.new_nonfinite:,} newly NaN or infinite"
    elif found.mismatch:
        share += f", where {100 * found.mismatch:g}% may"
    message = (
        f"{subject} in {found.count:,} of {size:,} elements ({share}); "
        f"the worst, at {worst.index}, is {worst.got} and should be {worst.expected}"
    )
    exact = not (found.rtol or found.atol)
    rule = "exactly" if exact else f"within rtol {found.rtol:g} and atol {found.atol:g}"
    expected = f"{worst.expected} at {worst.index}, {rule}"
    return Finding("failure", "correctness", message, expected, worst.got)


def _summaries(record: Record) -> list[OutputSummary]:
    return [item.outputs for item in record.observations if item.outputs]


def _grouped(summaries: list[OutputSummary]) -> list[list[OutputComparison]]:
    """Returns, for each output and reference, what each launch showed."""
    groups: dict[Hashable, list[OutputComparison]] = {}
    for summary in summaries:
        for row in summary.comparisons:
            groups.setdefault((output_key(row.name), row.against), []).append(row)
    return list(groups.values())


def _first_of_each_severity(rows: list[OutputComparison], excused: bool) -> list[Finding]:
    by_severity: dict[str, list[Finding]] = {}
    for row in rows:
        if finding := comparison_finding(row):
            # No option may take nothing for a wrong answer.
            if excused and finding.severity == "failure" and row.got:
                finding = replace(finding, severity="excused")
            by_severity.setdefault(finding.severity, []).append(finding)
    return [
        replace(alike[0], message=in_launches(len(alike), len(rows)) + alike[0].message)
        for alike in by_severity.values()
    ]


def _problem(summary: OutputSummary) -> Finding:
    return Finding("error", "golden" if summary.problem_is_golden else "result", summary.problem)


def _without_reference(
    record: Record, names: dict[tuple[str, frozenset[str]], str], summaries: list[OutputSummary]
) -> list[Finding]:
    compared = {output_key(row.name) for item in summaries for row in item.comparisons}
    compared |= {output_key(name) for item in summaries for name in item.new}
    lacking = [name for key, name in names.items() if key not in compared]
    if not lacking or _control_gave_nothing(record):
        return []
    listed = first_few(lacking)
    remedy = record.references.problems.get("named_outputs", "Compute one")
    return [Finding("error", "golden", f"there is no reference for the output {listed}. {remedy}")]


def _in_some_launches(
    names: dict[tuple[str, frozenset[str]], str], summaries: list[OutputSummary]
) -> list[Finding]:
    """A computed reference vanishes with its output, so only the other launches can miss it."""
    missed = {output_key(row.name) for item in summaries for row in item.comparisons if not row.got}
    written = [set(map(output_key, item.names)) for item in summaries if item.names is not None]
    findings = []
    for key, name in names.items():
        count = sum(key not in launch for launch in written)
        if count and key not in missed:
            message = f"{in_launches(count, len(written))}the output {name} is missing"
            findings.append(Finding("failure", "correctness", message))
    return findings


def _control_gave_nothing(record: Record) -> bool:
    """Another judge has then blamed it, or excused it."""
    controls = record.launches("control")
    return bool(controls) and not any(item.completed for item in controls)
