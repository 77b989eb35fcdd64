"""Splits a PyTorch profiler log into blocks: a header, a table and end-to-end times."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import Source
from benchplan._formats.lines import numbered_lines
from benchplan._model import operators
from benchplan._model.series import MAX_SERIES
from benchplan._model.units import conversion

AVERAGE = " time avg"
CPU_HEADING = f"CPU{AVERAGE}"
_CALLS, _OVERLOAD, _SHAPES = "# of Calls", "Overload Name", "Input Shapes"
_MAX_NAME = 1000
_RULE = "-" * 10
_GAP = re.compile(r"\s{2,}|\t")
_NUMBER = re.compile(r"-?\d")
# An asynchronous event has a bare 0, and a table without any time has NaN.
_SHARE = re.compile(r"-?([\d.]+|nan|inf)%|0|NaN")
_MEASURE = re.compile(r"-?([\d.]+|nan)(%|[num]?s\b)")
_TIME = re.compile(r"(-?\d+(?:\.\d+)?)(ns|us|ms|s)")
_HEADING = re.compile(rf"\s(Self [A-Z]+|[A-Z]+ total|[A-Z]+{AVERAGE})\s")
_SHAPE = re.compile(r"shape\s*[:=]")
END_TO_END_LINE = re.compile(rf"({'|'.join(operators.END_TO_END)}) time\s*:(.*)")


@dataclass
class ProfilerRow:
    """Average times in microseconds. One is None if the table has no column for it."""

    name: str
    cpu: float | None
    device: float | None
    input_shapes: str


@dataclass
class Block:
    """`header` is empty for a table without one. `end_to_end` holds seconds, as printed."""

    line: int
    header: dict[str, str]
    rows: list[ProfilerRow] = field(default_factory=list)
    end_to_end: dict[str, str] = field(default_factory=dict)


def is_heading(line: str) -> bool:
    if "Name" not in line or not (AVERAGE in line or _CALLS in line):
        return False
    return CPU_HEADING in line or bool(_HEADING.search(line))


def read_blocks(source: Source) -> Iterator[Block]:
    lines = numbered_lines(source, [CPU_HEADING])
    block = None
    for number, line in lines:
        if is_heading(line):
            if block is None or (block.rows and not block.header):
                yield from [block] if block else []
                block = Block(number, {})
            _read_table(source.path, line, number, lines, block.rows)
        elif "shape" in line and (header := _header(line)):
            yield from [block] if block else []
            block = Block(number, header)
        elif block and "E2E" in line and (found := END_TO_END_LINE.search(line)):
            block.end_to_end[found[1]] = found[2].strip()
    yield from [block] if block else []


def _header(line: str) -> dict[str, str]:
    shape = _SHAPE.search(line)
    # A warning may mention a shape too, but neither first nor in a list of parameters.
    if not shape or (line[: shape.start()].strip() and ";" not in line):
        return {}
    pieces = [*line[: shape.start()].split(";")[:-1], *line[shape.start() :].split(";")]
    header = {}
    for piece in pieces:
        key, _, value = piece.partition(":" if ":" in piece else "=")
        if key.strip() and value.strip():
            header[operators.parameter_name(key)] = value.strip()
    return header


def _read_table(
    path: Path, heading: str, start: int, lines: Iterator[tuple[int, str]], rows: list[ProfilerRow]
) -> None:
    headings = _GAP.split(heading.partition("Name")[2].strip())
    if not any(text.endswith(AVERAGE) for text in headings):
        message = f"this profiler table has no column such as `{CPU_HEADING}`; print it whole"
        raise InputError.at(path, start, message)
    # The width of whatever a CI system puts before each line, such as the time.
    margin = None
    for number, line in lines:
        if line.rstrip().endswith(_RULE):
            if margin is not None:
                return
            margin = line.index(_RULE)
        elif is_heading(line):
            break
        elif margin is not None:
            cells = _GAP.split(line[margin:].strip())
            if row := _row(cells, headings):
                rows.append(row)
            elif any(map(_MEASURE.match, cells[1:])):
                message = "a profiler row is cut off or mixed with other output; run it again"
                raise InputError.at(path, number, message)
            if len(rows) > MAX_SERIES:
                message = f"more than {MAX_SERIES:,} rows follow one header; set `row_limit`"
                raise InputError.at(path, number, message)
    raise InputError.at(path, start, "this profiler table is cut off; run the benchmark again")


def _row(cells: list[str], headings: list[str]) -> ProfilerRow | None:
    """A name may hold gaps and percentages, so it ends where the cells suit their headings."""
    columns = [heading for heading in headings if heading != _OVERLOAD]
    averages = [heading for heading in columns if heading.endswith(AVERAGE)]
    needed = columns[: columns.index(averages[-1]) + 1]
    for first in range(1, len(cells) - len(needed) + 1):
        if all(map(_suits, cells[first : first + len(needed)], needed)):
            break
    else:
        return None
    named = dict(zip(columns, cells[first:], strict=False))
    # An operator's overload, which may be blank, stands between its name and the numbers.
    name = cells[0] if _OVERLOAD in headings else "  ".join(cells[:first])
    devices = [_microseconds(named[heading]) for heading in averages if heading != CPU_HEADING]
    return ProfilerRow(
        name[:_MAX_NAME],
        _microseconds(named.get(CPU_HEADING, "")),
        devices[0] if devices else None,
        named.get(_SHAPES, "")[:_MAX_NAME],
    )


def _suits(cell: str, heading: str) -> bool:
    if heading.endswith("%"):
        return bool(_SHARE.fullmatch(cell))
    return bool(_TIME.fullmatch(cell) if heading.endswith(AVERAGE) else _NUMBER.match(cell))


def _microseconds(cell: str) -> float | None:
    found = _TIME.fullmatch(cell)
    # Rounded to the printed digits, so that 1.001ms is 1001 and not 1000.9999999999999.
    return round(float(found[1]) * conversion(found[2], operators.UNIT), 6) if found else None
