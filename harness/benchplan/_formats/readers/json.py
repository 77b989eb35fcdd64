"""Plain JSON lines: observer records without a marker, among any other output."""

from __future__ import annotations

from benchplan._formats.format import LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import Collector, entries, parse_object
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


class JsonLines(LogFormat):
    expects = "lines of JSON with type, metric, unit and value"
    free_form = True

    def sniff(self, line: str, reading: Reading) -> bool:
        return "{" in line and bool(entries(parse_object(line)[0]))

    def read(self, source: Source, reading: Reading) -> Measurements:
        collector = Collector(source.path)
        for number, text in numbered_lines(source, ['"metric"', '"NET"']):
            while "{" in text:
                record, rest = parse_object(text)
                if rest == text and _looks_like_record(text):
                    raise collector.refuse_broken(text, number)
                found = entries(record)
                for series_name, entry in found:
                    collector.add(series_name, entry, number)
                text = rest if found else ""
        return collector.measurements()


def _looks_like_record(text: str) -> bool:
    """Without a marker, only this tells a broken record from other text with a brace."""
    return text.lstrip().startswith('{"') or '"metric"' in text.partition("{")[2]


FORMAT = JsonLines()
