"""Gathers one run: a result for each case and shard, whether or not its test left one."""

from __future__ import annotations

import re
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.report import Report
from benchplan._results.expected import Expected
from benchplan._results.from_events import from_events, read_build_events
from benchplan._results.from_folders import from_folders
from benchplan._results.locations import find_locations
from benchplan._results.result import Result, mark_outlived_quarantine

__all__ = ["Result", "gather"]

_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")

COLLECTED_FILE = "results.json"


def gather(
    folders: list[Path],
    build_events: list[Path],
    expected: list[Expected] | None,
    *,
    complete: bool = False,
    commit: str | None = None,
) -> list[Result]:
    """Returns the run's results, ordered by case.

    Args:
        folders: bazel-testlogs, folders below it, or what `benchplan run` or other agents wrote.
        build_events: Files from --build_event_json_file. They alone say what belongs to the run.
        expected: The plan's cases; results of any other are left out. None takes all that is found.
        complete: Keep the expected cases that the build events do not name, as errors.
        commit: Results of any other are errors. Empty is that of the newest; None takes any.
    """
    locations = find_locations(folders)
    if build_events:
        invocations = [read_build_events(path) for path in build_events]
        results = from_events(invocations, locations, expected, complete)
    else:
        results = from_folders(locations, expected, commit)
    for result in results:
        result.report.log_tail = _TERMINAL_STYLE.sub("", result.report.log_tail)
        mark_outlived_quarantine(result.report)
    return sorted(results, key=lambda result: (result.report.case, result.report.shard))


def read_collected(folder: Path) -> list[Report]:
    path = folder / COLLECTED_FILE
    document = read_json(path)
    try:
        return [Report.from_json(entry["report"]) for entry in document["results"]]
    except (KeyError, TypeError, ValueError) as error:
        message = f"not the results of a report ({error}); give the folder that `report` wrote"
        raise InputError.at(path, None, message) from None
