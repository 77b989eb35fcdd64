"""`benchplan check`."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._environments.lock import environments_by_file, recipe_for
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan
from benchplan._report.wording import counted
from benchplan._workflows.waivers import spent_waivers

EXAMPLE = "benchplan check ci/plan.yml --strict"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan", type=Path, metavar="PLAN", help="the plan; its paths start at the current folder"
    )
    parser.add_argument("--strict", action="store_true", help="exit 1 if there is a warning")


def run(args: argparse.Namespace) -> int:
    plan = load_plan(args.plan, Path())
    _check_locks(plan)
    warnings = plan.warnings
    # They are no warnings, or merging a waiver would turn a strict check red.
    spent = spent_waivers(plan)
    for line in [*warnings, *spent]:
        warn(line)
    counts = {"case": len(plan.cases), "warning": len(warnings), "spent waiver": len(spent)}
    summary = (counted(count, noun) for noun, count in counts.items() if count)
    print(f"{args.plan}: {', '.join(summary)}")
    return int(args.strict and bool(warnings))


def _check_locks(plan: Plan) -> None:
    errors: dict[str, None] = {}
    for file, environments in environments_by_file(plan.cases).items():
        # The plan warns of one that is missing.
        for environment in environments if Path(file).is_file() else ():
            try:
                recipe_for(environment)
            except InputError as error:
                errors[str(error)] = None
    if errors:
        raise InputError("\n".join(errors))
