"""What people are told that a result came to. Everything that we write uses these names."""

from __future__ import annotations

from typing import NamedTuple

from benchplan._model.report import Report


class Outcome(NamedTuple):
    """A status, refined. The symbol lets a reader tell outcomes apart without colour."""

    key: str
    word: str
    symbol: str


# Worst first.
OUTCOMES = {
    outcome.key: outcome
    for outcome in (
        Outcome("fail", "failed", "\N{MULTIPLICATION X}"),
        Outcome("error", "errored", "!"),
        Outcome("soft_fail", "soft-failed", "\N{WHITE UP-POINTING TRIANGLE}"),
        Outcome("inconclusive", "inconclusive", "?"),
        Outcome("flaky", "flaky", "~"),
        Outcome("excused", "excused", "\N{EN DASH}"),
        Outcome("pass", "passed", "\N{CHECK MARK}"),
        Outcome("unreachable", "not run", "\N{WHITE CIRCLE}"),
    )
}


def outcome_of(report: Report) -> Outcome:
    if report.status in ("FAIL", "ERROR"):
        return OUTCOMES[report.status.lower() if report.red else "soft_fail"]
    if report.status == "PASS":
        return OUTCOMES["flaky" if report.flaky else "pass"]
    kinds = {finding.kind for finding in report.findings if finding.severity == "excused"}
    return OUTCOMES["inconclusive" if kinds == {"inconclusive"} else "excused"]
