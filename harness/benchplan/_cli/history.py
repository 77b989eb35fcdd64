"""`benchplan history`: adds a run to the store, announces each lasting step once, or marks one."""

from __future__ import annotations

import argparse
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines, warn
from benchplan._cli._run_options import (
    add_optional_list,
    add_run_options,
    expected_cases,
    gather_run,
)
from benchplan._history import marks
from benchplan._history.samples import run_of
from benchplan._history.store import add_alarm, add_run, locked, short
from benchplan._history.trends import Step, Trend, is_alarm, load_trends, step_lines
from benchplan._model.case_id import shown_folder

EXAMPLE = "benchplan history /data/history bazel-testlogs/ci"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s STORE [RESULTS ...] [options]"
    parser.add_argument(
        "store", type=Path, metavar="STORE", help="the history's folder; made if absent"
    )
    add_optional_list(
        parser, "results", "folders of results to add; with none, the store's steps are listed"
    )
    add_run_options(parser)
    group = parser.add_argument_group("marking a step")
    mark = group.add_mutually_exclusive_group()
    mark.add_argument(
        "--accept", metavar="COMMIT", help="accept the open steps that have this first bad commit"
    )
    mark.add_argument(
        "--machine-change", metavar="COMMIT", help="the first commit run on a changed machine"
    )
    group.add_argument("--reason", metavar="TEXT", help="why; it is shown with the step")
    group.add_argument("--case", metavar="PATTERN", help="accept only in these cases")
    group.add_argument("--metric", metavar="PATTERN", help="accept only in these metrics")
    group.add_argument("--hardware", metavar="PATTERN", help="mark only on this hardware")


def run(args: argparse.Namespace) -> int:
    if args.accept is not None or args.machine_change is not None:
        _mark(args)
        return 0
    if args.reason or args.case or args.metric or args.hardware:
        raise InputError(
            "--reason, --case, --metric and --hardware need --accept or --machine-change"
        )
    if not args.results and not args.build_events:
        return int(any(is_alarm(step) for _, step in _print_steps(args.store, known_too=True)))
    return _add_run(args)


def _add_run(args: argparse.Namespace) -> int:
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
        news = _print_steps(args.store, known_too=False)
        # Only after they are printed: if this process is killed, the next one announces them.
        for trend, step in news:
            add_alarm(args.store, marks.alarm_for(trend, step))
    absent = [result.report for result in results if result.absent]
    for report in absent:
        warn(f"{report.title}: {report.reason}")
    return int(bool(absent) or any(is_alarm(step) for _, step in news))


def _print_steps(store: Path, known_too: bool) -> list[tuple[Trend, Step]]:
    """Returns those that are news."""
    trends = load_trends(store)
    steps = [(trend, step) for trend in trends for step in trend.steps]
    steps.sort(key=lambda item: (item[1].state != "open", -item[1].slowdown))
    for trend, step in steps:
        if step.is_news or known_too:
            print(printable_lines(step_lines(trend, step)))
    new = sum(is_alarm(step) for _, step in steps)
    states = [step.state for _, step in steps]
    counts = [f"{new} new", f"{states.count('open') - new} known"]
    counts += [
        f"{states.count(state)} {state}" for state in ("recovered", "accepted") if state in states
    ]
    print(f"Trends: {len(trends)}. Steps: {', '.join(counts)}.", flush=True)
    return [(trend, step) for trend, step in steps if step.is_news]


def _mark(args: argparse.Namespace) -> None:
    # `bazel run //ci:history` names the test logs whatever is asked of it.
    if args.build_events or (args.results and not args.expect):
        raise InputError("a step is marked by a command of its own; leave out the results")
    if not (args.reason or "").strip():
        raise InputError("say why with --reason, for those who read the history later")
    if args.machine_change is not None and (args.case or args.metric):
        raise InputError("a change of machine holds for all its cases; drop --case and --metric")
    choice = marks.Choice(args.case or "*", args.metric or "*", args.hardware or "*")
    trends = [trend for trend in load_trends(args.store) if choice.has(trend)]
    if not trends:
        raise InputError.at(
            args.store, None, "no trend matches; check --case, --metric, --hardware"
        )
    with locked(args.store):
        if args.accept is not None:
            lines = []
            for trend, step, path in marks.accept_steps(
                args.store, trends, args.accept, args.reason
            ):
                size = trend.say(step)
                lines += [
                    f"Accepted in {shown_folder(trend.folder)}: {trend.metric} {size}",
                    _undo(path),
                ]
        else:
            change, path = marks.mark_machine_change(
                args.store, trends, args.machine_change, args.reason
            )
            lines = [
                f"Trends on {change.hardware} start anew at {short(change.commit)}",
                _undo(path),
            ]
    print(printable_lines(lines))


def _undo(record: Path) -> str:
    return f"  to undo this, delete {record}"
