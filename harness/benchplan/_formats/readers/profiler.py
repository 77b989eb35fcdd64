"""PyTorch profiler logs: for each configuration, the operator's forward and backward time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.readers.op_summary import write_op_summaries
from benchplan._formats.samples import Budget, timed, to_number
from benchplan._model import operators
from benchplan._model.case import Reading
from benchplan._model.series import MAX_SERIES, Measurements, Series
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

# PyTorch's own variants of one operator, best first. Any other prefix makes another operator.
_VARIANTS = ("{}", "_{}", "native_{}", "_native_{}", "cudnn_{}", "miopen_{}", "mkldnn_{}", "{}_")
_NAMESPACE = re.compile(r"^\w+::")
_ELLIPSIS = "..."
_OPERATORS_FILE = "profiler_operators.json"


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


class Profiler(LogFormat):
    expects = "PyTorch profiler tables"
    supersedes = ("op_summary",)

    def sniff(self, line: str, reading: Reading) -> bool:
        return is_heading(line) or ("E2E" in line and bool(END_TO_END_LINE.search(line)))

    def write_summaries(self, series: list[Series], folder: Path) -> list[Path]:
        return write_op_summaries(series, folder)

    def read(self, source: Source, reading: Reading) -> Measurements:
        case = source.name or source.path.stem
        budget = Budget(source.path)
        series = []
        any_table = False
        for block in read_blocks(source):
            any_table = any_table or bool(block.rows)
            on_device = _takes_device_time(block, reading.profiler_time, source.path)
            for item in _block_series(block, case, reading.profiler_row, on_device):
                budget.spend("series", 1, block.line)
                budget.spend("characters", len(item.title) + len(item.problem), block.line)
                series.append(item)
        if not any_table:
            # The script was told to time end to end only.
            series = [item for item in series if operators.end_to_end_kind(item.name)]
        return Measurements(series)


def _takes_device_time(block: Block, clock: str, path: Path) -> bool:
    has_device = any(row.device is not None for row in block.rows)
    if clock == "device" and block.rows and not has_device:
        message = (
            "device time was asked for, but this table has CPU columns only; "
            "profile the device's activity, or ask for `cpu` time"
        )
        raise InputError.at(path, block.line, message)
    if clock == "cpu" and any(row.cpu is None for row in block.rows):
        message = f"CPU time was asked for, but this table has no column `{CPU_HEADING}`; print it"
        raise InputError.at(path, block.line, message)
    return has_device and clock != "cpu"


def _block_series(block: Block, case: str, wanted: str, on_device: bool) -> Iterator[Series]:
    if wanted:
        yield from _operator_series(block, case, [wanted], "backward" in wanted.lower(), on_device)
    else:
        yield from _operator_series(block, case, _candidates(case, False), False, on_device)
        if block.header.get(operators.BACKWARD, "false").lower() not in ("false", "0", "none"):
            yield from _operator_series(block, case, _candidates(case, True), True, on_device)
    for kind, text in block.end_to_end.items():
        seconds = to_number(text)
        time = text if seconds is None else seconds * 1e6
        yield timed(f"{case} {kind}", operators.configuration(block.header), operators.UNIT, [time])


def _operator_series(
    block: Block, case: str, candidates: list[str], backward: bool, on_device: bool
) -> Iterator[Series]:
    """An operator has several rows in a table that is grouped by input shape or by stack."""

    def time_of(row: ProfilerRow) -> float | None:
        return row.device if on_device else row.cpu

    found = [(operator, row) for operator in candidates for row in _rows_of(operator, block.rows)]
    with_time = [(operator, row) for operator, row in found if time_of(row)]
    operator, best = (*with_time, *found, (candidates[0], None))[0]
    params = operators.configuration(block.header)
    params.update({operators.OPERATOR: operator, operators.BACKWARD: str(backward)})
    if best is None:
        yield Series(case, params, operators.UNIT, problem=_absence(block, operator))
    elif backward and on_device and not with_time:
        # Some gradients pass straight through, as that of `remainder` does.
        yield Series(case, params, operators.UNIT, info=f"{operator} launches no device kernel")
    else:
        for row in [row for row in block.rows if row.name == best.name and time_of(row)] or [best]:
            shapes = {operators.INPUT_SHAPES: row.input_shapes} if row.input_shapes else {}
            yield timed(case, {**params, **shapes}, operators.UNIT, [time_of(row)])


def _absence(block: Block, operator: str) -> str:
    if not block.rows:
        return f"no profiler table follows the header in line {block.line}"
    first = ", ".join(row.name for row in block.rows[:5])
    return f"the table has no row {operator}; set `profiler_row` to one such as {first}"


def _rows_of(operator: str, rows: list[ProfilerRow]) -> list[ProfilerRow]:
    """Returns the rows that time `operator`, best first."""
    spellings = [variant.format(operator) for variant in _VARIANTS]
    ranked = []
    for row in rows:
        shortened = row.name.endswith(_ELLIPSIS) and operator.startswith(row.name[:-3])
        name = operator if shortened or row.name == operator else _NAMESPACE.sub("", row.name)
        if name in spellings:
            ranked.append((spellings.index(name), row))
    return [row for _, row in sorted(ranked, key=lambda item: item[0])]


@cache
def _candidates(case: str, backward: bool) -> list[str]:
    """Returns the operators that may stand for a case, best first."""
    base = re.split(r"[./]", case)[-1]
    text = files("benchplan._formats").joinpath(_OPERATORS_FILE).read_text(encoding="utf-8")
    known: dict[str, list[str]] = json.loads(text)["backward" if backward else "forward"]
    keys = [key for key in known if re.search(rf"(?<![a-z]){key}(?![a-z])", base)]
    listed = known[max(keys, key=len)] if keys else []
    if not backward:
        return [*listed, base]
    node = "".join(word.capitalize() for word in base.split("_"))
    return [*listed, f"{base}_backward", f"{base}_backward_data", f"{node}Backward0"]


FORMAT = Profiler()
