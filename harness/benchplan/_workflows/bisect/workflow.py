"""One search, from its two commits to its conclusion, with real builds and launches."""

from __future__ import annotations

import contextlib
from collections import defaultdict, deque
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from msgspec.structs import replace

from benchplan import __version__
from benchplan._base.atomic import write_json
from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._base.markup import say
from benchplan._base.text import read_json
from benchplan._gate.budget import DEFAULT_TOLERANCE
from benchplan._model.case import Case
from benchplan._model.changes import changes_in
from benchplan._model.codec import decode, encode
from benchplan._model.experiment import Experiment
from benchplan._model.obligations import CORRECTNESS
from benchplan._model.report import Report
from benchplan._model.side import Side
from benchplan._model.verdict import WRONG_KINDS, Finding
from benchplan._plan.plan import Plan
from benchplan._workflows.bisect.conclusion import Conclusion, Ends, Named, Range
from benchplan._workflows.bisect.search import (
    Answer,
    Built,
    Culprit,
    Measurer,
    Question,
    Search,
    Slowed,
    UntimedError,
)
from benchplan._workflows.commits import git
from benchplan._workflows.commits.builders import BazelBuilder
from benchplan._workflows.commits.git import short
from benchplan._workflows.commits.sides import Commits, Sourcing
from benchplan._workflows.commits.store import CommitStore, NotBuiltError
from benchplan._workflows.in_place import Executor

_VERDICTS = {
    ("timing", "same"): "no slower",
    ("timing", "inconclusive"): "cannot tell yet",
    ("outputs", "same"): "runs, and no output is wrong",
}


class Backend(NamedTuple):
    """How commits are built and run. An earlier search is resumed only under the same `flags`."""

    store: CommitStore
    executor: Executor
    bazel: Callable[[IO[str]], BazelBuilder] | None = None
    flags: tuple[str, ...] = ()


def bisect(
    case: Case,
    plan: Plan,
    ends: tuple[str, str],
    sourcing: Sourcing,
    backend: Backend,
    max_launches: int,
) -> Conclusion:
    """The current folder is the workspace. `ends` are whole hashes. Progress goes to stderr."""
    commits = git.first_parents(*ends)
    if commits[0] != ends[0]:
        say(f"--good is no ancestor of --bad; starting where they part, {git.short(commits[0])}")
    # An answer is recalled only for sides of the same digests.
    key = value_digest([__version__, encode([case, ends, sourcing]), backend.flags])
    log_file = backend.store.folder / "searches" / f"{key[:12]}.log"
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with exclusive(log_file, wait=False) as alone:
        if not alone:
            raise InputError(f"this search is running already; its log is {log_file}")
        journal = Journal(log_file.with_suffix(".json"))
        say(f"commits to search: {len(commits) - 1}; builds and workloads print to {log_file}")
        if journal.resumed:
            say(f"resuming; comparisons made earlier: {journal.resumed}")
        else:
            log_file.write_bytes(b"")
        with log_file.open("a", encoding="utf-8", errors="backslashreplace") as log:
            bazel = backend.bazel(log) if backend.bazel else None
            source = Commits(plan, sourcing, backend.store, bazel, log, untracked_is_new=False)
            source.check([case])
            measurer = CaseMeasurer(case, source, backend.executor, journal, log, say)
            conclusion = _search(case, commits, measurer, max_launches)
        if all(part.why != "budget" for part in conclusion.unresolved):
            journal.discard()
    return conclusion


def _search(case: Case, commits: list[str], measurer: Measurer, max_launches: int) -> Conclusion:
    good, bad = commits[0], commits[-1]
    say("checking both ends")
    for flag, commit in (("--good", good), ("--bad", bad)):
        if problem := measurer.build(commit).problem:
            raise InputError(f"{flag}: {problem}")
    if measurer.build(good).digest == measurer.build(bad).digest:
        return Conclusion(good, bad, "identical")
    search = Search(commits, measurer, max_launches, say)
    notes = _search_outputs(search, commits)
    ends: Ends = "untimed"
    try:
        # Whatever `compare` says, since the history watches the series of every case.
        tolerance = case.criteria.tolerance
        # One that is negative demands a speed-up, which no single commit need have.
        ends = search.find_slowdowns(tolerance if tolerance >= 0 else DEFAULT_TOLERANCE)
    except UntimedError as error:
        if case.criteria.timing and not search.culprits:
            raise
        notes += [f"{error}."] if case.criteria.timing else []
    if ends == "untimed" and not (search.culprits or search.unresolved or notes):
        notes.append("The ends do not differ: neither has a wrong output, or anything to time.")
    return Conclusion(
        good,
        bad,
        ends,
        [_named(item, commits) for item in sorted(search.culprits, key=lambda item: item.commit)],
        [Range(commits[part.good], commits[part.bad], part.why) for part in search.unresolved],
        {commits[place]: reason for place, reason in sorted(search.skipped.items())},
        notes,
        search.launches,
    )


def _search_outputs(search: Search, commits: list[str]) -> list[str]:
    """Launches each end, which also shows that it runs. Returns notes."""
    good, bad = search.outputs_at_ends()
    for flag, commit, answer in (("--good", commits[0], good), ("--bad", commits[-1], bad)):
        if answer.verdict == "broken":
            raise InputError(
                f"{flag}: {git.short(commit)} does not run: {answer.reason}. Choose another commit "
                "or, to lend it what it lacks, add --from-checkout PATH or --same-environment"
            )
    if good.verdict == "wrong":
        return [f"Outputs were not searched, as they are wrong at --good too: {good.reason}."]
    if bad.verdict == "wrong":
        search.find_wrong_outputs()
    elif bad.reason:
        return [f"Not all outputs were judged: {bad.reason}."]
    return []


def _named(culprit: Culprit, commits: list[str]) -> Named:
    answer, commit = culprit.answer, commits[culprit.commit]
    candidates = commits[culprit.before + 1 : culprit.commit + 1]
    worst = answer.slowed[0] if answer.slowed else None
    return Named(
        commit,
        git.subject(commit),
        commits[culprit.before],
        "timing" if worst else "outputs",
        worst.slowdown if worst else None,
        worst.interval if worst else None,
        answer.slowed,
        answer.reason,
        candidates if len(candidates) > 1 else [],
    )


class CaseMeasurer:
    """A `Measurer` for one case."""

    def __init__(
        self,
        case: Case,
        commits: Commits,
        executor: Executor,
        journal: Journal,
        log: IO[str],
        say: Callable[[str], None],
    ) -> None:
        self._case, self._commits, self._executor = case, commits, executor
        self._journal, self._log, self._say = journal, log, say
        self._built: dict[str, Built] = {}
        self._sides: dict[str, Side] = {}

    def build(self, commit: str) -> Built:
        if commit not in self._built:
            revision = self._commits.revision(commit)
            try:
                (side,) = self._commits.sides(revision, [self._case], "nothing").values()
                if isinstance(side, str):
                    raise NotBuiltError(f"{revision.name} cannot run the case: {side}")
                self._sides[commit], self._built[commit] = side, Built(side.digest)
            except NotBuiltError as error:
                self._built[commit] = Built(problem=str(error))
        return self._built[commit]

    def ask(self, question: Question) -> Answer:
        builds = self.build(question.old).digest, self.build(question.new).digest
        key = value_digest(encode(replace(question, old=builds[0], new=builds[1])))
        answer = self._journal.recall(key)
        cost = "measured earlier"
        if answer is None:
            sides = self._sides[question.old], self._sides[question.new]
            executed = self._executor.run([experiment_for(question, self._case, *sides)], self._log)
            answer = _answer_to(question, [result.report for result in executed.results])
            cost = f"{answer.launches} launch{'' if answer.launches == 1 else 'es'}"
            # The machine may have been at fault, so the next run tries such a commit again.
            if answer.verdict != "broken":
                self._journal.add(key, answer)
        self._say(f"  {_subject(question)}: {_words(question, answer)} ({cost})")
        return answer


def _subject(question: Question) -> str:
    new = short(question.new)
    return f"{new} against {short(question.old)}" if question.about == "timing" else new


def _words(question: Question, answer: Answer) -> str:
    if answer.slowed:
        return f"{answer.slowed[0].words} in {answer.slowed[0].title}"
    return _VERDICTS.get((question.about, answer.verdict), answer.reason)


def experiment_for(question: Question, case: Case, old: Side, new: Side) -> Experiment:
    """Nothing that would excuse a change, or profile it, has a place in the search for it."""
    criteria = replace(
        case.criteria, patterns=[], limits=[], quarantine=None, skip=False, soft_fail=False
    )
    experiment = replace(Experiment.of(case), treatment=new, control=old, purpose="bisect")
    experiment = replace(experiment, criteria=criteria, waivers=[], retry=0, explain_minutes=0)
    return (
        _for_outputs(experiment)
        if question.about == "outputs"
        else _for_timing(question, experiment)
    )


def _answer_to(question: Question, reports: list[Report]) -> Answer:
    """`reports` has one for each shard."""
    findings = [finding for report in reports for finding in report.findings]
    faults = [item for item in findings if item.severity in ("error", "failure")]
    answer = _of_outputs(faults) if question.about == "outputs" else _of_timing(question, reports)
    if answer.verdict == "broken" and not answer.reason:
        reasons = [item.message for item in faults] or ["it gives none of the series to time"]
        answer = replace(answer, reason=reasons[0])
    return replace(answer, launches=sum(len(report.launches) for report in reports))


def _for_outputs(experiment: Experiment) -> Experiment:
    sampling = replace(experiment.sampling, warmup=0, min_samples=0)
    experiment = replace(
        experiment, criteria=replace(experiment.criteria, timing=False), sampling=sampling
    )
    return experiment if experiment.needs_control_outputs else replace(experiment, control=None)


def _for_timing(question: Question, experiment: Experiment) -> Experiment:
    criteria = replace(
        experiment.criteria,
        timing=True,
        outputs=False,
        control_outputs=False,
        tolerance=question.tolerance,
        tolerances={} if question.series else experiment.criteria.tolerances,
        false_alarm_rate=question.false_alarm_rate / experiment.case.shards,
    )
    pairs = max(question.max_pairs, experiment.sampling.max_pairs * question.effort)
    return replace(
        experiment,
        criteria=criteria,
        reading=replace(
            experiment.reading, metrics=list(question.series) or experiment.reading.metrics
        ),
        sampling=replace(experiment.sampling, max_pairs=pairs, only_metrics=bool(question.series)),
        timeout_minutes=experiment.timeout_minutes * question.effort,
    )


def _of_outputs(faults: list[Finding]) -> Answer:
    if wrong := [f for f in faults if f.severity == "failure" and f.kind in WRONG_KINDS]:
        return Answer("wrong", reason=wrong[0].message)
    # Neither a missing golden nor a case that has only times is the commit's fault.
    faults = [item for item in faults if item.message != CORRECTNESS.unmet]
    if broken := [item for item in faults if item.kind != "golden"]:
        return Answer("broken", reason=broken[0].message)
    return Answer("same", reason=faults[0].message if faults else "")


def _of_timing(question: Question, reports: list[Report]) -> Answer:
    changes = [change for report in reports for change in changes_in(report) if change.is_compared]
    changes.sort(key=lambda change: change.rank)
    slowed = [
        Slowed(change.row.title, change.row.slowdown, change.row.interval, change.words)
        for change in changes
        if change.row.verdict == "slower"
    ]
    if slowed:
        return Answer("slower", slowed)
    # A series that was not timed must not pass for one that is no slower.
    if not changes or set(question.series) - {change.row.title for change in changes}:
        return Answer("broken")
    if not question.series and any(map(_ended_badly, reports)):
        return Answer("broken")
    undecided = any(change.row.verdict == "inconclusive" for change in changes)
    return Answer("inconclusive" if undecided else "same")


def _ended_badly(report: Report) -> bool:
    return report.status in ("FAIL", "ERROR") and not report.comparisons


class Journal:
    """Each stored answer is given once: a question that is asked again wants fresh launches."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._entries: list[tuple[str, Answer]] = []
        with contextlib.suppress(InputError, OSError, ValueError):  # Losing it only costs time.
            self._entries = decode(read_json(path), list[tuple[str, Answer]])
        self._unused: dict[str, deque[Answer]] = defaultdict(deque)
        for key, answer in self._entries:
            self._unused[key].append(answer)
        self.resumed = len(self._entries)

    def recall(self, key: str) -> Answer | None:
        return self._unused[key].popleft() if self._unused[key] else None

    def add(self, key: str, answer: Answer) -> None:
        self._entries.append((key, answer))
        write_json(self._path, encode(self._entries))

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
