"""Judges named outputs, from the summaries of how each differs from its references."""

from __future__ import annotations

import math
from collections.abc import Hashable

from msgspec.structs import replace

from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped, in_launches
from benchplan._model.obligations import CORRECTNESS, NAMED_OUTPUTS, Obligation
from benchplan._model.outputs import (
    Against,
    Difference,
    NamedOutputs,
    OutputComparison,
    OutputResult,
    output_key,
    output_matches,
)
from benchplan._model.verdict import SEVERITIES, Finding

_NOUNS: dict[Against, str] = {
    "computed": "its computed reference",
    "golden": "the golden",
    "control": "the control's",
}
_LISTED_NAMES = 5


def judge_named_outputs(record: Record) -> Ruling:
    summaries, criteria = _summaries(record), record.case.criteria
    names = {output_key(name): name for item in summaries for name in item.names or ()}
    groups = _grouped(summaries)
    findings = [_problem(item) for item in summaries if item.problem]
    if not findings:
        findings = _without_reference(record, names, summaries) + _in_some_launches(
            names, summaries
        )
    for rows in groups:
        findings += _first_of_each_severity(rows, excused=not criteria.correct)
    findings = sorted(dict.fromkeys(findings), key=lambda item: SEVERITIES.index(item.severity))

    discharged = [
        pattern
        for pattern in criteria.output_patterns
        if any(output_matches(name, pattern.subject) for name in names.values())
    ]
    explained = any(item.severity != "note" for item in findings)
    # An empty array may be a kernel's edge case, but it shows no value to be right.
    compared = [rows[0] for rows in groups if rows[0].difference and 0 not in rows[0].wanted.shape]
    if compared or explained or (names and _control_gave_nothing(record)):
        discharged += [NAMED_OUTPUTS, CORRECTNESS]
    if explained or any(row.against == "control" for row in compared):
        discharged.append(Obligation("outputs", "control"))
    return Ruling(capped(findings, "outputs"), discharged)


def output_results(record: Record) -> list[OutputResult]:
    """Returns a row for each output and reference: of a launch that failed, if one did."""
    results = []
    for rows in _grouped(_summaries(record)):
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
        return Finding("error", kind, f"{output} cannot be judged: {reference} is all NaN")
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


def _summaries(record: Record) -> list[NamedOutputs]:
    return [item.named for item in record.observations if item.named]


def _grouped(summaries: list[NamedOutputs]) -> list[list[OutputComparison]]:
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


def _problem(summary: NamedOutputs) -> Finding:
    return Finding("error", "golden" if summary.problem_is_golden else "result", summary.problem)


def _without_reference(
    record: Record, names: dict[tuple[str, frozenset[str]], str], summaries: list[NamedOutputs]
) -> list[Finding]:
    compared = {output_key(row.name) for item in summaries for row in item.comparisons}
    lacking = [name for key, name in names.items() if key not in compared]
    if not lacking or _control_gave_nothing(record):
        return []
    listed = ", ".join(lacking[:_LISTED_NAMES])
    if len(lacking) > _LISTED_NAMES:
        listed += f" and {len(lacking) - _LISTED_NAMES} more"
    if not record.case.criteria.outputs:
        return [Finding("note", "pattern", f"the control has no output {listed}")]
    remedy = record.references.problems.get("named_outputs", "Compute one")
    return [Finding("error", "golden", f"there is no reference for the output {listed}. {remedy}")]


def _in_some_launches(
    names: dict[tuple[str, frozenset[str]], str], summaries: list[NamedOutputs]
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
