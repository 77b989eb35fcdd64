"""JUnit XML, for Bazel's test.xml and for a whole run.

It is written as text, since every test writes it, and an XML library takes longer to load.
"""

from __future__ import annotations

from collections.abc import Iterable

from benchplan._base.markup import printable
from benchplan._model.report import Report, outcome_of

_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"})
# A parser turns these into spaces in an attribute.
_BLANKS = str.maketrans({blank: f"&#{ord(blank)};" for blank in "\t\n\r"})


def junit_xml(reports: Iterable[Report]) -> str:
    """Returns a document with a `testsuite` for each suite and a `testcase` for each report."""
    everything = list(reports)
    suites: dict[str, list[Report]] = {}
    for report in everything:
        suites.setdefault(report.case.suite, []).append(report)
    members = [
        _with_totals("testsuite", name, own, map(_test_case, own)) for name, own in suites.items()
    ]
    root = _with_totals("testsuites", "benchplan", everything, members)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{root}\n'


def _element(tag: str, content: str, **attributes: object) -> str:
    """`content` is markup already."""
    values = (f' {key}="{_text(value).translate(_BLANKS)}"' for key, value in attributes.items())
    return f"<{tag}{''.join(values)}>{content}</{tag}>"


def _text(value: object) -> str:
    return printable(str(value)).translate(_MARKUP)


def _outcome(report: Report) -> str:
    """Returns the tag of the element that states the outcome; empty for a pass."""
    if report.red:
        return "error" if report.status == "ERROR" else "failure"
    return "" if report.status == "PASS" else "skipped"


def _with_totals(tag: str, name: str, reports: list[Report], children: Iterable[str]) -> str:
    outcomes = [_outcome(report) for report in reports]
    return _element(
        tag,
        "\n".join(["", *children, ""]),
        name=name,
        tests=len(reports),
        failures=outcomes.count("failure"),
        errors=outcomes.count("error"),
        skipped=outcomes.count("skipped"),
        time=f"{sum(report.elapsed for report in reports):.3f}",
    )


def _test_case(report: Report) -> str:
    content, output = "", report.messages("note")
    if report.flaky:
        output.insert(0, f"Flaky: passed on attempt {report.attempts}.")
    if outcome := _outcome(report):
        content += _element(outcome, _text(_details(report)), message=_message(report))
        output.append(report.log_tail)
    if text := "\n".join(filter(None, output)):
        content += _element("system-out", _text(text))
    classname, time = f"{report.case.suite}.{report.case.workload}", f"{report.elapsed:.3f}"
    return _element("testcase", content, name=report.title, classname=classname, time=time)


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
