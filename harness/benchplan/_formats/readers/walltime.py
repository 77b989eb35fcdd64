"""The time from a launch's start to its exit."""

from __future__ import annotations

from benchplan._formats.format import Format, Source
from benchplan._model.case import Reading
from benchplan._model.series import EXECUTION, Measurements, Series


class WallTime(Format):
    expects = "a launch to time"
    in_files = False
    series_names = (EXECUTION,)

    def read(self, source: Source, reading: Reading) -> Measurements:
        if source.seconds is None:
            return Measurements()
        return Measurements([Series(EXECUTION, unit="s", values=[source.seconds])])


FORMAT = WallTime()
