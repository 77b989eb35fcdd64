"""Plain JSON lines: observer records without a marker, among any other output."""

from __future__ import annotations

from benchplan._formats.format import LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import Collector, is_record, parse_object
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


class JsonLines(LogFormat):
    expects = "lines of JSON with type, metric, unit and value"
    has_checks = True

    def sniff(self, line: str, reading: Reading) -> bool:
        return "{" in line and is_record(parse_object(line)[0])

    def read(self, source: Source, reading: Reading) -> Measurements:
        collector = Collector(source.path)
        for number, text in numbered_lines(source, ['"metric"', '"NET"', '"check"']):
            while "{" in text:
                record, rest = parse_object(text)
                if rest == text and _looks_like_record(text):
                    raise collector.refuse_broken(text, number)
                collector.add(record, number)
                text = rest if is_record(record) else ""
        return collector.measurements()


def _looks_like_record(text: str) -> bool:
    """Without a marker, only this tells a broken record from other text with a brace."""
    fields = text.partition("{")[2]
    return text.lstrip().startswith('{"') or '"metric"' in fields or fields.startswith('"check"')


FORMAT = JsonLines()
