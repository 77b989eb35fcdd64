"""The arguments with which a subcommand names one case, and gives it its wheels."""

from __future__ import annotations

import argparse
import shlex
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._model.case import Case
from benchplan._model.case_id import Axes, parse_axes
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan
from benchplan._results.stamp import stamp
from benchplan._runner.job import Request
from benchplan._workflows.in_place import LocalInstaller, local_request, planned


def add_case_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan file")
    add_case_choice(parser)


def add_case_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="SUITE/WORKLOAD/PLATFORM")
    parser.add_argument("--batch-size", type=int, metavar="N", help="where the case has several")
    parser.add_argument("--python", metavar="VERSION", help="where the case has several")
    add_param_option(parser, "where the case has a matrix")


def add_param_option(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--param",
        type=_axes,
        action="extend",
        default=[],
        metavar="AXIS=VALUE",
        help=f"{purpose}; may be repeated",
    )


def _axes(text: str) -> Axes:
    if not (axes := parse_axes(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not AXIS=VALUE, such as dtype=bfloat16")
    return axes


def add_golden_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--golden", type=Path, metavar="DIR", help="default: golden/ beside PLAN")


def chosen_params(args: argparse.Namespace) -> dict[str, str]:
    flags = {name: getattr(args, name, None) for name in ("batch_size", "python")}
    params = {name: str(value) for name, value in flags.items() if value is not None}
    for name, value in args.param:
        if params.setdefault(name, value) != value:
            raise InputError(f"{name} is given as both {params[name]} and {value}; choose one")
    return params


def load_chosen_plan(args: argparse.Namespace, warns: bool = True) -> Plan:
    plan = load_plan(args.plan, Path())
    for warning in plan.warnings if warns else ():
        warn(warning)
    return plan


def chosen_case(args: argparse.Namespace, plan: Plan) -> tuple[Case, Path]:
    """Returns the case and the folder of goldens."""
    golden = getattr(args, "golden", None) or plan.golden
    return plan.select(args.case, chosen_params(args)), golden.absolute()


def add_shard_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shard", type=int, default=0, metavar="I", help="where the case has several; from 0"
    )


def chosen_shard(args: argparse.Namespace, case: Case) -> int:
    if not 0 <= args.shard < case.shards:
        counted = f"{case.shards} shard{'s' * (case.shards > 1)}"
        raise InputError(f"{case.id.name} has {counted}, counted from 0; correct --shard")
    return int(args.shard)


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
