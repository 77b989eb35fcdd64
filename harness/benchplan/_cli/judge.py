"""`benchplan judge`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._cli._case_options import (
    add_case_options,
    add_golden_option,
    chosen_case,
    load_chosen_plan,
)
from benchplan._workflows.judge_folder import judge_folder

EXAMPLE = "benchplan judge ci/plan.yml infer/resnet50/cpu --batch-size 1 --results out"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    add_golden_option(parser)
    parser.add_argument(
        "--results", type=Path, required=True, metavar="DIR", help="holds result.json, result.npy"
    )


def run(args: argparse.Namespace) -> int:
    case, golden = chosen_case(args, load_chosen_plan(args, warns=False))
    if not args.results.is_dir():
        raise InputError.at(args.results, None, "no such folder; check --results")
    report = judge_folder(case, args.results, golden)
    print(json.dumps(report.to_json(), indent=1))
    return int(report.red)
