"""PyTorch profiler logs: for each configuration, the operator's forward and backward time."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.format import LogFormat, Source
from benchplan._formats.profiler_log import (
    CPU_HEADING,
    END_TO_END_LINE,
    Block,
    ProfilerRow,
    is_heading,
    read_blocks,
)
from benchplan._formats.samples import Budget, timed, to_number
from benchplan._model import operators
from benchplan._model.case import Reading
from benchplan._model.series import Measurements, Series

# PyTorch's own variants of one operator, best first. Any other prefix makes another operator.
_VARIANTS = ("{}", "_{}", "native_{}", "_native_{}", "cudnn_{}", "miopen_{}", "mkldnn_{}", "{}_")
_NAMESPACE = re.compile(r"^\w+::")
_ELLIPSIS = "..."
_OPERATORS_FILE = "profiler_operators.json"


class Profiler(LogFormat):
    expects = "PyTorch profiler tables"
    supersedes = ("op_summary",)

    def sniff(self, line: str, reading: Reading) -> bool:
        return is_heading(line) or ("E2E" in line and bool(END_TO_END_LINE.search(line)))

    def write_summaries(self, series: list[Series], folder: Path) -> list[Path]:
        from benchplan._formats.op_summary_writer import write_op_summaries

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
    from importlib.resources import files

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
