"""Plain JSON lines: observer records without a marker, among any other output."""

from __future__ import annotations

from pathlib import Path

from benchplan._formats.lines import numbered_lines
from benchplan._formats.records import Collector, entries, parse_object
from benchplan._model.case import Reading
from benchplan._model.series import Measurements


def read(path: Path, reading: Reading, name: str) -> Measurements:
    collector = Collector(path)
    for number, text in numbered_lines(path, ['"metric"', '"NET"']):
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
