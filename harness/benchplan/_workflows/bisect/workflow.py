"""One search, from its two commits to its conclusion."""

from __future__ import annotations

import sys
from typing import NamedTuple

from msgspec.structs import replace

from benchplan import __version__
from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._base.markup import printable_line
from benchplan._gate.defaults import DEFAULT_TOLERANCE
from benchplan._model.case import Case
from benchplan._model.codec import encode
from benchplan._plan.plan import Plan
from benchplan._workflows.bisect.builds import Builds, BuildWithBazel
from benchplan._workflows.bisect.conclusion import Conclusion, Ends, Named, Range
from benchplan._workflows.bisect.journal import Journal
from benchplan._workflows.bisect.lab import CaseLab, Run
from benchplan._workflows.bisect.options import Options
from benchplan._workflows.bisect.questions import Lab
from benchplan._workflows.bisect.search import Culprit, Search, UntimedError
from benchplan._workflows.commits import git
from benchplan._workflows.commits.store import CommitStore
from benchplan._workflows.commits.taken import is_comparable


class Means(NamedTuple):
    """How commits are built and run. An earlier search is resumed only under the same `flags`."""

    store: CommitStore
    run: Run
    bazel: BuildWithBazel | None = None
    flags: tuple[str, ...] = ()


def bisect(case: Case, plan: Plan, options: Options, means: Means, max_launches: int) -> Conclusion:
    """The current folder is the workspace. Progress goes to stderr."""
    commits = git.first_parents(options.good, options.bad)
    if commits[0] != options.good:
        _say(f"--good is no ancestor of --bad; starting where they part, {git.short(commits[0])}")
        options = replace(options, good=commits[0])
    builds = Builds(case, plan, options, means.store, means.bazel)
    key = value_digest([__version__, encode([case, options]), means.flags, builds.checkouts_part])
    log_file = means.store.folder / "searches" / f"{key[:12]}.log"
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with exclusive(log_file, wait=False) as alone:
        if not alone:
            raise InputError(f"this search is running already; its log is {log_file}")
        journal = Journal(log_file.with_suffix(".json"))
        _say(f"commits to search: {len(commits) - 1}; builds and workloads print to {log_file}")
        if journal.resumed:
            _say(f"resuming; comparisons made earlier: {journal.resumed}")
        else:
            log_file.write_bytes(b"")
        with log_file.open("a", encoding="utf-8", errors="backslashreplace") as log:
            lab = CaseLab(case, builds, means.run, journal, log, _say)
            conclusion = _search(case, commits, lab, max_launches)
        if all(part.why != "budget" for part in conclusion.unresolved):
            journal.discard()
    if not conclusion.culprits:
        conclusion.notes += builds.hidden_changes()
    return conclusion


def _search(case: Case, commits: list[str], lab: Lab, max_launches: int) -> Conclusion:
    good, bad = commits[0], commits[-1]
    _say("checking both ends")
    for flag, commit in (("--good", good), ("--bad", bad)):
        if problem := lab.build(commit).problem:
            raise InputError(f"{flag}: {problem}")
    if lab.build(good).digest == lab.build(bad).digest:
        return Conclusion(good, bad, "identical")
    search = Search(commits, lab, max_launches, _say)
    notes = _search_outputs(search, commits)
    ends: Ends = "untimed"
    try:
        if is_comparable(case):
            # One that is negative demands a speed-up, which no single commit need have.
            tolerance = case.criteria.tolerance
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
                "or, if the benchmark needs your checkout's environment, add --same-environment"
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


def _say(step: str) -> None:
    print(printable_line(f"benchplan: {step}"), file=sys.stderr, flush=True)
