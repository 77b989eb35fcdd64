"""Reads a location into a result that may, or may not, be this run's."""

from __future__ import annotations

from dataclasses import dataclass

from msgspec.structs import replace

from benchplan._model.report import REPORT_FILE, Report
from benchplan._results.decode import read_report
from benchplan._results.expected import Expected
from benchplan._results.locations import Location
from benchplan._results.result import Result, error_result
from benchplan._results.stamp import parse_time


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


def expected_identity(expected: Expected) -> Report:
    return Report.for_case(expected.case, expected.label)


def read_candidate(location: Location, identity: Report) -> Candidate:
    """Never fails: without a readable report, the result is an ERROR named after `identity`."""
    shards = location.shards or max(identity.shards, location.shard + 1)
    identity = replace(identity, shard=location.shard, shards=shards)
    try:
        report = read_report(location.outputs, identity)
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
