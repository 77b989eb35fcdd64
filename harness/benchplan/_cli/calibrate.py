"""`benchplan calibrate`."""

from __future__ import annotations

import argparse
import sys

from benchplan._base.errors import InputError
from benchplan._cli._case_options import (
    add_case_options,
    add_package_options,
    chosen_case,
    load_chosen_plan,
    request_for,
)
from benchplan._workflows.calibrate import DEFAULT_PAIRS, NotMeasuredError, calibrate

EXAMPLE = "benchplan calibrate ci/plan.yml infer/matmul/cpu --package pkg.tar.gz --pairs 30"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    add_package_options(parser)
    parser.add_argument(
        "--pairs", type=int, default=DEFAULT_PAIRS, help=f"to launch (default: {DEFAULT_PAIRS})"
    )


def run(args: argparse.Namespace) -> int:
    if args.pairs < 5:
        raise InputError(f"--pairs is {args.pairs}; noise cannot be judged from fewer than 5")
    plan = load_chosen_plan(args)
    request = request_for(args, plan, *chosen_case(args, plan))
    try:
        print(*calibrate(request, args.pairs, plan.case_rate), sep="\n")
    except NotMeasuredError as error:
        print(error, file=sys.stderr)
        return 1
    return 0
