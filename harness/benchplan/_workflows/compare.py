"""Compares the checkout with its base, under Bazel or in place, and writes compare.json."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.markup import say
from benchplan._documents.kinds import Setting
from benchplan._model.case import Case
from benchplan._model.codec import VERSION_KEY
from benchplan._model.experiment import NO_CONTROL, Experiment
from benchplan._model.report import Report, outcome_of
from benchplan._model.side import ENVIRONMENT, Side
from benchplan._model.verdict import WRONG_KINDS, Finding
from benchplan._plan.files import Tree
from benchplan._plan.plan import Plan
from benchplan._results.result import Result
from benchplan._results.stamp import merged, stamp
from benchplan._workflows.commits import git
from benchplan._workflows.commits.sides import Commits, Loan, with_digests
from benchplan._workflows.commits.store import NotBuiltError, Revision
from benchplan._workflows.in_place import Executed, Executor

# So many commits in a row may fail to build before there is no control.
_MOST_BROKEN_BASES = 3
_NAMED = 8
_UNSET = "its default"
_NEW_ENVIRONMENT = "both sides ran in the new environment, so a change to it was not measured: {}"

OUTCOME_FILE = "compare.json"
# Of several, the first counts.
_OUTCOMES = ("not_built", "error", "wrong", "slower", "lost", "inconclusive", "excused", "passed")
_SLOW_KINDS = ("performance", "direction", "waiver", "limit")
_BY_KIND = dict.fromkeys(_SLOW_KINDS, "slower") | dict.fromkeys(WRONG_KINDS, "wrong")


@dataclass
class Compared:
    """`notices` are sentences on the whole run. `cases` are all of the plan's."""

    commit: str
    results: list[Result]
    not_built: frozenset[str]
    notices: list[str]
    cases: list[Case]


def is_comparable(case: Case) -> bool:
    """Whether the case has a result to time."""
    criteria = case.criteria
    return criteria.timing or (criteria.outputs and case.accuracy is None)


class Base:
    """The commit that gives the controls: where HEAD left `ref` or, if `exact`, `ref` itself."""

    def __init__(self, commits: Commits, ref: str, exact: bool) -> None:
        self._commits, self._exact = commits, exact
        self.commit = git.resolve(ref) if exact else git.merge_base(ref)
        self._role = "as asked" if exact else f"the merge base with {ref}"

    @property
    def revision(self) -> Revision:
        return self._commits.revision(self.commit)

    @property
    def words(self) -> str:
        return f'{git.short(self.commit)} "{git.subject(self.commit)}", {self._role}'

    def build(self, cases: list[Case]) -> dict[str, Side | str]:
        """Steps back from a base that does not build, so that a change which mends it can pass."""
        first: NotBuiltError | None = None
        start, role = self.commit, self._role
        for commit in git.ancestors(start, 1 if self._exact else _MOST_BROKEN_BASES):
            self.commit = commit
            say(f"the control is {self.words}")
            try:
                return self._commits.sides(self.revision, cases, "nothing")
            except NotBuiltError as error:
                first = first or error
                say(str(error))
                self._role = f"the last that builds before {git.short(start)}, {role}"
        self.commit, self._role = start, role
        assert first
        first.commit = start
        raise first


def against_base(commits: Commits, case: Case, ref: str, exact: bool) -> Experiment:
    """Returns the experiment with which `compare` would start."""
    base = Base(commits, ref, exact)
    (control,) = base.build([case]).values()
    if isinstance(control, str):
        raise InputError(
            f"{ref} cannot be the control of {case.id.name}: {control}; drop --against"
        )
    return _against(base, commits, Experiment.of(case), control)


def _against(base: Base, commits: Commits, ours: Experiment, control: Side) -> Experiment:
    """Returns the experiment with that control in place of the plan's, and the checkout's rules."""
    criteria, theirs = ours.criteria, commits.case_at(base.revision, ours.case)
    return replace(
        ours,
        control=control,
        purpose="compare",
        control_metrics=theirs and theirs.reading.metrics,
        criteria=replace(criteria, timing=True, timing_optional=not criteria.timing),
        # Two machines' builds of one commit may differ, and the runner sees only what was built.
        waivers=[replace(item, holds=item.commit == base.commit) for item in ours.waivers],
    ).sharing(commits.plan.case_rate)


def compare(
    base: Base,
    commits: Commits,
    experiments: list[Experiment],
    can_run: Callable[[Case], bool],
    executor: Executor,
    sources: Mapping[str, list[str]] | None = None,
) -> Compared:
    """`experiments` are the plan's own. Those that cannot be timed run as they are.

    `sources` are the files that each label is written in. Raises NotBuiltError if the base does
    not build.
    """
    timed = {e.case.label: e for e in experiments if is_comparable(e.case) and can_run(e.case)}
    if not timed:
        raise InputError(
            "none of these cases can be timed here: each has `compare: no`, or a platform that is "
            "not enabled"
        )
    controls = _Controls(base, commits, timed)
    pending = [*controls.first(), *(e for e in experiments if e.case.label not in timed)]
    results: list[Result] = []
    not_built: set[str] = set()
    while pending:
        executed = executor.run(pending)
        again = controls.after(pending, executed)
        redone = {experiment.case.id for experiment in again}
        final = [item for item in executed.results if item.report.case not in redone]
        results += final
        not_built |= executed.not_built & {item.report.label for item in final}
        pending = again

    circumstances = stamp(control_commit=base.commit)
    cases = {experiment.case.id: experiment.case for experiment in experiments}
    for report in (result.report for result in results if not result.unreachable):
        # A test is not told these, so that an unchanged pair of builds stays a cache hit.
        report.stamp = merged(report.stamp, circumstances)
        if case := cases.get(report.case):
            report.findings += controls.notes(case, sources or {})
    notices = [f"Compared with {base.words}.", *_plan_notices(commits, base.revision)]
    return Compared(base.commit, results, frozenset(not_built), notices, commits.plan.cases)


class _Controls:
    """Gives each case the best control that runs: the base whole, and then ever more on loan."""

    def __init__(self, base: Base, commits: Commits, timed: dict[str, Experiment]) -> None:
        self._base, self._commits, self._timed = base, commits, timed
        self._loans = {label: iter(get_args(Loan)[1:]) for label in timed}
        self._tried: dict[str, list[Side]] = {label: [] for label in timed}
        self._reasons: dict[str, list[str]] = {label: [] for label in timed}
        self._whole: dict[str, Side | str] = {}
        self._untimed: set[str] = set()

    def first(self) -> list[Experiment]:
        self._whole = self._base.build([experiment.case for experiment in self._timed.values()])
        return [
            self._next(label, side) if isinstance(side, str) else self._with(label, side)
            for label, side in self._whole.items()
        ]

    def after(self, experiments: list[Experiment], executed: Executed) -> list[Experiment]:
        """Returns another experiment for each one whose control could not run."""
        reasons = {}
        for report in (result.report for result in executed.results):
            if why := _why_no_control(report, executed):
                reasons[report.case] = why
        return [
            self._next(experiment.case.label, reasons[experiment.case.id])
            for experiment in experiments
            if experiment.case.id in reasons
            and experiment.against_commit
            and not experiment.new_because
        ]

    def notes(self, case: Case, sources: Mapping[str, list[str]]) -> list[Finding]:
        """Says how the control fell short of the base whole, and what differs in the definition."""
        label, commits, revision = case.label, self._commits, self._base.revision
        theirs, plan = commits.case_at(revision, case), commits.plan_at(revision)
        notes = []
        if label in self._timed and label not in self._untimed:
            control, whole = self._tried[label][-1], self._whole[label]
            why = self._reasons[label][0] if self._reasons[label] else ""
            if theirs and why:
                message = f"the base's own case cannot run ({why}), so the control ran your command"
                notes.append(Finding("note", "definition", message))
            elif not theirs and isinstance(plan, Plan):
                message = "the case is new, so the control ran your command on the base's build"
                notes.append(Finding("note", "definition", message))
            if (
                theirs
                and isinstance(plan, Plan)
                and not _has_own_environment(control, theirs, plan)
            ):
                message = _NEW_ENVIRONMENT.format(why or "--same-environment was given")
                notes.append(Finding("note", "environment", message))
            own = sources.get(case.treatment.runner, [])
            if theirs and isinstance(whole, Side) and (files := self._changed(case, whole, own)):
                notes.append(Finding("note", "definition", f"these files differ: {_listed(files)}"))
        if theirs and isinstance(plan, Plan):
            changes = _changed_options(plan, theirs, commits.plan, case)
            changes += [] if plan.counterpart(case) else [f"it was renamed from {theirs.label}"]
            notes += [Finding("note", "definition", change) for change in changes]
        return notes

    def _changed(self, case: Case, control: Side, sources: list[str]) -> list[str]:
        """Of a case that may use any file, only those that it declares or names are listed."""
        ours = self._timed[case.label].treatment
        files = self._commits.checkout.matching(ours.declared_paths)
        files |= self._commits.checkout.at(ours.command_paths) if ours.is_of_commit else {}
        files |= self._commits.checkout.at(sources)
        old = Tree(control.root, self._commits.plan)
        names = old.matching(control.declared_paths).keys() | files.keys()
        known = self._commits.known_to_git(files)
        new = replace(ours, files=files).contents
        before = control.contents | replace(control, files=old.at(sources)).contents
        return sorted(
            name
            for name in names
            if new.get(name) != before.get(name) and (name in known or name not in files)
        )

    def _with(self, label: str, control: Side) -> Experiment:
        self._tried[label].append(control)
        return _against(self._base, self._commits, self._timed[label], control)

    def _next(self, label: str, why: str) -> Experiment:
        ours, reasons = self._timed[label], self._reasons[label]
        reasons.append(why)
        for control in self._on_loan(label):
            if control.digest not in (side.digest for side in self._tried[label]):
                say(f"{label}: no control ({why}); trying it with more from your checkout")
                return self._with(label, control)
        say(f"{label}: no control ({why}); running it alone")
        self._untimed.add(label)
        alone = _against(self._base, self._commits, ours, ours.treatment)
        is_known = self._commits.case_at(self._base.revision, ours.case)
        start = "the base cannot run it" if is_known else "the case is new"
        return replace(alone, new_because=f"{start} ({reasons[0]})")

    def _on_loan(self, label: str) -> Iterator[Side]:
        for loan in self._loans[label]:
            try:
                side = self._commits.sides(self._base.revision, [self._timed[label].case], loan)
            except NotBuiltError:
                continue
            if isinstance(found := side[label], Side):
                yield found


def _why_no_control(report: Report, executed: Executed) -> str:
    if report.label in executed.not_built:
        return "the test could not be built with the base's wheels and environment"
    return next((item.message for item in report.findings if item.kind == NO_CONTROL), "")


def _has_own_environment(control: Side, theirs: Case, plan: Plan) -> bool:
    own = Side(
        replace(control.build, wheels=[]),
        environment=theirs.environment,
        environment_root=plan.root,
    )
    try:
        return with_digests(own).built.get(ENVIRONMENT) == control.built.get(ENVIRONMENT)
    except InputError:
        return False


def _changed_options(old_plan: Plan, old: Case, new_plan: Plan, new: Case) -> list[str]:
    before, after = _options(old_plan, old), _options(new_plan, new)
    return [
        f"`{name}` changed from {before.get(name) or _UNSET} to {after.get(name) or _UNSET}"
        for name in sorted({*before, *after})
        if before.get(name, "") != after.get(name, "")
    ]


def _options(plan: Plan, case: Case) -> dict[str, str]:
    """Returns the case's options in words, by the names that the plan gives them."""
    written = {name: setting.value for name, setting in plan.origins[case.label].options.items()}
    criteria = case.criteria
    tolerances = {"": criteria.tolerance, **criteria.tolerances}
    resolved = {
        **Side.of(case, case.treatment).options,
        "tolerance": [f"{name} {share * 100:g}%".lstrip() for name, share in tolerances.items()],
        "limits": [f"{x.pattern} {x.bound} {x.value:g} {x.unit}".rstrip() for x in criteria.limits],
        "quarantine": criteria.quarantine and criteria.quarantine.words,
    }
    # The cases that these add or remove are listed instead.
    left_out = ("matrix", "matrix_overrides", "matrix_exclude", "matrix_include")
    options = written | resolved
    return {name: _in_words(value) for name, value in options.items() if name not in left_out}


def _in_words(value: object) -> str:
    if isinstance(value, Setting):
        return _in_words(value.value)
    if isinstance(value, dict):
        pairs = (f"{key}: {_in_words(item)}" for key, item in sorted(value.items()))
        return f"{{{', '.join(pairs)}}}" if value else ""
    if isinstance(value, list | tuple):
        items = list(filter(None, map(_in_words, value)))
        return f"[{', '.join(items)}]" if len(items) > 1 else "".join(items)
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value)


def _plan_notices(commits: Commits, revision: Revision) -> list[str]:
    ours, theirs = commits.plan, commits.plan_at(revision)
    if isinstance(theirs, str):
        return [f"The base ran your plan's commands, as {theirs}."]
    kept = {found.label for case in ours.cases if (found := commits.case_at(revision, case))}
    deleted = [case.label for case in theirs.cases if case.label not in kept]
    return (
        [f"Deleted from the plan, and no longer measured: {_listed(deleted)}."] if deleted else []
    )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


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
                {"not_built"} if label in not_built else _outcomes_of(result)
            )
    cases = {label: min(found, key=_OUTCOMES.index) for label, found in words.items()}
    outcomes = [*cases.values(), *(["error"] if bad_plan else [])]
    write_outcome(folder, commit, min(outcomes, key=_OUTCOMES.index, default="error"), cases)


def write_outcome(folder: Path, commit: str, outcome: str, cases: dict[str, str]) -> None:
    content = {VERSION_KEY: 1, "outcome": outcome, "control_commit": commit, "cases": cases}
    write_json(folder / OUTCOME_FILE, content)


def _outcomes_of(result: Result) -> set[str]:
    report = result.report
    if not report.red:
        key = outcome_of(report).key
        return {"passed" if report.status == "PASS" else key if key in _OUTCOMES else "excused"}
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
