"""What every output says of a run: its verdict, and each result's outcome, worst first."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from benchplan._model.changes import SeriesChange, changes_in, headline
from benchplan._model.outcome import OUTCOMES, Outcome, outcome_of
from benchplan._model.report import Report
from benchplan._model.units import conversion
from benchplan._report.wording import counted, percent_at_most
from benchplan._results.result import Result

_RANKS = {key: rank for rank, key in enumerate(OUTCOMES)}


@dataclass
class Row:
    result: Result
    outcome: Outcome
    title: str
    index: int = 0

    @property
    def report(self) -> Report:
        return self.result.report

    @property
    def axes(self) -> dict[str, str]:
        return self.report.case.given_params

    @cached_property
    def changes(self) -> list[SeriesChange]:
        return changes_in(self.report)

    @cached_property
    def change(self) -> str:
        """A case that crashed or is wrong earns no praise for its speed."""
        verdicts = {change.row.verdict for change in self.changes}
        only_gains = "faster" in verdicts and "slower" not in verdicts
        if only_gains and self.report.red and not self.only_slow:
            return ""
        return headline(self.changes)

    @cached_property
    def times(self) -> tuple[float | None, float | None]:
        """The case's time and its reference's, in seconds, where one figure can stand for it."""
        report = self.report
        if report.execution_duration is None and len(self.changes) == 1:
            only = self.changes[0].row
            with contextlib.suppress(ValueError):
                scale = conversion(only.unit, "s")
                return (
                    only.current and only.current * scale,
                    only.reference and only.reference * scale,
                )
        return report.execution_duration, report.reference_duration

    @property
    def only_slow(self) -> bool:
        """Whether its timing is all that is held against it."""
        kinds = {f.kind for f in self.report.findings if f.severity != "note"}
        return kinds <= {"performance", "inconclusive", "waiver", "quarantine"}

    @property
    def notable(self) -> bool:
        """Whether a reader should hear of it, even though it may leave the run green."""
        return self.outcome.key not in ("pass", "unreachable")

    @property
    def reason(self) -> str:
        return "; ".join(self.reasons)

    @cached_property
    def reasons(self) -> list[str]:
        report = self.report
        flaky = [f.message for f in report.findings if f.kind == "flaky" and not report.red]
        if report.reasons:
            return [*report.reasons, *flaky]
        if report.flaky and report.attempts > 1:
            return [f"Passed on attempt {report.attempts}"]
        # A pattern that matched nothing here is news only if it matched nowhere.
        warnings = [f.message for f in report.findings if f.is_warning and f.kind != "pattern"]
        return [*warnings, *flaky]


class Run:
    """A run's results.

    Attributes:
        rows: Worst first; a row's `index` is its place here.
        counts: For each outcome that occurs, worst first.
        false_alarm_bound: Upper bound on the chance that an unchanged build fails any case that
            has a control. The sum of the cases' bounds holds however they depend on each other.
        idle_patterns: A sentence for each pattern of the plan that matched in no case.
        stamp: Each key's value, where the results agree on it.
        news: Each series that changed or is inconclusive, with its case; the worst first.
    """

    def __init__(self, results: list[Result]) -> None:
        rows = [Row(result, _outcome(result), result.report.title) for result in results]
        self.rows = sorted(rows, key=_severity)
        for index, row in enumerate(self.rows):
            row.index = index
        reports = [row.report for row in self.rows]
        self.counts = Counter(row.outcome for row in self.rows)
        self.failures = [row for row in self.rows if row.report.red]
        self.cached = sum(result.cached for result in results)
        self.ran = sum(not result.unreachable for result in results)
        self.red = bool(self.failures) or not self.ran
        rates = [r.false_alarm_rate for r in reports if r.false_alarm_rate is not None]
        self.gated = len(rates)
        self.ungated = sum(r.ratio is not None and r.false_alarm_rate is None for r in reports)
        self.false_alarm_bound = min(1.0, max(0.0, sum(rates))) if rates else None
        self.measured = sum(map(_has_measurements, reports))
        self.idle_patterns = _idle_patterns(reports)
        self.stamp = _common_stamp(reports)
        news = [(row, change) for row in self.rows for change in row.changes if change.is_news]
        self.news = sorted(news, key=lambda item: item[1].rank)

    @property
    def status(self) -> str:
        return "error" if self.red else "success"

    @property
    def headline(self) -> str:
        if not self.ran:
            return "Nothing was measured"
        if self.failures:
            return f"{len(self.failures):,} of {counted(self.ran, 'case')} failed"
        if not self.measured:
            return f"Nothing was measured, and no failure counts in {counted(self.ran, 'case')}"
        if self.counts[OUTCOMES["pass"]] < self.ran:
            return f"No failures in {counted(self.ran, 'case')}"
        subject = f"All {self.ran:,} cases" if self.ran > 1 else "The one case"
        return f"{subject} that ran passed" if self.ran < len(self.rows) else f"{subject} passed"

    @property
    def tally(self) -> str:
        text = ", ".join(f"{count:,} {outcome.word}" for outcome, count in self.counts.items())
        return f"{text} ({self.cached:,} cached)" if self.cached else text

    @property
    def changed(self) -> str:
        """Returns such as `36 series compared: 2 slower, 1 faster.`, or nothing."""
        return " ".join(filter(None, [self._compared(), self._not_timed()]))

    def _not_timed(self) -> str:
        count = sum(any(f.kind == "identical" for f in row.report.findings) for row in self.rows)
        return f"Not timed, as both builds are the same: {counted(count, 'case')}." if count else ""

    def _compared(self) -> str:
        compared = sum(change.is_compared for row in self.rows for change in row.changes)
        if not compared:
            return ""
        counts = Counter(change.verdict for _, change in self.news)
        said = ", ".join(f"{count:,} {word}" for word, count in counts.items())
        return f"{compared:,} series compared: {said or 'none changed beyond its tolerance'}."

    @property
    def false_alarms(self) -> str:
        """Returns what can be promised about a false red, in a sentence or two."""
        sentences = []
        if self.false_alarm_bound is not None:
            sentences.append(
                f"Chance of a false alarm among the {counted(self.gated, 'case')} timed against "
                f"a control: at most {percent_at_most(self.false_alarm_bound)}."
            )
        if self.ungated:
            sentences.append(
                f"No false-alarm bound holds for the {counted(self.ungated, 'case')} timed "
                "against a stored result."
            )
        return " ".join(sentences)


def _outcome(result: Result) -> Outcome:
    return OUTCOMES["unreachable"] if result.unreachable else outcome_of(result.report)


def _has_measurements(report: Report) -> bool:
    """Whether anything was measured, though it may then have been excused."""
    compared_outputs = any(finding.kind == "correctness" for finding in report.findings)
    figures = report.series or report.checks or report.outputs or report.execution_duration
    return report.status == "PASS" or compared_outputs or bool(figures)


def _idle_patterns(reports: list[Report]) -> list[str]:
    matched: dict[tuple[str, str], bool] = {}
    for report in reports:
        for option, patterns in report.patterns.items():
            for pattern, found in patterns.items():
                matched[option, pattern] = found or matched.get((option, pattern), False)
    return [
        f"Warning: the pattern {pattern!r} in `{option}` matched no series in any case."
        for (option, pattern), found in matched.items()
        if not found
    ]


def _severity(row: Row) -> tuple[int, bool, float]:
    """Within an outcome: wrong answers and crashes, then the slowest, then absent results."""
    ratio = (row.report.ratio or 1.0) if row.only_slow else 0.0
    return _RANKS[row.outcome.key], row.result.outputs is None, ratio


def _common_stamp(reports: list[Report]) -> dict[str, str]:
    pairs = {pair for report in reports for pair in report.stamp.items()}
    # Each Buildkite job has its own fragment on the build's URL.
    pairs = {(k, v.partition("#")[0] if k == "build_url" else v) for k, v in pairs}
    keys = Counter(key for key, _ in pairs)
    return {key: value for key, value in sorted(pairs) if keys[key] == 1}
