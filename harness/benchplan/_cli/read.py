"""`benchplan read`: shows what a reader makes of a benchmark's output."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line, printable_lines
from benchplan._cli._reading_options import add_reading_options, reading_of
from benchplan._formats.readers.op_summary import write_op_summaries
from benchplan._formats.reading import read
from benchplan._judge.wording import quantity
from benchplan._model.codec import encode
from benchplan._model.series import Check, Measurements, Series
from benchplan._report.wording import aligned

EXAMPLE = "benchplan read logs/ --summaries summaries/"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a file, or a folder of results")
    add_reading_options(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
    parser.add_argument(
        "--statistics",
        type=lambda text: text.replace(",", " ").split(),
        default=[],
        metavar="LIST",
        help="such as mean,p5,p99.9; p50 is always added",
    )
    parser.add_argument(
        "--summaries",
        type=Path,
        metavar="DIR",
        help="also write the forward and backward operator summaries there, as CSV and .xlsx",
    )


def run(args: argparse.Namespace) -> int:
    result = read(args.path, replace(reading_of(args), statistics=args.statistics))
    if args.summaries and not write_op_summaries(result.series, args.summaries):
        raise InputError.at(args.path, None, "no operator times to summarise; give profiler logs")
    if args.json:
        data = {"series": encode(result.series), "checks": encode(result.checks)}
        json.dump(data, sys.stdout, indent=1, allow_nan=False)
        print()
    else:
        print(_table(result, args.statistics))
    return 0


def _table(result: Measurements, statistics: list[str]) -> str:
    """The long names come last, so that the numbers line up."""
    columns = list(dict.fromkeys(["p50", *(statistics or ["mean", "MAD"])]))
    series = [[*columns, "runs", "series"], *(_row(item, columns) for item in result.series)]
    checks = [["status", "check"]]
    checks += [[check.status, _with_detail(check)] for check in result.checks]
    tables = (
        aligned(([*row[:-1], printable_line(row[-1])] for row in rows), range(len(rows[0]) - 1))
        for rows in (series, checks)
        if len(rows) > 1
    )
    return "\n\n".join(map(printable_lines, tables))


def _row(series: Series, columns: list[str]) -> list[str]:
    numbers = [
        quantity(series.summary.get(name), "" if name == "cv" else series.unit) or "-"
        for name in columns
    ]
    remark = series.problem or series.info.replace("\n", "; ")
    return [*numbers, str(series.num_runs), f"{series.title}: {remark}" if remark else series.title]


def _with_detail(check: Check) -> str:
    return f"{check.title}: {check.detail}" if check.detail else check.title
