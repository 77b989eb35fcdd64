"""The table that nccl-tests print: a time and two bandwidths for each size, and `#wrong`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from benchplan._base.errors import InputError
from benchplan._formats.format import LogFormat, Source
from benchplan._formats.lines import numbered_lines
from benchplan._formats.samples import (
    Budget,
    aside,
    checked,
    gathered,
    measured,
    timed,
    to_number,
)
from benchplan._model.case import Reading
from benchplan._model.series import Check, Measurements, Series

_HEADINGS = re.compile(r"#\s*(size\s+count\s+type\s.*\sbusbw\b.*)")
# Size, count and type, or as much of them as a row that was cut off still has.
_ROW = re.compile(r"\s*\d+\s+\d+(\s+[a-z]|\s*$)")
_ROW_AFTER_TEXT = re.compile(r"\d\s+\d+\s+(u?int\d+|half|b?float\d*|double|f8e\dm\d)\s")
_COLLECTIVE = re.compile(r"# Collective test starting: (\w+?)(_perf)?\s")
_RANK = re.compile(r"#\s+Rank\s+\d+ ")
_VERDICT = re.compile(r"# (Out of bounds values|Avg bus bandwidth)\s*:\s*(\S+)\s+(OK|FAILED)")
_FAILURE = re.compile(r"Test (?:\w+ )?(?:failure|timeout) .*")
_TIMES = ("time", "cputime")
_BANDWIDTHS = ("algbw", "busbw")
_PLACES = ("out-of-place", "in-place")
_WRONG = "#wrong"


@dataclass
class _Table:
    """One run. Its columns differ between releases, and between collectives in older ones.

    Attributes:
        margin: The width of what mpirun or a CI system puts before each line.
        rows: The parameters of each, and its cells by heading. `--run_cycles` repeats them.
    """

    params: dict[str, str]
    headings: list[str]
    margin: int
    rows: dict[Hashable, tuple[dict[str, str], dict[str, list[str]]]] = field(default_factory=dict)

    def add(self, line: str) -> bool:
        """Returns whether the row is whole."""
        cells = line[self.margin :].split()
        headings = [heading for heading in self.headings if heading != "timestamp"]
        if "redop" in headings and not (cells[3:] and cells[3].isalpha()):
            headings.remove("redop")  # Older releases leave it blank for `alltoall`.
        starts = [index for index, heading in enumerate(headings) if heading in _TIMES]
        if not starts or len(cells) < len(headings) or not cells[0].isdecimal():
            return False
        if any(cell != "N/A" and not _is_number(cell) for cell in cells[starts[0] : len(headings)]):
            return False
        own = dict(zip(headings[: starts[0]], cells, strict=False))
        own = {k: v for k, v in own.items() if k != "count" and v not in ("none", "-1")}
        ends = [*starts[1:], len(headings)]
        for place, start, end in zip(_PLACES, starts, ends, strict=False):
            params = {**self.params, **own, "place": place}
            _, columns = self.rows.setdefault(tuple(params.items()), (params, {}))
            for heading, cell in zip(headings[start:end], cells[start:end], strict=True):
                columns.setdefault(heading, []).append(cell)
        return True

    @property
    def is_validated(self) -> bool:
        """Under `-c 0` nothing is, though the closing lines still say OK."""
        columns = (row.get(_WRONG) or row.get("error", []) for _, row in self.rows.values())
        return any(cell != "N/A" for cells in columns for cell in cells)

    def items(self) -> Iterator[Series | Check]:
        for params, columns in self.rows.values():
            # A size too small to share among the ranks becomes 0, and nothing is sent.
            if params["size"] == "0":
                continue
            for heading, cells in columns.items():
                if heading in _TIMES:
                    yield timed(heading, params, "us", cells)
                elif heading in _BANDWIDTHS:
                    # They restate the time, with so few digits that 0.01 can become 0.02.
                    yield aside(measured(heading, params, "GB/s", cells))
            if counts := [cell for cell in columns.get(_WRONG, []) if cell != "N/A"]:
                wrong = [count for count in counts if to_number(count) != 0]
                yield checked(_WRONG, params, f"{wrong[0]} wrong elements" if wrong else "")


class NcclTests(LogFormat):
    expects = "a table under size, count, type, time, algbw and busbw"
    in_results = True
    takes_any_file = False
    has_side_figures = True
    has_checks = True

    def sniff(self, line: str, reading: Reading) -> bool:
        return "busbw" in line and bool(_HEADINGS.search(line))

    def read(self, source: Source, reading: Reading) -> Measurements:
        return gathered(source.path, _items(source))


def _items(source: Source) -> Iterator[Series | Check]:
    budget = Budget(source.path)
    table = None
    collective, ranks = "", 0
    for number, text in numbered_lines(source, ["busbw"]):
        line = text.replace("\0", "")
        if table and (_ROW.match(line, table.margin) or _ROW_AFTER_TEXT.search(line)):
            budget.spend("samples", len(table.headings), number)
            budget.spend("characters", len(line.replace(" ", "")), number)
            if not table.add(line):
                remedy = "run it again, and send NCCL's own log to NCCL_DEBUG_FILE"
                message = f"a row is cut off or mixed with other output; {remedy}"
                raise InputError.at(source.path, number, message)
        elif found := _HEADINGS.search(line):
            yield from table.items() if table else ()
            known = {"collective": collective, "ranks": str(ranks or "")}
            table = _Table({k: v for k, v in known.items() if v}, found[1].split(), found.start())
            collective, ranks = "", 0
        elif found := _COLLECTIVE.search(line):
            collective = found[1]
        elif _RANK.search(line):
            ranks += 1
        elif table and (found := _VERDICT.search(line)):
            if found[3] == "FAILED" or table.is_validated:
                yield checked(found[1], table.params, found[2] if found[3] == "FAILED" else "")
        elif table and (found := _FAILURE.search(line)):
            yield checked("run", table.params, found[0].strip()[:200])
    yield from table.items() if table else ()


def _is_number(cell: str) -> bool:
    return to_number(cell) is not None or cell.lstrip("-") in ("nan", "inf")


FORMAT = NcclTests()
