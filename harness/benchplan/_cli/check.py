"""`benchplan check`."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchplan._environments.lock import environments_by_file, recipe_for
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan
from benchplan._report.wording import counted
from benchplan._workflows.waivers.spent import spent_waivers

EXAMPLE = "benchplan check ci/plan.yml --strict"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan", type=Path, metavar="PLAN", help="the plan; its paths start at the current folder"
    )
    parser.add_argument("--strict", action="store_true", help="exit 1 if there is a warning")


def run(args: argparse.Namespace) -> int:
    plan = load_plan(args.plan, Path())
    warnings = [*plan.warnings, *_stale_locks(plan)]
    # They are no warnings, or merging a waiver would turn a strict check red.
    spent = spent_waivers(plan)
    for line in [*warnings, *spent]:
        print(line, file=sys.stderr)
    counts = {"case": len(plan.cases), "warning": len(warnings), "spent waiver": len(spent)}
    summary = (counted(count, noun) for noun, count in counts.items() if count)
    print(f"{args.plan}: {', '.join(summary)}")
    return int(args.strict and bool(warnings))


def _stale_locks(plan: Plan) -> list[str]:
    found = (
        recipe_for(environment)[1]
        for file, environments in environments_by_file(plan.cases).items()
        if Path(file).is_file()  # The plan warns of one that is missing.
        for environment in environments
    )
    return list(dict.fromkeys(filter(None, found)))
