"""`benchplan lock`."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._environments.lock import environments_by_file, write_lock
from benchplan._plan.loader import load_plan

EXAMPLE = "benchplan lock ci/plan.yml ci/conda/kernels.yml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan file")
    parser.add_argument(
        "files",
        nargs="*",
        metavar="FILE",
        help="the conda or requirements files to lock (default: all of the plan's)",
    )


def run(args: argparse.Namespace) -> int:
    environments = environments_by_file(load_plan(args.plan, Path()).cases)
    chosen = [os.path.relpath(name) for name in args.files] or sorted(environments)
    for name in chosen:
        if name not in environments:
            known = ", ".join(sorted(environments)) or "none"
            raise InputError.at(args.plan, None, f"no case uses {name}; its environments: {known}")
    for name in chosen:
        warn(f"Solving {name}")
        print(*write_lock(environments[name]), sep="\n")
    if not chosen:
        print("The plan has no conda_env or requirements to lock.")
    return 0
