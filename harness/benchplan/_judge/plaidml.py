"""PlaidML's verdict rules: one duration against a stored one, and outputs against a golden."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.plaidml import OUTPUT_FILE
from benchplan._model.case import Case, Criteria
from benchplan._model.verdict import Finding


def judge_exception(text: str, criteria: Criteria) -> Finding:
    if criteria.expected and criteria.expected in text:
        return Finding("excused", "exception", f"expected exception: {criteria.expected}")
    lines = text.strip().splitlines() or ["an exception with no message"]
    return Finding("failure", "exception", lines[0][:1000])


def judge_duration(reference: float, current: float, criteria: Criteria) -> list[Finding]:
    if criteria.tolerance is None:
        slow, limit = reference / current < criteria.perf_threshold, "perf_threshold"
        longest = reference / criteria.perf_threshold if slow else 0
    else:
        longest, limit = reference * (1 + criteria.tolerance), "tolerance"
        slow = current > longest
    if not slow:
        return []
    message = f"{current / reference:.2f}x slower than the stored reference"
    expected = f"at most {longest:.4g} s (the reference, {reference:.4g} s, within {limit})"
    return [Finding("failure", "performance", message, expected, f"{current:.4g} s")]


def efficiency(case: Case, baseline: float | None, current: float | None) -> float | None:
    flops, baseline_flops = case.platform.flops, case.criteria.baseline_flops
    if baseline and current and flops and baseline_flops:
        return (baseline * baseline_flops) / (current * flops)
    return None


def judge_outputs(
    wanted: Path | None, results: Path, criteria: Criteria, source: str = "golden"
) -> list[Finding]:
    """Judges the outputs in `results` against those in the folder `wanted`, if there is one."""
    from benchplan._judge.closeness import plainly_close

    if wanted and plainly_close(wanted / OUTPUT_FILE, results / OUTPUT_FILE, criteria.precision):
        return []
    from benchplan._judge.outputs import differences, open_array

    if not (results / OUTPUT_FILE).exists():
        message = f"the workload wrote no {OUTPUT_FILE}; write it, or set `precision: untested`"
        return [Finding("error", "result", message)]
    try:
        current = open_array(results / OUTPUT_FILE)
    except InputError as error:
        return [Finding("error", "result", str(error))]
    if wanted is None:
        return []
    try:
        found = differences(open_array(wanted / OUTPUT_FILE), current, criteria.precision, source)
    except InputError as error:
        return [Finding("error", "golden" if source == "golden" else "result", str(error))]
    return found if criteria.correct else [replace(item, severity="excused") for item in found]
