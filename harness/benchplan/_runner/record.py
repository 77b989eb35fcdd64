"""The parts of a report that do not depend on the verdict, and the lines that end a test's log."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from benchplan._base.markup import printable_lines
from benchplan._model.case import Case
from benchplan._model.case_id import shown_path
from benchplan._model.changes import changes_in, headline
from benchplan._model.outcome import outcome_of
from benchplan._model.outputs import OutputResult
from benchplan._model.report import Report
from benchplan._model.series import Check, Series
from benchplan._model.verdict import SEVERITIES, Comparison, Finding, Verdict
from benchplan._sampling import host
from benchplan._sampling.log import Redactor

_Item = TypeVar("_Item", Finding, Series, Check, OutputResult, Comparison)

_SHOWN_FINDINGS = 5
_OUR_WORDS = ("severity", "kind", "verdict", "against")


def new_report(case: Case, shard: int, label: str) -> Report:
    machine = host.describe_host()
    return replace(
        Report.for_case(case, label, shard),
        run_id=os.urandom(16).hex(),
        started=time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        host=machine,
        hardware=host.hardware(machine, {}),
    )


def with_verdict(report: Report, verdict: Verdict) -> Report:
    return replace(report, **{name: getattr(verdict, name) for name in Verdict.__struct_fields__})


def redacted(report: Report, redactor: Redactor) -> Report:
    """Cleans every field that can hold a workload's or a host's text."""
    if not redactor.secrets:
        return report
    clean = redactor.text

    def cleaned(item: _Item) -> _Item:
        changes: dict[str, object] = {}
        for name in item.__struct_fields__:
            value = getattr(item, name)
            if name == "params":
                changes[name] = {clean(key): clean(text) for key, text in value.items()}
            elif isinstance(value, str) and name not in _OUR_WORDS:
                changes[name] = redactor.message(value) if name == "message" else clean(value)
        return replace(item, **changes)

    return replace(
        report,
        command=[clean(word) for word in report.command],
        reproduce=clean(report.reproduce),
        env={name: clean(value) for name, value in report.env.items()},
        findings=[cleaned(item) for item in report.findings],
        series=[cleaned(item) for item in report.series],
        checks=[cleaned(item) for item in report.checks],
        outputs=[cleaned(item) for item in report.outputs],
        comparisons=[cleaned(item) for item in report.comparisons],
    )


def closing_lines(report: Report, results: Path | None) -> str:
    outcome = outcome_of(report).word
    status = outcome.upper() if report.status == "SKIP" else report.status
    lines = [f"{status}: {report.title}{_remark(report)}"]
    changes = changes_in(report)
    if change := headline(changes):
        lines.append(f"  change:    {change}")
    gains = [change for change in changes if change.row.verdict == "faster"]
    if len(changes) > 1:
        lines += [f"  better:    {gain.row.title} {gain.words}" for gain in gains[:_SHOWN_FINDINGS]]
    findings = sorted(
        report.findings, key=lambda f: (SEVERITIES.index(f.severity), not f.is_warning)
    )
    for finding in findings[:_SHOWN_FINDINGS]:
        lines.append(f"  {_label(finding) + ':':<10} {finding.message}")
        if finding.expected or finding.got:
            lines += [f"  expected:  {finding.expected}", f"  got:       {finding.got}"]
    if len(findings) > _SHOWN_FINDINGS:
        lines.append(f"  and {len(findings) - _SHOWN_FINDINGS} more in report.json")
    if report.explanation:
        lines += [f"  profile:   {lead}" for lead in report.explanation.leads]
    if report.status != "PASS" and report.reproduce:
        lines.append(f"  reproduce: {report.reproduce}")
    if results:
        lines.append(f"  results:   {shown_path(str(results))}")
    return printable_lines(lines)


def _label(finding: Finding) -> str:
    if finding.severity == "excused" and finding.kind == "inconclusive":
        return "reason"
    return "warning" if finding.is_warning else finding.severity


def _remark(report: Report) -> str:
    remark = " (flaky: passed only on a retry)" if report.flaky else ""
    if report.status == "SKIP":
        return f"{remark} (this does not fail the build)"
    if report.status != "PASS" and report.soft_fail:
        return " (soft_fail: this does not fail the build)"
    return remark
