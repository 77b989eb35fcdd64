"""Observer logs: a marker, then a JSON record."""

from __future__ import annotations

from pathlib import Path

from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import Collector, entries, parse_object
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


def markers(reading: Reading) -> tuple[str, ...]:
    return (reading.marker,) if reading.marker else ("PyTorchObserver", "Caffe2Observer")


def read(path: Path, reading: Reading, name: str) -> Measurements:
    collector = Collector(path)
    known = markers(reading)
    for number, line in numbered_lines(path, known):
        for marker in known:
            if marker in line:
                _read_line(collector, line.partition(marker)[2], marker, number)
    return collector.measurements()


def _read_line(collector: Collector, text: str, marker: str, number: int) -> None:
    if "{" not in text and text.strip():
        return  # Prose that names the marker.
    # Threads can print several records on one line.
    while True:
        record, rest = parse_object(text)
        found = entries(record)
        if not found:
            raise collector.refuse_broken(text, number)
        for name, entry in found:
            collector.add(name, entry, number)
        if marker not in rest:
            return
        text = rest.partition(marker)[2]
