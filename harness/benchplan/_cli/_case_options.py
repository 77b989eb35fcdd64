"""The arguments with which a subcommand names one case."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchplan._model.case import Case
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan


def add_case_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan file")
    add_case_choice(parser)


def add_case_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", metavar="CASE", help="SUITE/WORKLOAD/PLATFORM")
    parser.add_argument("--batch-size", type=int, metavar="N", help="where the case has several")
    parser.add_argument("--python", metavar="VERSION", help="where the case has several")


def add_golden_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--golden", type=Path, metavar="DIR", help="default: golden/ beside PLAN")


def chosen_params(args: argparse.Namespace) -> dict[str, str]:
    given = {"batch_size": args.batch_size, "python": args.python}
    return {name: str(value) for name, value in given.items() if value is not None}


def load_chosen_plan(args: argparse.Namespace, warn: bool = True) -> Plan:
    plan = load_plan(args.plan, Path())
    for warning in plan.warnings if warn else ():
        print(warning, file=sys.stderr)
    return plan


def chosen_case(args: argparse.Namespace, plan: Plan) -> tuple[Case, Path]:
    """Returns the case and the folder of goldens."""
    golden = getattr(args, "golden", None) or plan.golden
    return plan.select(args.case, chosen_params(args)), golden.absolute()
