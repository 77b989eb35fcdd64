"""`benchplan explain`."""

from __future__ import annotations

import argparse
import json
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.markup import printable_lines
from benchplan._cli._case_options import (
    add_case_options,
    add_package_options,
    add_shard_option,
    chosen_case,
    chosen_shard,
    load_chosen_plan,
    request_for,
)
from benchplan._model.explanation import PROFILES_FOLDER
from benchplan._report.explanation import terminal_lines
from benchplan._runner.job import Request
from benchplan._sampling.profiling.profilers import PROFILERS
from benchplan._workflows.explain import EXPLANATION, Scope, explain_case

EXAMPLE = "benchplan explain ci/plan.yml infer/matmul/cpu --package pkg.tar.gz"

_DEFAULT_OUT = "benchplan-explained"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    add_package_options(parser)
    add_own_options(parser)


def add_own_options(parser: argparse.ArgumentParser) -> None:
    add_shard_option(parser)
    parser.add_argument(
        "--metric",
        action="append",
        default=[],
        metavar="PATTERN",
        help="profile only these series of a bench workload; may be repeated",
    )
    parser.add_argument(
        "--profiler",
        choices=sorted(profiler.name for profiler in PROFILERS),
        help="default: the first that suits the workload",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"for the raw profiles (default: {_DEFAULT_OUT})"
    )
    parser.add_argument("--json", action="store_true", help="print the explanation as JSON")


def run(args: argparse.Namespace) -> int:
    plan = load_chosen_plan(args)
    request = request_for(args, plan, *chosen_case(args, plan))
    return run_request(args, request, Path.cwd())


def run_request(args: argparse.Namespace, request: Request, origin: Path) -> int:
    case, root = request.experiment.case, origin / (args.out or _DEFAULT_OUT)
    scope = Scope(chosen_shard(args, case), args.metric, args.profiler or "")
    out = root / case.id.shard_folder(scope.shard, case.shards)
    explanation = explain_case(request, scope, out)
    if not args.out:
        write_text(root / ".gitignore", "*\n")
    if args.json:
        print(json.dumps(EXPLANATION.encode(explanation), indent=1))
    else:
        print(printable_lines([*terminal_lines(explanation), f"Profiles: {out / PROFILES_FOLDER}"]))
    return 0
