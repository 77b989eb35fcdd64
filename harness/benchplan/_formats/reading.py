"""Reads a file or a folder, in any format, into series and checks."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._formats.folders import Part, joined
from benchplan._formats.format import (
    FORMATS,
    Format,
    NoResultsError,
    Source,
    TableFormat,
    file_formats,
    is_user_file,
)
from benchplan._model.case import Reading
from benchplan._model.matching import matches, number_repeats
from benchplan._model.report import CONTROL_FOLDER, LOG_FILE
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import check_names, summarize


def read(path: Path, reading: Reading | None = None, name: str = "") -> Measurements:
    """Reads a file, or the results among a folder's files. Finding nothing is an error.

    Args:
        reading: None, or an empty `format`, detects the format.
        name: The case name of a profiler log, in place of the file's stem.
    """
    reading = reading or Reading()
    _check(reading)
    if path.is_dir():
        files = result_files(path, reading).items()
        parts = (_read_saved(file, format, reading, name) for file, format in files)
        return require_results(joined(path, parts, reading), path, reading)
    format = reading.format or _detect(path, reading)
    result = _read_saved(path, format, reading, name).measured if format else Measurements()
    return require_results(result, path, reading, format)


def read_source(source: Source, format: Format, reading: Reading) -> Measurements:
    result = format.read(source, reading)
    number_repeats(result.series)
    for series in result.series:
        if series.values and (reading.statistics or not series.summary):
            series.summary = summarize(series.values, reading.statistics)
            series.num_runs = len(series.values)
        if series.aside and format.has_side_figures:
            series.aside = not _is_asked_for(series, reading)
    return result


def require_results(
    result: Measurements, path: Path, reading: Reading, detected: str = ""
) -> Measurements:
    if result.series or result.checks:
        return result
    expected = _expected(path, detected or reading.format)
    raise NoResultsError.at(
        path, None, f"no results found; expected {expected}{_hint(path, reading)}"
    )


def result_files(folder: Path, reading: Reading) -> dict[Path, str]:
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
    if reading.format and chosen[0].takes_any_file:
        return dict.fromkeys(paths, reading.format)
    formats = _with_neighbours({path: _detect(path, reading) for path in paths})
    wanted = {reading.format} if reading.format else _not_superseded(set(formats.values()) - {""})
    return {path: format for path, format in formats.items() if format in wanted}


def _check(reading: Reading) -> None:
    try:
        check_names(reading.statistics)
    except ValueError as error:
        raise InputError(str(error)) from None
    if reading.format and not (is_user_file(reading.format) or reading.format in FORMATS.names()):
        known = ", ".join(file_formats())
        raise InputError(f"unknown format {reading.format!r}; use one of {known}, or a .py file")


def _is_asked_for(series: Series, reading: Reading) -> bool:
    """A pattern asks for a side figure by ending with its word, as `* cpu_time` does."""
    word = series.name.rpartition(" ")[2]
    patterns = (*reading.metrics, *reading.direction)
    return any(text.endswith(word) and matches(series, text) for text in patterns)


def _expected(path: Path, format: str) -> str:
    if format:
        return FORMATS.get(format).expects
    if path.suffix.lower() in (".csv", ".xlsx"):
        tables = [item for item in FORMATS.all().values() if ".csv" in item.suffixes]
        known = "; or expected ".join(item.expects for item in tables if not item.options)
        return f"{known}. For any other table, choose the format `csv` and name its columns"
    return f"one of the formats {', '.join(file_formats())}"


def _hint(path: Path, reading: Reading) -> str:
    """Names the format that is there, where another was asked for."""
    if not reading.format:
        return ""
    try:
        found = result_files(path, Reading()) if path.is_dir() else {path: _detect(path, Reading())}
    except InputError:
        return ""
    others = set(found.values()).intersection(file_formats()) - {reading.format}
    return f", but what is there has the format {min(others)}" if others else ""


def _detect(path: Path, reading: Reading) -> str:
    from benchplan._formats.detect import detect

    return detect(path, reading)


def _read_saved(path: Path, format_name: str, reading: Reading, name: str) -> Part:
    format = FORMATS.get(format_name)
    result = read_source(Source(path, name, is_output=path.name == LOG_FILE), format, reading)
    if result.exception is not None:
        message = f"the workload failed: {printable_line(result.exception)}; run it again"
        raise InputError.at(path, 1, message)
    return Part(path, format, result)


def _with_neighbours(formats: dict[Path, str]) -> dict[Path, str]:
    """Where only the look of its numbers marks a table, it speaks for those beside it too."""
    unmarked = {
        (path.parent, path.suffix): name
        for path, name in formats.items()
        if name and isinstance(format := FORMATS.get(name), TableFormat) and format.takes_any_file
    }
    return {
        path: name or unmarked.get((path.parent, path.suffix), "") for path, name in formats.items()
    }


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
