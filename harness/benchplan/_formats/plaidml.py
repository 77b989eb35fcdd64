"""PlaidML's result.json."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.baseline import FORMAT_VERSION
from benchplan._model.series import Series
from benchplan._model.statistics import summarize

RESULT_FILE, OUTPUT_FILE = "result.json", "result.npy"
EXECUTION, COMPILE = "execution_duration", "compile_duration"
# Within these, the ratio of any two durations is a finite number.
_SHORTEST, _LONGEST = 1e-100, 1e100


@dataclass(frozen=True)
class PlaidmlResult:
    """Durations are in seconds. `hardware` is what `accept` recorded, in a golden."""

    execution_duration: float | None = None
    compile_duration: float | None = None
    exception: str | None = None
    hardware: str = ""

    def series(self) -> list[Series]:
        durations = {EXECUTION: self.execution_duration, COMPILE: self.compile_duration}
        return [
            Series(name, unit="s", values=[value], summary=summarize([value]), num_runs=1)
            for name, value in durations.items()
            if value is not None
        ]


def read_result(path: Path) -> PlaidmlResult:
    data = read_json(path)
    if not isinstance(data, dict):
        raise InputError.at(path, 1, f"must be a JSON object, with `{EXECUTION}` or `exception`")
    if data.get("exception") not in (None, False):
        return PlaidmlResult(exception=str(data["exception"]))
    recorded = data["benchplan"] if isinstance(data.get("benchplan"), dict) else {}
    if (version := recorded.get("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError.at(path, 1, f"has format_version {version}, from a newer release; upgrade")
    key = EXECUTION if data.get("duration_per_example") is None else "duration_per_example"
    return PlaidmlResult(
        execution_duration=_seconds(path, key, data.get(key)),
        compile_duration=_seconds(path, COMPILE, data.get(COMPILE)),
        hardware=str(recorded.get("hardware", "")),
    )


def _seconds(path: Path, key: str, value: Any) -> float | None:
    if value is None:
        return None
    try:
        seconds = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if seconds != 0 and not _SHORTEST < seconds < _LONGEST:
        raise InputError.at(path, 1, f"`{key}` is {value!r:.40}; it must be a number of seconds")
    return seconds
