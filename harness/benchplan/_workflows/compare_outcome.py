"""compare.json: what a comparison came to, in one word for a script. The exit code says less."""

from __future__ import annotations

from collections.abc import Container
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._model.codec import VERSION_KEY
from benchplan._model.report import outcome_of
from benchplan._model.verdict import WRONG_KINDS
from benchplan._results.result import Result

FILE = "compare.json"
# Of several, the first counts.
_ORDER = ("not_built", "error", "wrong", "slower", "lost", "inconclusive", "excused", "passed")
_SLOW_KINDS = ("performance", "direction", "waiver", "limit")
_BY_KIND = dict.fromkeys(_SLOW_KINDS, "slower") | dict.fromkeys(WRONG_KINDS, "wrong")


def write_outcomes(
    folder: Path,
    commit: str,
    results: list[Result],
    not_built: Container[str],
    bad_plan: bool = False,
) -> None:
    """`not_built` holds the labels of the tests that Bazel could not build.

    With `bad_plan`, the run has shown a mistake of the plan, which is no one case's.
    """
    words: dict[str, set[str]] = {}
    for result in results:
        if not result.unreachable:
            label = result.report.label or result.report.title
            words.setdefault(label, set()).update(
                {"not_built"} if label in not_built else _words(result)
            )
    cases = {label: min(found, key=_ORDER.index) for label, found in words.items()}
    outcomes = [*cases.values(), *(["error"] if bad_plan else [])]
    write_outcome(folder, commit, min(outcomes, key=_ORDER.index, default="error"), cases)


def write_outcome(folder: Path, commit: str, outcome: str, cases: dict[str, str]) -> None:
    content = {VERSION_KEY: 1, "outcome": outcome, "control_commit": commit, "cases": cases}
    write_json(folder / FILE, content)


def _words(result: Result) -> set[str]:
    report = result.report
    if not report.red:
        key = outcome_of(report).key
        return {"passed" if report.status == "PASS" else key if key in _ORDER else "excused"}
    words = set()
    for finding in report.findings:
        if finding.kind == "inconclusive" or (finding.kind, finding.severity) == (
            "lost",
            "failure",
        ):
            words.add(finding.kind)
        elif finding.severity == "failure":
            words.add(_BY_KIND.get(finding.kind, "error"))
        elif finding.severity == "error":
            words.add("error")
    return words or {"error"}
