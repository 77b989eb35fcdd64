"""`benchplan doctor`."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._plan.loader import load_plan
from benchplan._workflows.doctor import as_text, examine, has_problem, needs_of

EXAMPLE = "benchplan doctor ci/plan.yml --platform h100"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "plan", type=Path, nargs="?", metavar="PLAN", help="without one, every device is listed"
    )
    parser.add_argument(
        "--platform",
        action="append",
        default=[],
        metavar="NAME",
        help="examine only this platform; may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    needs = needs_of(load_plan(args.plan, Path()).cases) if args.plan else {}
    for name in args.platform:
        if name not in needs:
            known = f"the plan has cases on {', '.join(needs)}" if needs else "name a plan too"
            raise InputError(f"--platform: there is no {name!r}; {known}")
    sections = examine([needs[name] for name in args.platform or needs])
    print(as_text(sections))
    return int(has_problem(sections))
