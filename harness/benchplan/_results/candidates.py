"""Reads a location into a result that may, or may not, be this run's."""

from __future__ import annotations

import contextlib
import json
import math
import zipfile
import zlib
from dataclasses import dataclass

from msgspec import Struct, field
from msgspec.structs import replace

from benchplan._base.text import MAX_JSON_BYTES
from benchplan._model.codec import VERSION_KEY, decode
from benchplan._model.report import REPORT_FILE, Report
from benchplan._model.verdict import Finding, Status
from benchplan._results.expected import Expected
from benchplan._results.locations import Location
from benchplan._results.result import (
    Outputs,
    Result,
    error_result,
    identity_of,
    is_wrong,
    overruling,
)
from benchplan._results.stamp import parse_time

_NUMBERS = ("ratio", "efficiency", "compile_duration", "execution_duration", "reference_duration")


@dataclass
class Candidate:
    """What one location holds.

    Attributes:
        time: When it ran, in seconds since 1970.
        absent: The test left no report at all.
    """

    result: Result
    location: Location
    time: float
    absent: bool = False

    def after_attempts(self, count: int | None = None) -> Result:
        """Returns the result that counts, given Bazel's earlier attempts, or so many of them."""
        report, attempts = self.result.report, self.location.earlier_attempts()
        count = len(attempts) if count is None else count
        report.attempts += count
        if not count or report.red:
            return self.result
        for outputs in attempts:
            with contextlib.suppress(FileNotFoundError, ValueError):
                if is_wrong(earlier := _read_report(outputs, report)):
                    return overruling(self.result, {str(outputs.folder): Result(earlier, outputs)})
        report.flaky = True
        message = f"Bazel ran the test again after {count} failed attempt(s)"
        report.findings.append(Finding("note", "flaky", message))
        return self.result


def expected_identity(expected: Expected) -> Report:
    return Report.for_case(expected.case, expected.label)


def read_candidate(location: Location, identity: Report) -> Candidate:
    """Never fails: without a readable report, the result is an ERROR named after `identity`."""
    shards = location.shards or max(identity.shards, location.shard + 1)
    identity = replace(identity, shard=location.shard, shards=shards)
    try:
        report = _read_report(location.outputs, identity)
    except FileNotFoundError:
        message = f"The test ended without a {REPORT_FILE}"
        result = error_result(identity, message, location.log_tail())
        return Candidate(result, location, location.modified(), absent=True)
    except ValueError as error:
        message = f"{REPORT_FILE} cannot be read: {error} (in {location.outputs.file(REPORT_FILE)})"
        result = error_result(identity, message, location.log_tail())
        return Candidate(result, location, location.modified())
    started = parse_time(report.started)
    time = started.timestamp() if started else location.modified()
    return Candidate(Result(report, location.outputs), location, time)


class _PlaidmlReport(Struct):
    """It has no version, and names no case. It has NaN or Infinity where it has no number."""

    status: Status
    compare: object = True
    errors: list[object] | None = None
    failures: list[object] | None = None
    reason: object = None
    build_url: str | None = None
    ratio: float | None = None
    efficiency: float | None = None
    compile_duration: float | None = None
    execution_duration: float | None = field(default=None, name="cur.execution_duration")
    reference_duration: float | None = field(default=None, name="ref.execution_duration")


def _read_report(outputs: Outputs, identity: Report) -> Report:
    """Raises FileNotFoundError without a report, and ValueError, with the cause, for a bad one.

    Args:
        identity: The case that the file's path suggests, for a report that names none.
    """
    try:
        with outputs.open(REPORT_FILE) as stream:
            content = stream.read(MAX_JSON_BYTES + 1)
        if len(content) > MAX_JSON_BYTES:
            raise ValueError(f"larger than the limit of {MAX_JSON_BYTES:,} bytes")
        data = json.loads(content)
    except FileNotFoundError:
        raise
    except (OSError, EOFError, RecursionError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(str(error)) from None
    if isinstance(data, dict) and VERSION_KEY not in data and "status" in data:
        return _from_plaidml(decode(data, _PlaidmlReport), identity)
    return Report.from_json(data)


def _from_plaidml(theirs: _PlaidmlReport, identity: Report) -> Report:
    findings = [Finding("error", "result", str(text)) for text in theirs.errors or ()]
    findings += [Finding("failure", "result", str(text)) for text in theirs.failures or ()]
    if theirs.reason and not findings:
        findings = [Finding("excused", "result", str(theirs.reason))]
    numbers = {name: getattr(theirs, name) for name in _NUMBERS}
    return replace(
        identity_of(identity),
        status=theirs.status,
        soft_fail=identity.soft_fail,
        compare=bool(theirs.compare),
        findings=findings,
        stamp={"build_url": theirs.build_url} if theirs.build_url else {},
        **{name: n for name, n in numbers.items() if n is not None and math.isfinite(n)},
    )
