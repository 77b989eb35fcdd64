"""JUnit XML, for Bazel's test.xml and for a whole run."""

from __future__ import annotations

from collections.abc import Iterable
from xml.etree import ElementTree

from benchplan._base.markup import printable
from benchplan._model.report import Report, outcome_of


def junit_xml(reports: Iterable[Report]) -> str:
    """Returns a document with a `testsuite` for each suite and a `testcase` for each report."""
    everything = list(reports)
    suites: dict[str, list[Report]] = {}
    for report in everything:
        suites.setdefault(report.case.suite, []).append(report)
    root = _with_totals("testsuites", "benchplan", everything)
    for name, members in suites.items():
        suite = _with_totals("testsuite", name, members)
        suite.extend(map(_test_case, members))
        root.append(suite)
    ElementTree.indent(root, space=" ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _element(tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
    """ElementTree would write control characters, which no XML may hold."""
    values = {key: printable(str(value)) for key, value in attributes.items()}
    element = ElementTree.Element(tag, values)
    element.text = printable(text)
    return element


def _outcome(report: Report) -> str:
    """Returns the tag of the element that states the outcome; empty for a pass."""
    if report.red:
        return "error" if report.status == "ERROR" else "failure"
    return "" if report.status == "PASS" else "skipped"


def _with_totals(tag: str, name: str, reports: list[Report]) -> ElementTree.Element:
    outcomes = [_outcome(report) for report in reports]
    return _element(
        tag,
        name=name,
        tests=len(reports),
        failures=outcomes.count("failure"),
        errors=outcomes.count("error"),
        skipped=outcomes.count("skipped"),
        time=f"{sum(report.elapsed for report in reports):.3f}",
    )


def _test_case(report: Report) -> ElementTree.Element:
    classname = f"{report.case.suite}.{report.case.workload}"
    time = f"{report.elapsed:.3f}"
    case = _element("testcase", name=report.title, classname=classname, time=time)
    output = report.messages("note")
    if report.flaky:
        output.insert(0, f"Flaky: passed on attempt {report.attempts}.")
    if outcome := _outcome(report):
        case.append(_element(outcome, _details(report), message=_message(report)))
        output.append(report.log_tail)
    if text := "\n".join(filter(None, output)):
        case.append(_element("system-out", text))
    return case


def _message(report: Report) -> str:
    reason = report.reason or report.status
    if report.red or all(finding.kind == "unreachable" for finding in report.findings):
        return reason
    if report.status != "SKIP":
        return f"Soft failure: {reason}"
    return f"{outcome_of(report).word.capitalize()}: {reason}"


def _details(report: Report) -> str:
    lines = []
    for finding in report.findings:
        if finding.severity != "note":
            lines.append(f"{finding.kind}: {finding.message}")
            if finding.expected or finding.got:
                lines += [f"  expected: {finding.expected}", f"  got: {finding.got}"]
    if report.reproduce:
        lines.append(f"Reproduce: {report.reproduce}")
    return "\n".join(lines)
