"""Judges each launch's result.npy, from the summaries of how it differs."""

from __future__ import annotations

import math

from msgspec.structs import replace

from benchplan._judge.record import Record, Ruling
from benchplan._judge.wording import capped, in_launches
from benchplan._model.obligations import CORRECTNESS, Obligation
from benchplan._model.observation import OutputReference, OutputSummary
from benchplan._model.report import OUTPUT_FILE
from benchplan._model.verdict import Finding


def judge_outputs(record: Record) -> Ruling:
    ruling = Ruling()
    references: tuple[OutputReference, ...] = ("golden", "control")
    for against in references:
        summaries = [
            summary
            for observation in record.observations
            for summary in observation.outputs
            if summary.against == against
        ]
        if not summaries:
            continue
        findings = _first_of_each_kind([output_finding(summary) for summary in summaries])
        if against == "golden":
            findings += record.reference_problems("outputs")
        if findings or all(summary.reference_shape is not None for summary in summaries):
            ruling.discharged += [Obligation("outputs", against), CORRECTNESS]
        ruling.findings += findings
    if not record.case.criteria.correct:
        ruling.findings = [
            replace(finding, severity="excused") if finding.kind == "correctness" else finding
            for finding in ruling.findings
        ]
    unjudged = dict.fromkeys(text for item in record.observations for text in item.unjudged)
    warnings = [Finding("note", "pattern", text) for text in unjudged]
    ruling.findings += capped(warnings, "files that are not judged")
    return ruling


def output_finding(summary: OutputSummary) -> Finding | None:
    shape, wanted, source = summary.shape, summary.reference_shape, summary.against
    if shape is None:
        return Finding("error", "result", summary.problem)
    if wanted is not None and wanted != shape:
        message = f"outputs have shape {shape}, but the {source} has {wanted}"
        if 0 in shape:  # No option may take nothing for a wrong answer.
            return Finding("error", "result", message, str(wanted), str(shape))
        return Finding("failure", "correctness", message, str(wanted), str(shape))
    if 0 in shape:
        return Finding("error", "result", f"{OUTPUT_FILE} has shape {shape}, and so no values")
    if summary.reference_problem:
        kind = "golden" if source == "golden" else "result"
        return Finding("error", kind, summary.reference_problem)
    if mismatch := summary.mismatch:
        total = math.prod(shape)
        share = f"{mismatch.count} of {total} outputs ({mismatch.count / total:.2%})"
        message = f"{share} differ from the {source}"
        return Finding("failure", "correctness", message, mismatch.expected, mismatch.got)
    return None


def _first_of_each_kind(by_launch: list[Finding | None]) -> list[Finding]:
    kinds: dict[str, list[Finding]] = {}
    for finding in filter(None, by_launch):
        kinds.setdefault(finding.kind, []).append(finding)
    findings = []
    for first, *others in kinds.values():
        share = in_launches(1 + len(others), len(by_launch))
        findings.append(replace(first, message=share + first.message))
    return findings
