"""Takes exactly the results that Bazel's build events name."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._base.text import open_text
from benchplan._model.case_id import CaseId, plain_label
from benchplan._model.report import REPORT_FILE, Report
from benchplan._model.verdict import Finding
from benchplan._results.candidates import Candidate, expected_identity, read_candidate
from benchplan._results.expected import Expected
from benchplan._results.from_folders import missing
from benchplan._results.locations import TEST_LOG, TEST_OUTPUTS, Location, guess_identity, locate
from benchplan._results.result import (
    ARCHIVE,
    Result,
    badness,
    error_result,
    identity_of,
    overruling,
)
from benchplan._results.stamp import parse_time

_MAX_ERROR_CHARACTERS = 4000

_PASSED = ("PASSED", "FLAKY")
_SHA256_BLOB = re.compile(r"/blobs/([0-9a-f]{64})/\d+$")
# How far a worker's clock may run ahead of the client's before its report counts as a later run's.
_CLOCK_SKEW_SECONDS = 120
_NOT_HERE = (
    f"This run's {REPORT_FILE} is not among the given folders: collect the test's outputs, or "
    "download them with --remote_download_regex='.*/test.outputs/.*'"
)

# The end of a test's path, its shard and its run, to the locations that match.
_Index = dict[tuple[str, int, int], list[Location]]


@dataclass
class Attempt:
    """The last attempt at one shard in one run.

    Attributes:
        status: Bazel's word, such as PASSED, FAILED or TIMEOUT.
        started: Seconds since 1970.
        files: Bazel's name for each output, such as `test.log`, to its URI.
    """

    number: int
    status: str
    details: str
    cached: bool
    started: float
    files: dict[str, str]


@dataclass
class Target:
    """A target that the command asked for.

    Attributes:
        is_test: Bazel said that it is a test, which it may not have got far enough to know.
        attempts: By shard and run, both from 1; None where one was announced and never came.
        problem: Why it did not run, as far as Bazel said.
    """

    is_test: bool = False
    skipped: bool = False
    attempts: dict[tuple[int, int], Attempt | None] = field(default_factory=dict)
    problem: str = ""


@dataclass
class Invocation:
    """One `bazel test` command.

    Attributes:
        exit_code: Bazel's name for it, such as TESTS_FAILED; empty if the file ends too soon.
        errors: What Bazel printed, from its first error on.
        finished: Seconds since 1970; 0 if the file ends too soon.
    """

    path: Path
    targets: dict[str, Target] = field(default_factory=dict)
    exit_code: str = ""
    errors: str = ""
    started: float = 0.0
    finished: float = 0.0


_Request = tuple[Invocation, str, Target]


def read_build_events(path: Path) -> Invocation:
    invocation = Invocation(path)
    remedy = "give the file that `bazel test --build_event_json_file=FILE` wrote"
    events = 0
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            if not line.strip():
                continue
            try:
                event = json.loads(line)
                command = event.get("started", {}).get("command", "test")
                if command not in ("test", "coverage"):
                    raise InputError.at(path, number, f"written by `bazel {command}`; {remedy}")
                _apply(event, invocation)
                events += 1
            except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
                # A killed Bazel leaves half a line. What came before still holds.
                if not events or line.endswith("\n"):
                    raise InputError.at(path, number, f"not a build event; {remedy}") from None
    if not events:
        raise InputError.at(path, 1, f"holds no build events; {remedy}")
    return invocation


def _apply(event: dict[str, Any], invocation: Invocation) -> None:
    ((kind, key),) = event["id"].items()
    if key.get("aspect"):
        return
    for child in event.get("children", []):
        if kind == "pattern" and "targetConfigured" in child:
            _target(invocation, child["targetConfigured"])
        elif "testResult" in child:
            _announce(invocation, child["testResult"])
    if kind in ("targetConfigured", "targetCompleted", "testResult", "testSummary"):
        _apply_to_target(event, kind, key, invocation)
    elif kind == "started":
        invocation.started = _seconds(event["started"], "startTime", "startTimeMillis")
    elif kind == "buildFinished" and "finished" in event:
        invocation.exit_code = str(event["finished"]["exitCode"]["name"])
        invocation.finished = _seconds(event["finished"], "finishTime", "finishTimeMillis")
    elif kind == "progress" and len(invocation.errors) < _MAX_ERROR_CHARACTERS:
        text = str(event.get("progress", {}).get("stderr", ""))
        start = 0 if invocation.errors else text.find("ERROR: ")
        if start >= 0:
            invocation.errors = (invocation.errors + text[start:])[:_MAX_ERROR_CHARACTERS]


def _seconds(payload: dict[str, Any], timestamp: str, deprecated_millis: str) -> float:
    moment = parse_time(payload.get(timestamp, ""))
    return moment.timestamp() if moment else int(payload.get(deprecated_millis, 0)) / 1000


def _target(invocation: Invocation, key: dict[str, Any]) -> Target:
    return invocation.targets.setdefault(plain_label(key["label"]), Target())


def _announce(invocation: Invocation, key: dict[str, Any]) -> tuple[int, int]:
    target = _target(invocation, key)
    target.is_test = True
    slot = max(1, int(key.get("shard", 1))), max(1, int(key.get("run", 1)))
    target.attempts.setdefault(slot, None)
    return slot


def _apply_to_target(
    event: dict[str, Any], kind: str, key: dict[str, Any], invocation: Invocation
) -> None:
    target = _target(invocation, key)
    if "aborted" in event:
        reason = str(event["aborted"].get("reason", "UNKNOWN"))
        target.skipped |= reason == "SKIPPED"
        description = event["aborted"].get("description") or reason.lower().replace("_", " ")
        target.problem = target.problem or str(description)
    elif kind == "targetConfigured":
        target.is_test |= "testSize" in event["configured"]
    elif kind == "targetCompleted":
        if not event["completed"].get("success"):
            detail = event["completed"].get("failureDetail", {}).get("message")
            target.problem = f"it failed to build ({detail})" if detail else "it failed to build"
        elif not target.attempts:
            # Built and not tested: no test, or one that a filter left out.
            del invocation.targets[plain_label(key["label"])]
    elif kind == "testResult":
        slot = _announce(invocation, key)
        attempt, known = _attempt(key, event["testResult"]), target.attempts[slot]
        if known is None or attempt.number >= known.number:
            target.attempts[slot] = attempt


def _attempt(key: dict[str, Any], result: dict[str, Any]) -> Attempt:
    cached_remotely = result.get("executionInfo", {}).get("cachedRemotely")
    outputs = result.get("testActionOutput", [])
    return Attempt(
        number=int(key.get("attempt", 1)),
        status=str(result.get("status", "NO_STATUS")),
        details=str(result.get("statusDetails", "")),
        cached=bool(result.get("cachedLocally") or cached_remotely),
        started=_seconds(result, "testAttemptStart", "testAttemptStartMillisEpoch"),
        files={str(file["name"]): str(file.get("uri", "")) for file in outputs},
    )


def from_events(
    invocations: list[Invocation],
    locations: list[Location],
    expected: list[Expected] | None,
    complete: bool,
) -> list[Result]:
    index: _Index = {}
    for location in locations:
        for suffix in location.suffixes():
            index.setdefault((suffix, location.shard, location.run), []).append(location)
    requests = _requests(invocations)
    results = []
    if expected is None:
        for request in requests.values():
            results += _of_unknown_target(request, index)
    else:
        by_name = {label.partition(":")[2]: request for label, request in requests.items()}
        for item in expected:
            match = requests.get(plain_label(item.label)) or by_name.get(item.label)
            if match and not match[2].skipped:
                results += _of_target(match, expected_identity(item), index)
            elif match:
                demanded = dataclasses.replace(item, reachable=item.required)
                results += missing(demanded, "Bazel skipped the test")
            elif complete or item.required:
                results += missing(item, "No result: the Bazel command did not ask for this test")
    results = [
        overruling(result, dict(_failed_earlier(result.report, requests, invocations, index)))
        for result in results
    ]
    if not any(result.report.red for result in results):
        results += filter(None, map(_broken_command, invocations))
    return results


def _requests(invocations: list[Invocation]) -> dict[str, _Request]:
    """Where several commands name a target, the last that did not skip it counts."""
    requests: dict[str, _Request] = {}
    for invocation in sorted(invocations, key=lambda invocation: invocation.started):
        for label, target in invocation.targets.items():
            if label not in requests or not target.skipped:
                requests[label] = invocation, label, target
    return requests


def _failed_earlier(
    report: Report, requests: dict[str, _Request], invocations: list[Invocation], index: _Index
) -> Iterator[tuple[str, Result]]:
    """Yields the shard's failures in other commands than the one that counts."""
    label = plain_label(report.label)
    for invocation in invocations if label in requests else ():
        target = invocation.targets.get(label)
        if not target or invocation is requests[label][0]:
            continue
        own = {slot: a for slot, a in target.attempts.items() if slot[0] == report.shard + 1}
        if any(attempt and attempt.status != "PASSED" for attempt in own.values()):
            results = _of_target((invocation, label, target), identity_of(report), index)
            for result in results:
                if result.report.shard == report.shard and result.report.red:
                    yield f"the command of {invocation.path}, which began earlier", result


def _broken_command(invocation: Invocation) -> Result | None:
    """A command that broke before it named any test must not leave the run green."""
    if invocation.exit_code in ("SUCCESS", "TESTS_FAILED"):
        return None
    ending = f"with {invocation.exit_code}" if invocation.exit_code else "before it was done"
    identity = Report(CaseId("bazel", "test", invocation.path.name), status="ERROR")
    return error_result(identity, f"Bazel stopped {ending}", invocation.errors)


def _of_unknown_target(request: _Request, index: _Index) -> list[Result]:
    """Without a plan, a test that passed and wrote no report is taken for someone else's."""
    _, label, target = request
    if target.skipped or not target.is_test:
        return []
    results = _of_target(request, guess_identity(tuple(re.split("[/:]", label)), label), index)
    attempts = target.attempts.values()
    if attempts and all(a and a.status in _PASSED and not _report_uri(a) for a in attempts):
        return [result for result in results if result.outputs]
    return results


def _of_target(request: _Request, identity: Report, index: _Index) -> list[Result]:
    invocation, label, target = request
    slots = target.attempts or {(shard + 1, 1): None for shard in range(identity.shards)}
    count = max(shard for shard, _ in slots)
    shards: dict[int, list[Result]] = {}
    for (shard, run), attempt in sorted(slots.items(), key=lambda slot: slot[0]):
        named = replace(identity, label=label, shard=shard - 1, shards=count)
        if attempt is None:
            message = f"The test did not run: {target.problem or 'Bazel stopped first'}"
            result = error_result(named, message, invocation.errors)
        else:
            places = _places(attempt, label, shard - 1, run, index)
            result = _of_attempt(attempt, named, places, invocation.finished)
        shards.setdefault(shard, []).append(result)
    return [max(runs, key=badness) for runs in shards.values()]


def _places(attempt: Attempt, label: str, shard: int, run: int, index: _Index) -> list[Location]:
    """Returns where an attempt's files may be: where Bazel says, or under the given folders."""
    package, _, name = label.partition("//")[2].partition(":")
    places = index.get((f"{package}/{name}", shard, run)) or index.get((name, shard, run), [])
    uri = urlsplit(attempt.files.get(TEST_LOG, ""))
    log = Path(unquote(uri.path))
    if uri.scheme == "file" and log.exists() and (direct := locate(log.resolve())):
        return places if direct in places else [direct, *places]
    return places


def _report_uri(attempt: Attempt) -> str:
    """Returns the URI of the file that holds the report, however this Bazel names it."""
    for name, uri in attempt.files.items():
        if re.fullmatch(rf"{TEST_OUTPUTS}((/|__)({REPORT_FILE}|{ARCHIVE}))?", name):
            return uri
    return ""


def _of_attempt(
    attempt: Attempt, identity: Report, places: list[Location], finished: float
) -> Result:
    candidates = [read_candidate(place, identity) for place in places]
    own = [c for c in candidates if _belongs(c, attempt, finished)]
    passed = attempt.status in _PASSED
    verdict = f"Bazel says {attempt.status} {attempt.details}".rstrip()
    if not own:
        if _report_uri(attempt) or passed:
            return error_result(identity, _NOT_HERE)
        newest = max(candidates, key=lambda c: c.time, default=None)
        log_tail = newest.location.log_tail() if newest else ""
        return error_result(identity, f"{verdict}, and the test left no {REPORT_FILE}", log_tail)
    chosen = min(own, key=lambda c: abs(c.time - attempt.started))
    result, report = chosen.result, chosen.result.report
    result.cached = attempt.cached
    if not passed and not report.red:
        report.findings.append(
            Finding("error", "crash", f"{verdict}, after the report was written")
        )
        report.status, report.soft_fail, report.flaky = "ERROR", False, False
        report.log_tail = chosen.location.log_tail() or report.log_tail
    return chosen.after_attempts(attempt.number - 1)


def _belongs(candidate: Candidate, attempt: Attempt, finished: float) -> bool:
    """Tells the attempt's report from one that another run has left in its place."""
    uri = _report_uri(attempt)
    # Some releases of Bazel do not list loose outputs. Reports round their time down.
    older = candidate.time < attempt.started - 1
    if candidate.absent or (older and not uri and attempt.status not in _PASSED):
        return False
    blob = _SHA256_BLOB.search(uri)
    if blob and attempt.files.get(TEST_OUTPUTS) != uri:
        return file_digest(candidate.location.outputs.file(REPORT_FILE)) == blob[1]
    started = candidate.result.report.started
    return not (started and finished and candidate.time > finished + _CLOCK_SKEW_SECONDS)
