"""Observer logs: a marker, then a JSON record."""

from __future__ import annotations

from benchplan._formats.format import LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import Collector, is_record, parse_object
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


class Observer(LogFormat):
    expects = "lines with the marker and a JSON record"
    has_checks = True
    # A workload may print a profile, or other JSON, beside its records.
    decisive = True

    def telltales(self, reading: Reading) -> tuple[str, ...]:
        return (reading.marker,) if reading.marker else ("PyTorchObserver", "Caffe2Observer")

    def sniff(self, line: str, reading: Reading) -> bool:
        return "{" in line and any(marker in line for marker in self.telltales(reading))

    def read(self, source: Source, reading: Reading) -> Measurements:
        collector = Collector(source.path)
        known = self.telltales(reading)
        for number, line in numbered_lines(source, known):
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
        if not is_record(record):
            raise collector.refuse_broken(text, number)
        collector.add(record, number)
        if marker not in rest:
            return
        text = rest.partition(marker)[2]


FORMAT = Observer()
