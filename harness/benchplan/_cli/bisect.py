"""`benchplan bisect`."""

from __future__ import annotations

import argparse
import json

from benchplan._base.markup import printable_lines
from benchplan._base.scratch import scratch_folder
from benchplan._cli._case_options import (
    add_case_options,
    add_golden_option,
    chosen_case,
    load_chosen_plan,
)
from benchplan._cli._commits import add_sourcing_options, sourcing_of
from benchplan._model.case import Case
from benchplan._plan.plan import Plan
from benchplan._workflows.bisect.conclusion import CONCLUSION, in_words
from benchplan._workflows.bisect.search import DEFAULT_MAX_LAUNCHES
from benchplan._workflows.bisect.workflow import Backend, bisect
from benchplan._workflows.commits.git import resolve
from benchplan._workflows.commits.store import CommitStore
from benchplan._workflows.in_place import InPlace, LocalInstaller

EXAMPLE = (
    "benchplan bisect ci/plan.yml ops/softmax/cpu --good v1.2 --bad main "
    "--build 'pip wheel --no-deps -w dist .'"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    add_own_options(parser)
    add_golden_option(parser)


def add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--good", required=True, metavar="REF", help="a commit before the change")
    parser.add_argument("--bad", required=True, metavar="REF", help="a commit after it")
    add_sourcing_options(parser)
    parser.add_argument(
        "--max-launches",
        type=_count,
        default=DEFAULT_MAX_LAUNCHES,
        metavar="N",
        help="start no further comparison after so many (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(args: argparse.Namespace) -> int:
    plan = load_chosen_plan(args)
    case, golden = chosen_case(args, plan)
    with scratch_folder() as scratch:
        executor = InPlace(LocalInstaller(golden, kept=scratch), scratch / "out")
        return search(args, case, plan, Backend(CommitStore(), executor))


def search(args: argparse.Namespace, case: Case, plan: Plan, backend: Backend) -> int:
    """Exits 0 if a culprit was found."""
    ends = resolve(args.good), resolve(args.bad)
    conclusion = bisect(case, plan, ends, sourcing_of(args), backend, args.max_launches)
    if args.json:
        print(json.dumps(CONCLUSION.encode(conclusion), indent=1, allow_nan=False))
    else:
        print(printable_lines(in_words(conclusion)))
    return int(not conclusion.culprits)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
