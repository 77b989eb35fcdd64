"""Picks a run's results out of folders that may also hold older ones."""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from benchplan._base.scratch import remove
from benchplan._model.case_id import CaseId, plain_label
from benchplan._model.report import REPORT_FILE
from benchplan._results.candidates import Candidate, expected_identity, read_candidate
from benchplan._results.expected import Expected
from benchplan._results.locations import Location, find_locations, guess_identity
from benchplan._results.result import (
    Result,
    badness,
    error_result,
    overruling,
    unreachable_result,
)

NO_RESULT = "No result: the test did not run, or its outputs were not collected"
STALE = "The only result is from an older build: run the test again"


def from_folders(
    locations: list[Location], expected: list[Expected] | None, commit: str | None
) -> list[Result]:
    by_path = {
        path: item for item in expected or [] for path in (item.case.id.folder, item.case.label)
    }
    cases: dict[CaseId, list[Candidate]] = {}
    for location in locations:
        item = next(filter(None, map(by_path.get, location.suffixes())), None)
        identity = expected_identity(item) if item else guess_identity(location.target)
        candidate = read_candidate(location, identity)
        # Without a report or a plan, this may be any test. Only one that failed needs a row.
        if item or not candidate.absent or location.failed():
            cases.setdefault(candidate.result.report.case, []).append(candidate)
    if commit is not None:
        cases = _of_one_commit(cases, commit)
    if expected is None:
        return [result for found in cases.values() for result in _of_each_package(found)]
    return [r for item in expected for r in _of_case(item, cases.get(item.case.id, []))]


def missing(item: Expected, message: str) -> list[Result]:
    """Returns a row for each shard of a case that has no result."""
    shards = [replace(expected_identity(item), shard=shard) for shard in range(item.case.shards)]
    return [error_result(s, message) if item.reachable else unreachable_result(s) for s in shards]


def discard_results(root: Path, name: str, params: dict[str, str]) -> None:
    """Removes the results of the case that a name or a label stands for, without its plan."""
    for location in find_locations([root]) if root.is_dir() else ():
        report = read_candidate(location, guess_identity(location.target)).result.report
        names = (report.case.name, report.label)
        if (name in names or name.rpartition(":")[2] in names) and report.case.has(params):
            folder = location.outputs.folder
            remove(folder / REPORT_FILE)
            # Only a folder that a run made is ours to empty.
            if folder.resolve().is_relative_to(root.resolve() / report.case.folder):
                remove(folder)


def _of_one_commit(
    cases: dict[CaseId, list[Candidate]], commit: str
) -> dict[CaseId, list[Candidate]]:
    """Leaves out the results of other commits. A case that has only such gets an error.

    Bazel's results name no commit, since its cache rightly serves them to several.
    """

    def own(candidate: Candidate) -> str:
        return candidate.result.report.stamp.get("commit", "")

    stamped = [candidate for found in cases.values() for candidate in found if own(candidate)]
    if not stamped:
        return cases
    commit = commit or own(max(stamped, key=lambda c: c.time))

    def refused(candidate: Candidate) -> Candidate:
        message = (
            f"The result is from the commit {own(candidate):.12}, and not {commit:.12}: "
            "run the case again, or name that commit with --commit"
        )
        result = error_result(candidate.result.report, message)
        return Candidate(result, candidate.location, candidate.time)

    return {
        case: [c for c in found if not own(c) or own(c).startswith(commit)]
        or list(map(refused, found))
        for case, found in cases.items()
    }


def _package(label: str) -> str:
    return plain_label(label).rpartition(":")[0] if label.startswith(("//", "@")) else ""


def _of_each_package(found: list[Candidate]) -> list[Result]:
    """Two plans of one workspace may have cases of the same name. Neither may hide the other."""
    packages = sorted({_package(c.result.report.label) for c in found} - {""}) or [""]
    return [result for package in packages for result in _newest(_in_package(found, package))]


def _in_package(found: list[Candidate], package: str) -> list[Candidate]:
    return [c for c in found if not package or _package(c.result.report.label) in ("", package)]


def _of_case(item: Expected, found: list[Candidate]) -> list[Result]:
    found = _in_package(found, _package(item.label))
    current = [c for c in found if _is_current(c, item)]
    if not current:
        return missing(item, STALE if found else NO_RESULT)
    return _newest(current)


def _is_current(candidate: Candidate, item: Expected) -> bool:
    if not item.inputs:
        return True
    if candidate.result.outputs is None:
        # Nothing says which build a broken result is from, but it was not this one's to run.
        return item.reachable
    return candidate.result.report.inputs.startswith(item.inputs)


def _newest(found: list[Candidate]) -> list[Result]:
    """Returns each shard of the newest run, which also settles how many shards there are."""
    newest = max(found, key=lambda c: c.time)
    latest = newest.result.report
    shards: dict[int, list[Candidate]] = {shard: [] for shard in range(latest.shards)}
    for candidate in found:
        if candidate.result.report.shards == latest.shards:
            shards[candidate.result.report.shard].append(candidate)
    results = [
        _worst_run(members) if members else error_result(replace(latest, shard=shard), NO_RESULT)
        for shard, members in shards.items()
    ]
    # Bazel leaves the results of another shard count behind, in the same target's folder.
    others = [c for c in found if c.result.report.shards != len(shards)]
    first = overruling(results[0], _failures_elsewhere(newest, others))
    return [first, *results[1:]] if first is results[0] else [first]


def _worst_run(members: list[Candidate]) -> Result:
    newest = max(members, key=lambda c: (c.time, badness(c.result)))
    runs = [
        c
        for c in members
        if (c.location.target, c.location.runs) == (newest.location.target, newest.location.runs)
    ]
    runs.sort(key=lambda c: c.time, reverse=True)
    results = [c.after_attempts() for c in runs]
    return overruling(max(results, key=badness), _failures_elsewhere(newest, members))


def _failures_elsewhere(newest: Candidate, others: list[Candidate]) -> dict[str, Result]:
    """Two agents' clocks need not agree, and one's pass does not undo the other's failure."""
    results = {
        f"{c.location.outputs.folder}, which is dated earlier": c.after_attempts()
        for c in others
        if c.location.target != newest.location.target
    }
    return {where: result for where, result in results.items() if result.report.red}
