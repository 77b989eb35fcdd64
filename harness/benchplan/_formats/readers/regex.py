"""Any output in whose lines the plan's `pattern` finds numbers."""

from __future__ import annotations

import re
from collections.abc import Hashable

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._formats.format import NAME, UNIT, VALUE, Format, LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.samples import Budget, to_number
from benchplan._formats.table import plain_number
from benchplan._model.case import Reading
from benchplan._model.matching import identity
from benchplan._model.series import Measurements, Series
from benchplan._model.units import conversion

# What shows that a number began before the group, or goes on after it.
_DIGITS_BEFORE = re.compile(r"(\d\.?|\d[eE][+-]?)$")
_MORE_BEFORE = re.compile(r"(\d,|(?<![\w.-])-|(?<![\w.])\.)$")
_DIGITS_AFTER = re.compile(r"\.?\d|[eE][+-]?\d")
_MORE_AFTER = re.compile(r",\d")
_CONTEXT = 3


class Regex(Format):
    expects = "a line that `pattern` matches"
    suffixes = LogFormat.suffixes
    in_output = True
    takes_any_file = True
    scales_units = True
    options = ("pattern",)

    def read(self, source: Source, reading: Reading) -> Measurements:
        pattern = re.compile(reading.pattern)
        budget = Budget(source.path)
        found: dict[Hashable, Series] = {}
        # Nothing tells whether a line that is too long holds a result, so each is refused.
        for number, line in numbered_lines(source, [""]):
            for match in pattern.finditer(line.rstrip("\n")):
                if match[VALUE] is None:
                    continue
                sample = _blank_series(match)
                series = found.setdefault(identity(sample), sample)
                if series is sample:
                    budget.spend("series", 1, number)
                    budget.spend("characters", len(sample.title + sample.unit), number)
                budget.spend("samples", 1, number)
                try:
                    series.values.append(_value(match, conversion(sample.unit, series.unit)))
                except ValueError as error:
                    message = printable_line(f"{series.title:.200}: {error}; correct `pattern`")
                    raise InputError.at(source.path, number, message) from None
        return Measurements(list(found.values()))


def _blank_series(match: re.Match[str]) -> Series:
    groups = {name: text.strip() for name, text in match.groupdict("").items() if text.strip()}
    params = {name: text for name, text in groups.items() if name not in (VALUE, NAME, UNIT)}
    return Series(groups.get(NAME, VALUE), params, groups.get(UNIT, ""))


def _value(match: re.Match[str], scale: float) -> float:
    text = match[VALUE].strip()
    if _splits_a_number(match):
        shown = match.string[max(0, match.start(VALUE) - 20) : match.end(VALUE) + 20].strip()
        raise ValueError(f"{text!r:.40} is only part of the number in {shown!r:.80}")
    value = to_number(plain_number(text))
    if value is None or to_number(value * scale) is None:
        raise ValueError(f"{text!r:.40} is not a finite number with a plain decimal mark")
    return value * scale


def _splits_a_number(match: re.Match[str]) -> bool:
    """A comma or a sign beside the value is harmless if the pattern itself takes it."""
    line, text = match.string, match[VALUE]
    start, end = match.span(VALUE)
    before, after = line[max(0, start - _CONTEXT) : start], line[end : end + _CONTEXT]
    if not text[:1].isspace() and (
        _DIGITS_BEFORE.search(before) or (start == match.start() and _MORE_BEFORE.search(before))
    ):
        return True
    open_end = end == match.end() and "." not in text
    return not text[-1:].isspace() and bool(
        _DIGITS_AFTER.match(after) or (open_end and _MORE_AFTER.match(after))
    )


FORMAT = Regex()
