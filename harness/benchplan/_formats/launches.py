"""Finds what one launch left behind, and reads it in the case's format."""

from __future__ import annotations

from pathlib import Path

from benchplan._formats.folders import Part, joined
from benchplan._formats.format import FORMATS, NoResultsError, Source
from benchplan._formats.reading import read, read_source, require_results, result_files
from benchplan._formats.samples import FirstUnits
from benchplan._model.case import Reading
from benchplan._model.report import COLLECTED_FOLDER, LOG_FILE
from benchplan._model.series import Measurements


def reads_output(reading: Reading, results: Path | None = None) -> bool:
    """Whether the measurements are in what the workload prints. Without `results`: may be."""
    format = FORMATS.get(reading.format)
    if not format.in_output or reading.files:
        return False
    if results is None or not format.in_results:
        return True
    return all(path.name == LOG_FILE for path in result_files(results, reading))


class LaunchReader:
    """Reads the launches of one case."""

    def __init__(self, reading: Reading, workload: str) -> None:
        self._reading, self._workload = reading, workload
        self._format = FORMATS.get(reading.format)
        self._units = FirstUnits()

    def read(self, results: Path, output: Path, seconds: float | None) -> Measurements:
        """Raises NoResultsError if it reported nothing, and InputError for what cannot be read."""
        measured = self._read(results, output, seconds)
        return self._units.applied(measured) if self._format.scales_units else measured

    def _read(self, results: Path, output: Path, seconds: float | None) -> Measurements:
        reading, workload, format = self._reading, self._workload, self._format
        if format.result_file or not format.in_files:
            source = Source(results / format.result_file, workload, seconds=seconds)
            return read_source(source, format, reading)
        if reading.files:
            return self._read_collected(results / COLLECTED_FOLDER)
        source = Source(output, workload, True, seconds)
        if format.in_output and not format.in_results:
            return require_results(read_source(source, format, reading), output, reading)
        try:
            return read(results, reading, workload)
        except NoResultsError:
            # A folder that is judged afterwards may have no log.
            if not (format.in_output and output.exists()):
                raise
        return require_results(read_source(source, format, reading), results, reading)

    def _read_collected(self, folder: Path) -> Measurements:
        reading = self._reading
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        if not paths:
            patterns = ", ".join(reading.files)
            raise NoResultsError(f"the workload wrote no result file like {patterns}")
        if len(paths) == 1:
            return read(paths[0], reading, self._workload)
        # Several profiler logs are told apart, and their operators found, by their own names.
        parts = (Part(path, self._format, read(path, reading)) for path in paths)
        return joined(folder, parts, reading)
