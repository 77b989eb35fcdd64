"""Finds what one launch left behind, and reads it in the case's format.

`reading` brings in every kind of reader, so only a format whose file must be looked for imports it.
"""

from __future__ import annotations

from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._formats.format import FORMATS, NoResultsError, Source, read_source
from benchplan._formats.readers import bench
from benchplan._formats.samples import FirstUnits
from benchplan._model.case import Reading
from benchplan._model.matching import identity
from benchplan._model.observation import TURNS_FILE
from benchplan._model.report import LOG_FILE
from benchplan._model.series import Measurements


def reads_output(reading: Reading, results: Path | None = None) -> bool:
    """Whether the measurements are in what the workload prints. Without `results`: may be."""
    format = FORMATS.get(reading.format)
    if not format.in_output or reading.files:
        return False
    if results is None or not format.in_results:
        return True
    from benchplan._formats.reading import result_files

    return all(path.name == LOG_FILE for path in result_files(results, reading))


class LaunchReader:
    """Reads the launches of one case."""

    def __init__(self, reading: Reading, workload: str) -> None:
        self._reading, self._workload = reading, workload
        self._format = FORMATS.get(reading.format)
        self._units = FirstUnits()

    def read(self, results: Path, output: Path, seconds: float | None) -> Measurements:
        """Raises NoResultsError if it reported nothing, and InputError for what cannot be read."""
        if (results / TURNS_FILE).exists():
            return self._read_adapted(results, output, seconds)
        measured = self._read(results, output, seconds)
        return self._units.applied(measured) if self._format.scales_units else measured

    def _read_adapted(self, results: Path, output: Path, seconds: float | None) -> Measurements:
        """The tool's files name the series. Ours adds checks, and samples taken in turns."""
        try:
            ours = read_source(Source(results / TURNS_FILE), bench.FORMAT, self._reading)
        except NoResultsError:
            return self._read(results, output, seconds)
        try:
            theirs = self._read(results, output, seconds)
        except InputError as error:
            if isinstance(error, NoResultsError) or ours.checks:
                return ours
            raise
        timed = {identity(series): series for series in ours.series}
        in_turns = any(series.in_turns for series in ours.series)
        series = [timed.get(identity(s)) or replace(s, in_turns=in_turns) for s in theirs.series]
        return Measurements(series, ours.checks)

    def _read(self, results: Path, output: Path, seconds: float | None) -> Measurements:
        reading, workload, format = self._reading, self._workload, self._format
        if format.result_file or not format.in_files:
            source = Source(results / format.result_file, workload, seconds=seconds)
            return read_source(source, format, reading)
        from benchplan._formats.reading import read_launch

        return read_launch(results, Source(output, workload, True, seconds), reading)
