"""`benchplan report`: gathers a run and renders it."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._cli._run_options import add_run_options, expected_cases, gather_run, planned_cases
from benchplan._report.publishing import (
    ANNOTATION,
    PAGE,
    annotate,
    append_step_summary,
    discard_outputs,
    records_json,
    write_outputs,
)
from benchplan._report.run import Overview
from benchplan._report.terminal import terminal_table

EXAMPLE = "benchplan report bazel-testlogs --plan ci/plan.yml --out benchplan-report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="folders to search for results"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder to write to")
    parser.add_argument(
        "--history", type=Path, metavar="STORE", help="chart the trends in this history store"
    )
    parser.add_argument(
        "--annotate", action="store_true", help="post annotation.md with buildkite-agent"
    )
    parser.add_argument(
        "--pytorch-v3", type=Path, metavar="FILE", help="also write records for PyTorch's dashboard"
    )
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    discard_outputs(args.out)
    if args.pytorch_v3:
        args.pytorch_v3.unlink(missing_ok=True)
    planned = planned_cases(args)
    results = gather_run(args, args.folders, expected_cases(args, planned), one_commit=True)
    trends, history_error = [], None
    if args.history:
        from benchplan._history.trends import load_trends  # It brings NumPy.

        try:
            trends = load_trends(args.history, on_damage=_warn)
        except InputError as error:
            history_error = error  # The run's own verdict does not depend on it.
    gathered = Overview(results, [item.case for item in planned or ()], trends)
    if args.pytorch_v3:
        write_text(args.pytorch_v3, records_json(gathered))
    publish(gathered, args.out)
    if args.annotate:
        annotate(gathered, args.out / ANNOTATION)
    if history_error:
        raise history_error
    return int(gathered.red)


def publish(gathered: Overview, out: Path) -> None:
    write_outputs(gathered, out)
    print(f"{terminal_table(gathered)}\nReport: {(out / PAGE).absolute()}", flush=True)
    append_step_summary(gathered)


def _warn(damage: InputError) -> None:
    warn(f"warning: left out of the trends: {damage}")
