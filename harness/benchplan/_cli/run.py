"""`benchplan run`."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._cli._case_options import (
    add_case_options,
    add_golden_option,
    add_package_options,
    chosen_case,
    chosen_params,
    load_chosen_plan,
    request_for,
)
from benchplan._results.from_folders import discard_results
from benchplan._runner.run import run_case

EXAMPLE = "benchplan run ci/plan.yml infer/matmul/cpu --package pkg.tar.gz --out results"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    add_package_options(parser)
    add_golden_option(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the results root")


def run(args: argparse.Namespace) -> int:
    try:
        plan = load_chosen_plan(args)
        case, golden = chosen_case(args, plan)
    except InputError:
        # An earlier pass must not stand for a run that could not start.
        discard_results(args.out, args.case, chosen_params(args))
        raise
    folder = args.out.absolute() / case.id.folder
    outer, inner = sorted([folder.resolve(), golden.resolve()])
    if inner.is_relative_to(outer):
        raise InputError(f"{args.out}: results would overwrite the goldens; choose another --out")
    reports = run_case(
        request_for(args, plan, case, golden), range(case.shards), folder, show_out=True
    )
    return int(any(report.red for report in reports))
