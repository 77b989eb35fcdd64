"""What every output says of a run: its verdict, and each result's outcome, worst first."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import geometric_mean
from typing import TYPE_CHECKING

from benchplan._history.store import short
from benchplan._model.case import Case
from benchplan._model.case_id import CaseId
from benchplan._model.changes import SeriesChange, changes_in, headline
from benchplan._model.direction import SPEED, factor
from benchplan._model.experiment import NEW_CASE
from benchplan._model.report import OUTCOMES, Outcome, Report, outcome_of
from benchplan._model.series import EXECUTION
from benchplan._model.units import conversion
from benchplan._report.wording import counted, percent_at_most
from benchplan._results.result import Result

if TYPE_CHECKING:  # Only a run that has a history needs NumPy.
    from benchplan._history.trends import Step, Trend

_UNTIMED = {"identical": "both builds are the same", NEW_CASE: "the base gives no control"}
_RANKS = {key: rank for rank, key in enumerate(OUTCOMES)}
_SUITES_NAMED = 10


@dataclass
class Row:
    """One result. `open_steps` are those of its history, each with a sentence."""

    result: Result
    outcome: Outcome
    title: str
    index: int = 0
    open_steps: list[tuple[str, Step]] = field(default_factory=list)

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
    def news(self) -> list[SeriesChange]:
        """A case that crashed or is wrong earns no praise for its speed."""
        news = [change for change in self.changes if change.is_news]
        return [c for c in news if c.row.verdict != "faster"] if self.is_unsound else news

    @cached_property
    def change(self) -> str:
        is_gain = any(change.is_news for change in self.changes) and not self.news
        return "" if is_gain else headline(self.changes)

    @cached_property
    def times(self) -> tuple[float | None, float | None]:
        """The case's time and its reference's, in seconds, where one figure can stand for it."""
        report, changes = self.report, self.changes
        if report.execution_duration is not None:
            changes = [change for change in changes if change.row.name == EXECUTION]
        if len(changes) == 1:
            now, before = changes[0].row.current, changes[0].before
            with contextlib.suppress(ValueError):
                scale = conversion(changes[0].row.unit, "s")
                return now and now * scale, before and before * scale
        return report.execution_duration, report.reference_duration

    @property
    def is_unsound(self) -> bool:
        return self.report.red and not self.only_slow

    @property
    def only_slow(self) -> bool:
        """Whether its timing is all that is held against it."""
        kinds = {f.kind for f in self.report.findings if f.severity != "note"}
        return kinds <= {"performance", "inconclusive", "waiver", "quarantine", "lost"}

    @property
    def notable(self) -> bool:
        """Whether a reader should hear of it, even though it may leave the run green."""
        return self.outcome.key not in ("pass", "unreachable")

    @property
    def needs_a_look(self) -> bool:
        return self.notable or bool(self.open_steps)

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


class Overview:
    """A run's results.

    Attributes:
        rows: Worst first; a row's `index` is its place here.
        counts: For each outcome that occurs, worst first.
        undecided: How many rows are inconclusive. Even if that is tolerated, it earns no tick.
        false_alarm_bound: Upper bound on the chance that an unchanged build fails any case that
            has a control. The sum of the cases' bounds holds however they depend on each other.
        idle_patterns: A sentence for each pattern of the plan that matched in no case.
        dead_patterns: Those of them that every case of `plan` which has them has tried.
        trends: Those of its cases.
        notices: Sentences on the whole run, such as what it was compared with.
        stamp: Each key's value, where the results agree on it.
        news: Each series that changed or is inconclusive, with its case; the worst first.
    """

    def __init__(
        self,
        results: list[Result],
        plan: Sequence[Case] = (),
        trends: Sequence[Trend] = (),
        notices: Sequence[str] = (),
    ) -> None:
        self.notices = notices
        rows = [Row(result, _outcome(result), result.report.title) for result in results]
        self.rows = sorted(rows, key=_severity)
        for index, row in enumerate(self.rows):
            row.index = index
        by_folder = {row.report.folder: row for row in rows}
        self.trends = [trend for trend in trends if trend.folder in by_folder and trend.points]
        for trend in self.trends:
            by_folder[trend.folder].open_steps += _open_steps(trend)
        reports = [row.report for row in self.rows]
        self.counts = Counter(row.outcome for row in self.rows)
        self.failures = [row for row in self.rows if row.report.red]
        self.undecided = self.counts[OUTCOMES["inconclusive"]]
        self.cached = sum(result.cached for result in results)
        self.ran = sum(not result.unreachable for result in results)
        idle = _idle_patterns(reports, plan)
        self.dead_patterns = [pattern for pattern, is_dead in idle.items() if is_dead]
        self.idle_patterns = [_idle_sentence(*item) for item in idle.items()]
        self.red = bool(self.failures or self.dead_patterns) or not self.ran
        rates = [r.false_alarm_rate for r in reports if r.false_alarm_rate is not None]
        self.gated = len(rates)
        self.ungated = sum(r.ratio is not None and r.false_alarm_rate is None for r in reports)
        self.false_alarm_bound = min(1.0, max(0.0, sum(rates))) if rates else None
        self.measured = sum(map(_has_measurements, reports))
        self.stamp = _common_stamp(reports)
        news = [(row, change) for row in self.rows for change in row.news]
        self.news = sorted(news, key=lambda item: item[1].rank)

    @property
    def status(self) -> str:
        return "error" if self.red else "success"

    @property
    def headline(self) -> str:
        if not self.ran:
            return "Nothing was measured"
        if self.dead_patterns and not self.failures:
            return f"{counted(len(self.dead_patterns), 'pattern')} of the plan matched nothing"
        # The same counts as in the tally, under the same words.
        doubts = [row for row in self.rows if row.report.red or row.outcome.key == "inconclusive"]
        if counts := Counter(row.outcome.word for row in doubts):
            (word, count), *others = counts.items()
            rest = "".join(f", {count:,} {word}" for word, count in others)
            return f"{count:,} of {counted(self.ran, 'case')} {word}{rest}"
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

    @cached_property
    def suite_slowdowns(self) -> dict[str, list[float]]:
        """Those of all series of speed, proved or not, since small ones add up."""
        suites: dict[str, list[float]] = {}
        for row in self.rows:
            for change in () if row.is_unsound else row.changes:
                if change.is_compared and change.scale == SPEED and (change.row.slowdown or 0) > 0:
                    suites.setdefault(row.report.case.suite, []).append(change.row.slowdown or 1)
        return suites

    @property
    def overall(self) -> list[str]:
        """Returns a sentence for each suite that timed several series, the slowest first."""
        suites = [(geometric_mean(own), name, own) for name, own in self.suite_slowdowns.items()]
        sentences = []
        for mean, name, own in sorted(suites, reverse=True):
            if len(own) > 1:
                said = "unchanged" if factor(mean) == factor(1) else SPEED.say(mean)
                slower = sum(slowdown > 1 for slowdown in own)
                sentences.append(
                    f"Estimate for {name} as a whole: {said} (the geometric mean of {len(own):,} "
                    f"series, of which {slower:,} lean slower)."
                )
        return sentences[:_SUITES_NAMED]

    def _not_timed(self) -> str:
        kinds = Counter(finding.kind for row in self.rows for finding in row.report.findings)
        return " ".join(
            f"Not timed, as {why}: {counted(kinds[kind], 'case')}."
            for kind, why in _UNTIMED.items()
            if kinds[kind]
        )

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


def _open_steps(trend: Trend) -> list[tuple[str, Step]]:
    start = f"Open step in its history: {trend.metric} is"
    return [
        (f"{start} {trend.say(step)} since {short(step.commit)}", step)
        for step in trend.steps
        if step.state == "open"
    ]


def _has_measurements(report: Report) -> bool:
    """Whether anything was measured, though it may then have been excused."""
    compared_outputs = any(finding.kind == "correctness" for finding in report.findings)
    figures = report.series or report.checks or report.outputs or report.execution_duration
    return report.status == "PASS" or compared_outputs or bool(figures)


def _idle_patterns(reports: list[Report], plan: Sequence[Case]) -> dict[tuple[str, str], bool]:
    """For each option and pattern that matched nowhere, whether every case has tried it."""
    tried: dict[tuple[str, str], set[CaseId]] = {}
    matched = set()
    for report in reports:
        for option, patterns in report.patterns.items():
            for pattern, found in patterns.items():
                tried.setdefault((option, pattern), set()).add(report.case)
                if found:
                    matched.add((option, pattern))
    owners: dict[tuple[str, str], set[CaseId]] = {}
    for case in plan:
        of_outputs = case.criteria.output_patterns if case.judges_named_outputs else []
        for item in (*case.criteria.patterns, *of_outputs) if case.platform.is_linux else ():
            owners.setdefault((item.option, item.subject), set()).add(case.id)
    return {
        key: key in owners and owners[key] <= cases
        for key, cases in tried.items()
        if key not in matched
    }


def _idle_sentence(key: tuple[str, str], is_dead: bool) -> str:
    option, pattern = key
    noun = "output" if option == "outputs" else "series"
    fact = f"the pattern {pattern!r} in `{option}` matched no {noun} in any case"
    return f"Error: {fact}; correct it, or remove it." if is_dead else f"Warning: {fact} that ran."


def _severity(row: Row) -> tuple[bool, int, bool, float]:
    """Within an outcome: wrong answers and crashes, then the slowest, then absent results."""
    ratio = (row.report.ratio or 1.0) if row.only_slow else 0.0
    return not row.report.red, _RANKS[row.outcome.key], row.result.outputs is None, ratio


def _common_stamp(reports: list[Report]) -> dict[str, str]:
    pairs = {pair for report in reports for pair in report.stamp.items()}
    # Each Buildkite job has its own fragment on the build's URL.
    pairs = {(k, v.partition("#")[0] if k == "build_url" else v) for k, v in pairs}
    keys = Counter(key for key, _ in pairs)
    return {key: value for key, value in sorted(pairs) if keys[key] == 1}
