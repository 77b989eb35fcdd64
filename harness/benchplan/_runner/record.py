"""The parts of a report that do not depend on the verdict, and the lines that end a test's log."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from benchplan._base.markup import printable
from benchplan._model.case import Case
from benchplan._model.invocation import platform_variables
from benchplan._model.junit import title
from benchplan._model.report import Report
from benchplan._sampling.host import describe_host
from benchplan._sampling.log import Redactor

_SHOWN_FINDINGS = 5
_WORST_FIRST = ("error", "failure", "excused", "note")


def new_report(case: Case, shard: int, label: str) -> Report:
    report = Report.for_case(case, label, shard)
    report.run_id = os.urandom(16).hex()
    report.started = time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime())
    report.host = describe_host()
    return report


def shown_variables(
    case: Case, variables: dict[str, str], devices: Iterable[str]
) -> dict[str, str]:
    """Returns those that the plan or the lease set. The host's own never reach a report."""
    names = [*platform_variables(case, os.environ), *devices, *case.treatment.env]
    return {name: variables[name] for name in names}


def redact(report: Report, redactor: Redactor) -> None:
    """Cleans every field that can hold a workload's or a host's text."""
    if not redactor.secrets:
        return
    clean = redactor.text
    report.command = [clean(word) for word in report.command]
    report.reproduce = clean(report.reproduce)
    report.env = {name: clean(value) for name, value in report.env.items()}
    for item in (*report.findings, *report.series, *report.checks, *report.comparisons):
        for name, value in vars(item).items():
            if name == "params":
                setattr(item, name, {clean(key): clean(text) for key, text in value.items()})
            elif isinstance(value, str) and name not in ("severity", "kind", "verdict"):
                setattr(item, name, clean(value))
    for finding in report.findings:
        finding.message = redactor.message(finding.message)


def closing_lines(report: Report) -> str:
    remarks = {
        "flaky: passed only on a retry": report.flaky,
        "soft_fail: this does not fail the build": report.status != "SKIP" and report.soft_fail,
        "excused: this does not fail the build": report.status == "SKIP",
    }
    shown = [text for text, holds in remarks.items() if holds and report.findings]
    if report.status == "PASS":
        shown = shown[: int(report.flaky)]
    lines = [f"{report.status}: {title(report)}" + "".join(f" ({text})" for text in shown)]
    if report.ratio:
        lines.append(f"  time:      {1 / report.ratio:.3g}x the reference")
    findings = sorted(report.findings, key=lambda finding: _WORST_FIRST.index(finding.severity))
    for finding in findings[:_SHOWN_FINDINGS]:
        lines.append(f"  {finding.severity + ':':<10} {finding.message}")
        if finding.expected or finding.got:
            lines += [f"  expected:  {finding.expected}", f"  got:       {finding.got}"]
    if len(report.findings) > _SHOWN_FINDINGS:
        lines.append(f"  and {len(report.findings) - _SHOWN_FINDINGS} more in report.json")
    if report.status != "PASS":
        lines.append(f"  reproduce: {report.reproduce}")
    return printable("\n".join(lines))
