"""Reads a file or a folder, in any format, into series and checks."""

from __future__ import annotations

import importlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.operators import end_to_end_kind
from benchplan._formats.samples import Budget
from benchplan._model.case import Reading
from benchplan._model.matching import identity, number_repeats
from benchplan._model.series import Check, Measurements, Series
from benchplan._model.statistics import check_names, summarize


@dataclass(frozen=True)
class _Format:
    """`module` has `read(path, reading, name)`. No `patterns` means the workload's output."""

    module: str
    expects: str
    patterns: tuple[str, ...] = ()


_CSV, _JSON = ("**/*.csv",), ("**/*.json",)
_FORMATS = {
    "observer": _Format("observer", "lines with the marker and a JSON record"),
    "json": _Format("json_lines", "lines of JSON with type, metric, unit and value"),
    "profiler": _Format("profiler", "PyTorch profiler tables"),
    "op_summary": _Format("op_summary", "rows under case_name and time(us)", _CSV),
    "dynamo": _Format("dynamo", "rows under dev, name, and accuracy or speedup", _CSV),
    "google_benchmark": _Format("google_benchmark", "at least one benchmark", _JSON),
    "pytest_benchmark": _Format("pytest_benchmark", "at least one benchmark", _JSON),
}
# Results that hold one case a folder. They are detected, and are no choice for a workload.
_CASE_FORMATS = {
    "stored": _Format("stored", "a case that measured something", _JSON),
    "plaidml": _Format("plaidml_series", "a duration", ("**/result.json",)),
}
_ALL_FORMATS = _FORMATS | _CASE_FORMATS
_LOG_ENDINGS = (".log", ".txt", ".out", ".jsonl")


def result_patterns(format: str) -> tuple[str, ...]:
    """Returns globs for the format's files; none for a format read from the workload's output."""
    return _format(format).patterns


def read(path: Path, reading: Reading | None = None, name: str = "") -> Measurements:
    """Reads a file, or the results among a folder's files. Finding nothing is an error.

    Args:
        reading: None, or an empty `format`, detects the format.
        name: The case name of a profiler log, in place of the file's stem.
    """
    reading = reading or Reading(format="")
    try:
        check_names(reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None
    if path.is_dir():
        format, result = reading.format, _read_folder(path, reading, name)
    else:
        format = reading.format or _detect(path, reading)
        result = _read_file(path, format, reading, name) if format else Measurements()
    if not result.series and not result.checks:
        raise InputError.at(path, None, f"no results found; expected {_expected(path, format)}")
    return result


def merge(
    launches: list[Measurements], statistics: Sequence[str] = (), keep_last: int = 0
) -> Measurements:
    """Pools each series over launches, keeping its last `keep_last` values, or all for 0."""
    alike: dict[Hashable, list[Series]] = {}
    for launch in launches:
        for series in launch.series:
            alike.setdefault(identity(series), []).append(series)
    return Measurements(
        [_pool(parts, statistics, keep_last) for parts in alike.values()],
        [check for launch in launches for check in launch.checks],
    )


def _pool(parts: list[Series], statistics: Sequence[str], keep_last: int) -> Series:
    first = parts[0]
    for part in parts:
        if part.unit != first.unit:
            change = f"changes from {first.unit!r} to {part.unit!r} between launches"
            raise InputError(f"the unit of {first.title} {change}; keep to one")
    values = [value for part in parts for value in part.values][-keep_last:]
    if values:
        pooled = replace(
            first, values=values, summary=summarize(values, statistics), num_runs=len(values)
        )
    else:
        # Ready-made summaries cannot be pooled, so the middle launch stands for all.
        ranked = sorted((part for part in parts if part.summary), key=lambda s: s.typical or 0)
        pooled = replace(ranked[len(ranked) // 2] if ranked else first)
    pooled.info = next((part.info for part in parts if part.info), "")
    pooled.problem = next((part.problem for part in parts if part.problem), "")
    return pooled


def _format(name: str) -> _Format:
    if name not in _ALL_FORMATS:
        raise InputError(f"unknown format {name!r}; use one of {', '.join(_FORMATS)}")
    return _ALL_FORMATS[name]


def _expected(path: Path, format: str) -> str:
    if format:
        return _format(format).expects
    if path.suffix.lower() in (".csv", ".xlsx"):
        return "; or ".join(item.expects for item in _FORMATS.values() if item.patterns == _CSV)
    return f"one of the formats {', '.join(_FORMATS)}"


def _detect(path: Path, reading: Reading) -> str:
    from benchplan._formats.detect import detect

    if path.exists() and not path.is_file():
        raise InputError.at(path, None, "a pipe can be read only once; save it to a file first")
    return detect(path, reading)


def _read_file(path: Path, format: str, reading: Reading, name: str) -> Measurements:
    reader = importlib.import_module(f"{__package__}.{_format(format).module}")
    result: Measurements = reader.read(path, reading, name)
    number_repeats(result.series)
    for series in result.series:
        if series.values and (reading.statistics or not series.summary):
            series.summary = summarize(series.values, reading.statistics)
            series.num_runs = len(series.values)
    return result


def _read_folder(folder: Path, reading: Reading, name: str) -> Measurements:
    budget = Budget(folder)
    results = []
    end_to_end = set()
    for path, format in _result_files(folder, reading).items():
        result = _read_file(path, format, reading, name)
        budget.spend("series", len(result.series), None)
        budget.spend("samples", sum(len(series.values) for series in result.series), None)
        if format in _CASE_FORMATS and path.parent != folder:
            items: list[Series | Check] = [*result.series, *result.checks]
            for item in items:
                item.params = {"case": path.parent.relative_to(folder).as_posix(), **item.params}
        if format == "op_summary":
            # The forward and the backward summary both carry each end-to-end time.
            keys = [(path.parent, identity(series), *series.values) for series in result.series]
            result.series = [
                series
                for series, key in zip(result.series, keys, strict=True)
                if key not in end_to_end or not end_to_end_kind(series.name)
            ]
            end_to_end.update(keys)
        results.append(result)
    return merge(results, reading.statistics)


def _result_files(folder: Path, reading: Reading) -> dict[Path, str]:
    """Returns the files to read and their formats, without those that repeat others' results."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    if reading.format and not result_patterns(reading.format):
        return {path: reading.format for path in paths if path.suffix.lower() in _LOG_ENDINGS}
    if reading.format:
        endings = tuple(Path(pattern).suffix for pattern in result_patterns(reading.format))
    else:
        endings = (*_LOG_ENDINGS, ".csv", ".json")
    formats = {path: _detect(path, reading) for path in paths if path.suffix.lower() in endings}
    wanted = {reading.format} if reading.format else set(formats.values()) - {""}
    if "stored" in wanted:
        wanted = {"stored"}
    elif "profiler" in wanted:
        wanted.discard("op_summary")
    return {path: format for path, format in formats.items() if format in wanted}
