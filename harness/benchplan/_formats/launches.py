"""Finds what one launch left behind, and reads it in the case's format."""

from __future__ import annotations

from pathlib import Path

from benchplan._formats.format import FORMATS, NoResultsError, Source
from benchplan._formats.reading import pool_files, read, read_source, require_results
from benchplan._model.case import Reading
from benchplan._model.report import COLLECTED_FOLDER
from benchplan._model.series import Measurements


def reads_output(reading: Reading) -> bool:
    """Whether the measurements are in what the workload prints."""
    return FORMATS.get(reading.format).in_output and not reading.files


def read_launch(
    reading: Reading, workload: str, results: Path, output: Path, seconds: float | None
) -> Measurements:
    """Raises NoResultsError if it reported nothing, and InputError for what cannot be read."""
    format = FORMATS.get(reading.format)
    if format.result_file or not format.in_files:
        source = Source(results / format.result_file, workload, seconds=seconds)
        return read_source(source, format, reading)
    if reads_output(reading):
        printed = read_source(Source(output, workload, True, seconds), format, reading)
        return require_results(printed, output, reading.format)
    if not reading.files:
        return read(results, reading, workload)
    paths = sorted(results.glob(f"{COLLECTED_FOLDER}/*"))
    if not paths:
        raise NoResultsError(f"the workload wrote no result file like {', '.join(reading.files)}")
    if len(paths) == 1:
        return read(paths[0], reading, workload)
    # Several profiler logs are told apart, and their operators found, by their own names.
    return pool_files([read(path, reading) for path in paths], reading)
