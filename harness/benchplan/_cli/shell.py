"""`benchplan shell`."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._cli._case_options import (
    add_case_options,
    add_package_options,
    add_shard_option,
    chosen_case,
    chosen_shard,
    load_chosen_plan,
    request_for,
)
from benchplan._runner.job import Request
from benchplan._workflows.shell import open_shell

EXAMPLE = "benchplan shell ci/plan.yml infer/matmul/cpu -- gdb --args {workload}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAN CASE [options] [-- COMMAND ...]"
    add_case_options(parser)
    add_package_options(parser)
    add_own_options(parser)


def add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--control", action="store_true", help="take the control's side")
    add_shard_option(parser)


def run(args: argparse.Namespace) -> int:
    plan = load_chosen_plan(args)
    request = request_for(args, plan, *chosen_case(args, plan))
    return run_request(args, request, Path.cwd())


def run_request(args: argparse.Namespace, request: Request, origin: Path) -> int:
    case = request.experiment.case
    if args.control and request.experiment.control is None:
        raise InputError(
            f"{case.id.name} has no control; give it one in the plan, "
            "or use `bazel run //ci:shell` with --against GIT_REF"
        )
    shard, words = chosen_shard(args, case), args.trailing_command
    return open_shell(request, "control" if args.control else "treatment", shard, words, origin)
