"""The flags with which `report`, `accept` and `history` say which run they mean."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._plan.loader import load_plan
from benchplan._results.expected import (
    Expected,
    expected_from_cases,
    in_pipeline,
    read_expected,
    requiring,
)
from benchplan._results.gather import Result, gather
from benchplan._results.stamp import merged, stamp


def add_run_options(parser: argparse.ArgumentParser, plan_flag: bool = True) -> None:
    """Adds the flags. The folders of results are the subcommand's own argument."""
    group = parser.add_argument_group("which run")
    if plan_flag:
        group.add_argument(
            "--plan", type=Path, help="the plan; a case of it that has no result is an error"
        )
    group.add_argument("--pipeline", metavar="NAME", help="take this pipeline's cases, all of them")
    group.add_argument(
        "--platforms",
        metavar="A,B|all",
        help="platforms that must have results, besides those that run by default",
    )
    group.add_argument(
        "--build-events",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="what `bazel test --build_event_json_file` wrote; repeat it for several agents",
    )
    group.add_argument("--commit", default="", help="the commit that was measured (default: HEAD)")
    group.add_argument(
        "--commit-time", default="", metavar="TIME", help="its time in ISO 8601 (default: from git)"
    )
    # The `bazel run` tools pass this.
    group.add_argument("--expect", type=Path, help=argparse.SUPPRESS)


def planned_cases(args: argparse.Namespace) -> list[Expected] | None:
    """Returns all cases of the plan, or None without one."""
    if args.expect:
        return read_expected(args.expect)
    if args.plan:
        return expected_from_cases(load_plan(args.plan, Path()).cases)
    if args.pipeline or args.platforms:
        raise InputError("--pipeline and --platforms select cases of a plan; add --plan PLAN")
    return None


def expected_cases(
    args: argparse.Namespace, planned: list[Expected] | None = None
) -> list[Expected] | None:
    """Returns the cases that the flags select, or None without a plan."""
    if (expected := planned or planned_cases(args)) is None:
        return None
    if args.platforms:
        expected = requiring(expected, [name.strip() for name in args.platforms.split(",")])
    return in_pipeline(expected, args.pipeline) if args.pipeline else expected


def gather_run(
    args: argparse.Namespace,
    folders: list[Path],
    expected: list[Expected] | None,
    *,
    one_commit: bool = False,
) -> list[Result]:
    """Returns the run's results, stamped. `expected` is what `expected_cases` returned."""
    if args.expect or args.build_events:
        # Bazel makes no testlogs folder until a test has run.
        folders = [folder for folder in folders if folder.exists()]
    gathered = stamp(args.commit, args.commit_time)
    commit = gathered.get("commit", "") if one_commit else None
    results = gather(
        folders, args.build_events, expected, complete=bool(args.pipeline), commit=commit
    )
    if not results:
        places = ", ".join(map(str, args.build_events or folders))
        raise InputError(
            f"{places}: no results of a plan's tests; run them first, or check the path"
        )
    for result in results:
        result.report.stamp = merged(result.report.stamp, gathered)
    return results


def add_optional_list(parser: argparse.ArgumentParser, name: str, help: str) -> None:
    # Before Python 3.12.7, nargs="*" matches nothing at the first flag and rejects what follows.
    action = parser.add_argument(name, nargs="+", default=[], metavar=name.upper(), help=help)
    action.required = False
