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

CPU_HEADING = "CPU time avg"
_MAX_NAME = 1000
_RULE = "-" * 10
_GAP = re.compile(r"\s{2,}|\t")
_NAME_END = re.compile(r"\s(?=(?:[\d.]+|nan)%)")
_TIME = re.compile(r"(\d+(?:\.\d+)?)(ns|us|ms|s)")
_SHAPE = re.compile(r"shape\s*[:=]")
END_TO_END_LINE = re.compile(rf"({'|'.join(operators.END_TO_END)}) time\s*:(.*)")


@dataclass
class ProfilerRow:
    """Average times in microseconds. `device` is None in a table without device columns."""

    name: str
    cpu: float
    device: float | None


@dataclass
class Block:
    """`header` is empty for a table without one. `end_to_end` holds seconds, as printed."""

    line: int
    header: dict[str, str]
    rows: list[ProfilerRow] = field(default_factory=list)
    end_to_end: dict[str, str] = field(default_factory=dict)


def read_blocks(source: Source) -> Iterator[Block]:
    lines = numbered_lines(source, [CPU_HEADING])
    block = None
    for number, line in lines:
        if CPU_HEADING in line and "Name" in line:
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
    averages = [index for index, text in enumerate(headings) if text.endswith(" time avg")]
    # The width of whatever a CI system puts before each line, such as the time.
    margin = None
    for number, line in lines:
        if line.rstrip().endswith(_RULE):
            if margin is not None:
                return
            margin = line.index(_RULE)
        elif margin is not None and (end := _NAME_END.search(line, margin)):
            cells = _GAP.split(line[end.end() :].strip())
            times = [_microseconds(cells[index]) for index in averages if index < len(cells)]
            if not times or len(times) < len(averages) or None in times:
                message = "a profiler row is cut off or mixed with other output; run it again"
                raise InputError.at(path, number, message)
            name = line[margin : end.start()].strip()[:_MAX_NAME]
            rows.append(ProfilerRow(name, times[0] or 0.0, times[1] if times[1:] else None))
            if len(rows) > MAX_SERIES:
                message = f"more than {MAX_SERIES:,} rows follow one header; set `row_limit`"
                raise InputError.at(path, number, message)
        elif CPU_HEADING in line:
            break
    raise InputError.at(path, start, "this profiler table is cut off; run the benchmark again")


def _microseconds(cell: str) -> float | None:
    found = _TIME.fullmatch(cell)
    # Rounded to the printed digits, so that 1.001ms is 1001 and not 1000.9999999999999.
    return round(float(found[1]) * conversion(found[2], operators.UNIT), 6) if found else None
