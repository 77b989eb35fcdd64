"""Reads a file or a folder, in any format, into series and checks."""

from __future__ import annotations

from collections.abc import Hashable
from fnmatch import fnmatchcase
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._formats.format import FORMATS, Format, NoResultsError, Source, file_formats
from benchplan._formats.samples import Budget
from benchplan._model.case import Reading
from benchplan._model.matching import identity, number_repeats
from benchplan._model.pooling import pool
from benchplan._model.report import CONTROL_FOLDER, LOG_FILE
from benchplan._model.series import Check, Measurements, Series
from benchplan._model.statistics import check_names, summarize


def read(path: Path, reading: Reading | None = None, name: str = "") -> Measurements:
    """Reads a file, or the results among a folder's files. Finding nothing is an error.

    Args:
        reading: None, or an empty `format`, detects the format.
        name: The case name of a profiler log, in place of the file's stem.
    """
    reading = reading or Reading()
    try:
        check_names(reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None
    if reading.format and reading.format not in FORMATS.names():
        known = ", ".join(file_formats())
        raise InputError(f"unknown format {reading.format!r}; use one of {known}")
    if path.is_dir():
        format, result = reading.format, _read_folder(path, reading, name)
    else:
        format = reading.format or _detect(path, reading)
        result = _read_saved(path, format, reading, name) if format else Measurements()
    return require_results(result, path, format)


def read_source(source: Source, format: Format, reading: Reading) -> Measurements:
    result = format.read(source, reading)
    number_repeats(result.series)
    for series in result.series:
        if series.values and (reading.statistics or not series.summary):
            series.summary = summarize(series.values, reading.statistics)
            series.num_runs = len(series.values)
    return result


def require_results(result: Measurements, path: Path, format: str) -> Measurements:
    if not result.series and not result.checks:
        raise NoResultsError.at(path, None, f"no results found; expected {_expected(path, format)}")
    return result


def pool_files(parts: list[Measurements], reading: Reading) -> Measurements:
    try:
        return pool(parts, reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None


def _expected(path: Path, format: str) -> str:
    if format:
        return FORMATS.get(format).expects
    if path.suffix.lower() in (".csv", ".xlsx"):
        tables = [item for item in FORMATS.all().values() if ".csv" in item.suffixes]
        return "; or expected ".join(item.expects for item in tables)
    return f"one of the formats {', '.join(file_formats())}"


def _detect(path: Path, reading: Reading) -> str:
    from benchplan._formats.detect import detect

    return detect(path, reading)


def _read_saved(path: Path, format: str, reading: Reading, name: str) -> Measurements:
    source = Source(path, name, is_output=path.name == LOG_FILE)
    result = read_source(source, FORMATS.get(format), reading)
    if result.exception is not None:
        message = f"the workload failed: {printable_line(result.exception)}; run it again"
        raise InputError.at(path, 1, message)
    return result


def _read_folder(folder: Path, reading: Reading, name: str) -> Measurements:
    budget = Budget(folder)
    results = []
    seen: set[Hashable] = set()
    for path, format_name in _result_files(folder, reading).items():
        format = FORMATS.get(format_name)
        result = _read_saved(path, format_name, reading, name)
        budget.spend("series", len(result.series), None)
        budget.spend("samples", sum(len(series.values) for series in result.series), None)
        if format.one_case_a_folder and path.parent != folder:
            items: list[Series | Check] = [*result.series, *result.checks]
            for item in items:
                item.params = {"case": path.parent.relative_to(folder).as_posix(), **item.params}
        result.series = _without_repeats(result.series, format, path.parent, seen)
        results.append(result)
    return pool_files(results, reading)


def _without_repeats(
    series_list: list[Series], format: Format, folder: Path, seen: set[Hashable]
) -> list[Series]:
    kept = []
    for series in series_list:
        if format.is_repeated_across_files(series):
            key = (folder, identity(series), *series.values)
            if key in seen:
                continue
            seen.add(key)
        kept.append(series)
    return kept


def _result_files(folder: Path, reading: Reading) -> dict[Path, str]:
    """Returns the files to read and their formats, without those that repeat others' results."""
    chosen = [FORMATS.get(reading.format)] if reading.format else list(FORMATS.all().values())
    suffixes = {suffix for format in chosen for suffix in format.suffixes}
    # Beside a run's log, this folder is the other side's.
    controls = {log.parent / CONTROL_FOLDER for log in folder.rglob(LOG_FILE)}
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes and path.is_file() and not path.name.startswith(".")
        if controls.isdisjoint(path.parents)
    ]
    if reading.format and chosen[0].in_output:
        return dict.fromkeys(paths, reading.format)
    formats = {path: _detect(path, reading) for path in paths}
    wanted = {reading.format} if reading.format else _not_superseded(set(formats.values()) - {""})
    return {path: format for path, format in formats.items() if format in wanted}


def _not_superseded(names: set[str]) -> set[str]:
    return {
        name
        for name in names
        if not any(
            fnmatchcase(name, pattern)
            for other in names - {name}
            for pattern in FORMATS.get(other).supersedes
        )
    }
