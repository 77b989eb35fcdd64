"""`benchplan history`: adds a run to the store, and announces each lasting step once."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line, printable_lines
from benchplan._cli._optional_list import add_optional_list
from benchplan._cli._run_options import add_run_options, expected_cases, gather_run
from benchplan._history.alarms import alarm_for, steps_with_news
from benchplan._history.samples import run_of
from benchplan._history.store import Alarm, add_alarm, add_run, locked
from benchplan._history.trends import load_trends

EXAMPLE = "benchplan history /data/history bazel-testlogs/ci"

_COMMIT_CHARACTERS = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STORE [RESULTS ...] [options]"
    parser.add_argument(
        "store", type=Path, metavar="STORE", help="the history's folder; made if absent"
    )
    add_optional_list(
        parser, "results", "folders of results to add; with none, the store's steps are listed"
    )
    add_run_options(parser)


def run(args: argparse.Namespace) -> int:
    if not args.results and not args.build_events:
        return int(bool(_print_steps(args.store, known_too=True)))
    results = gather_run(args, [Path(name) for name in args.results], expected_cases(args))
    reports = [result.report for result in results if not result.unreachable]
    if not all(report.stamp.get("commit") for report in reports):
        raise InputError(
            "no commit is known for these results; run in a checkout, or give --commit"
        )
    with locked(args.store):
        runs = [run for run in map(run_of, reports) if run]
        added = sum(add_run(args.store, run) for run in runs)
        print(
            f"Results: {added} added, {len(runs) - added} already stored, "
            f"{len(reports) - len(runs)} without a valid measurement."
        )
        alarms = _print_steps(args.store, known_too=False)
        # Only after they are printed: if this process is killed, the next one announces them.
        for alarm in alarms:
            add_alarm(args.store, alarm)
    absent = [result.report for result in results if result.absent]
    for report in absent:
        print(printable_line(f"{report.title}: {report.reason}"), file=sys.stderr)
    return int(bool(alarms or absent))


def _print_steps(store: Path, known_too: bool) -> list[Alarm]:
    """Returns the new ones."""
    trends = load_trends(store)
    steps = sorted(steps_with_news(store, trends), key=lambda item: -item[1].slowdown)
    alarms = []
    for trend, step, new in steps:
        alarm = alarm_for(trend, step)
        if new:
            alarms.append(alarm)
        if new or known_too:
            place = f"{trend.folder} on {trend.hardware}" if trend.hardware else trend.folder
            heading = f"{'NEW STEP' if new else 'Step'} in {place}"
            text = (
                f"  {trend.metric} is {step.slowdown:.2f}x slower: "
                f"first bad commit {_short(alarm.first_bad)}, last good {_short(alarm.last_good)}"
            )
            print(printable_lines([heading, text]))
    known = len(steps) - len(alarms)
    print(f"Trends: {len(trends)}. Steps: {len(alarms)} new, {known} known.", flush=True)
    return alarms


def _short(commit: str) -> str:
    is_hash = not commit.strip("0123456789abcdef")
    return commit[:_COMMIT_CHARACTERS] if is_hash else commit
