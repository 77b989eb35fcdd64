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
from benchplan._cli._commit_runs import CommitRuns
from benchplan._model.case import Case
from benchplan._plan.plan import Plan
from benchplan._workflows.bisect.conclusion import CONCLUSION
from benchplan._workflows.bisect.options import Options
from benchplan._workflows.bisect.search import DEFAULT_MAX_LAUNCHES
from benchplan._workflows.bisect.wording import in_words
from benchplan._workflows.bisect.workflow import Means, bisect
from benchplan._workflows.commits.git import resolve
from benchplan._workflows.commits.store import CommitStore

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
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--build",
        default="",
        metavar="CMD",
        help="a shell command that runs in each commit's checkout, and leaves wheels in dist/",
    )
    source.add_argument(
        "--packages",
        default="",
        metavar="GLOB",
        help="wheels or packages that are built already, with {commit} for the hash",
    )
    parser.add_argument(
        "--same-environment",
        action="store_true",
        help="run every commit in this checkout's environment",
    )
    parser.add_argument(
        "--own-script",
        action="store_true",
        help="for a case without wheels: take the benchmark's script from each commit too",
    )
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
        return search(args, case, plan, Means(CommitStore(), CommitRuns(golden, scratch).run))


def search(args: argparse.Namespace, case: Case, plan: Plan, means: Means) -> int:
    """Exits 0 if a culprit was found."""
    ends = resolve(args.good), resolve(args.bad)
    options = Options(*ends, args.build, args.packages, args.own_script, args.same_environment)
    conclusion = bisect(case, plan, options, means, args.max_launches)
    if args.json:
        print(json.dumps(CONCLUSION.encode(conclusion), indent=1, allow_nan=False))
    else:
        print(printable_lines(in_words(conclusion)))
    return int(not conclusion.culprits)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)
