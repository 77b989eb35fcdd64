"""The flags that give a case its wheels, for the commands that run it in the current folder."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from msgspec.structs import replace

from benchplan._model.case import Case
from benchplan._plan.plan import Plan
from benchplan._results.stamp import stamp
from benchplan._runner.job import Request
from benchplan._workflows.in_place import LocalInstaller, local_request, planned


def add_package_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package",
        type=Path,
        action="append",
        default=[],
        metavar="TAR",
        help="a pkg.tar.gz or a wheel, holding the case's wheels; may be repeated",
    )
    parser.add_argument(
        "--version", default="", help="what fills {version} (default: that of the wheels present)"
    )


def request_for(args: argparse.Namespace, plan: Plan, case: Case, golden: Path) -> Request:
    experiment = planned(plan, case, args.package, args.version)
    installer, reproduce = LocalInstaller(golden, args.version), _reproduce(args, case, golden)
    return replace(local_request(experiment, installer, reproduce), stamp=stamp())


def _reproduce(args: argparse.Namespace, case: Case, golden: Path) -> str:
    words = ["benchplan", "run", args.plan, case.id.name, *case.flags]
    if args.version:
        words += ["--version", args.version]
    for package in args.package:
        words += ["--package", package]
    if getattr(args, "golden", None):
        words += ["--golden", golden]
    return shlex.join(map(str, [*words, "--out", getattr(args, "out", "results")]))
