"""`benchplan accept`: shows how a run would change the goldens, then changes them."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines
from benchplan._cli._run_options import (
    add_optional_list,
    add_run_options,
    expected_cases,
    gather_run,
)
from benchplan._model.case_id import shown_folder, shown_path
from benchplan._plan.loader import load_plan
from benchplan._results.from_folders import NO_RESULT, STALE
from benchplan._results.result import Result
from benchplan._workflows.accept.decision import decide, owned_files, select
from benchplan._workflows.accept.update import Policy, Refusal, Update

EXAMPLE = "benchplan accept ci/plan.yml infer/resnet50 --results bazel-testlogs/ci --dry-run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PLAN [CASES ...] --results DIR [options]"
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan's YAML file")
    add_optional_list(
        parser, "cases", "names, labels, prefixes or patterns (default: every case with a result)"
    )
    parser.add_argument(
        "--results", type=Path, required=True, metavar="DIR", help="the folder of the run's results"
    )
    parser.add_argument(
        "--golden", type=Path, metavar="DIR", help="where to write (default: the plan's goldens)"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the change and write nothing")
    parser.add_argument(
        "--policy",
        choices=("latest", "best"),
        default="latest",
        help="take this run's timings (default), or only those better than the stored ones",
    )
    parser.add_argument(
        "--remove-missing",
        action="store_true",
        help="drop rows that this run lacks, as `latest` always does",
    )
    parser.add_argument(
        "--replace-outputs",
        action="store_true",
        help="also take results whose outputs failed the correctness check",
    )
    add_run_options(parser, plan_flag=False)


def run(args: argparse.Namespace) -> int:
    golden = args.golden or load_plan(args.plan, Path()).golden
    policy = Policy(args.policy, args.remove_missing, args.replace_outputs)
    expected = expected_cases(args) or []
    groups = [select(expected, word) for word in args.cases] or [expected]
    owners = [{i.case.id: i for i in group if owned_files(i.case)} for group in groups]
    chosen = {case: item for group in owners for case, item in group.items()}
    if not chosen:
        print("Nothing to accept: these cases are judged against no stored file of their own.")
        return 0
    results = gather_run(args, [args.results], list(chosen.values()))
    present = {result.report.case for result in results if not _absent(result)}
    if not present:
        raise InputError.at(args.results, None, "no current result of these cases; run them first")
    # Each word that the user gave must lead to some result.
    demanded = {case for group in owners if present.isdisjoint(group) for case in group}

    updates: list[Update] = []
    refused = skipped = 0
    for result in results:
        report, item = result.report, chosen[result.report.case]
        wanted = item.required or result.report.case in demanded
        wanted |= bool(args.pipeline) and not result.unreachable
        if (_absent(result) and not wanted) or _has_nothing_to_give(result):
            skipped += 1
            continue
        try:
            if _absent(result):
                raise Refusal(report.reason)
            updates += map(_shown, decide(item.case, result, golden, policy))
        except Refusal as refusal:
            refused += 1
            print(printable_lines([f"refuse {shown_folder(report.folder)}", f"  {refusal}"]))

    changed = sum(update.changes for update in updates)
    print(
        f"Files: {changed} to write, {len(updates) - changed} unchanged. "
        f"Results: {refused} refused, {skipped} skipped (not run, or nothing to store).",
        flush=True,
    )
    if args.dry_run:
        print("Dry run: nothing was written.")
    else:
        for update in updates:
            update.write()
    return int(refused > 0)


def _absent(result: Result) -> bool:
    return result.unreachable or result.report.reason in (NO_RESULT, STALE)


def _has_nothing_to_give(result: Result) -> bool:
    """True of an expected exception, and of an empty shard."""
    excuses = {item.kind for item in result.report.findings if item.severity == "excused"}
    return not excuses.isdisjoint(("exception", "empty"))


def _shown(update: Update) -> Update:
    if update.changes or update.lines:
        heading = f"{_verb(update)} {shown_path(str(update.path))}"
        print(printable_lines([heading, *(f"  {line}" for line in update.lines)]))
    return update


def _verb(update: Update) -> str:
    if update.content:
        return "update" if update.path.exists() else "create"
    return "remove" if update.removed else "keep"
