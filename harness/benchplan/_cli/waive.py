"""`benchplan waive`: writes the file that lets a deliberate slowdown through."""

from __future__ import annotations

import argparse
import contextlib
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines
from benchplan._cli._case_options import add_case_options, chosen_params, load_chosen_plan
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._plan.waivers import waiver_text
from benchplan._results.expected import expected_from_cases
from benchplan._results.gather import COLLECTED_FILE, gather, read_collected
from benchplan._workflows.waivers import propose

EXAMPLE = "benchplan waive ci/plan.yml ops/softmax/cpu --results bazel-testlogs --reason 'No NaN'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_case_options(parser)
    parser.add_argument(
        "--results",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder of the run's results, or of its report",
    )
    parser.add_argument(
        "--reason", type=_reason, required=True, metavar="TEXT", help="why the change is accepted"
    )
    parser.add_argument(
        "--series",
        action="append",
        default=[],
        metavar="PATTERN",
        help="what to waive; may be repeated (default: what is slower or, if nothing is, worse)",
    )
    # The `bazel run` tool passes it. Only a report knows which commit a test was held against.
    parser.add_argument("--stamps", type=Path, help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    plan = load_chosen_plan(args, warns=False)
    cases = plan.matching(args.case, chosen_params(args))
    reports = _reports(args, cases)
    written = 0
    for case in cases:
        own = [report for report in reports if report.case == case.id]
        item, lines = propose(plan.path, case, own, args.reason, args.series)
        if item:
            write_text(Path(item.waiver.file), waiver_text(plan.path, item))
            written += 1
        if lines:
            heading = f"write {item.waiver.file}" if item else f"skip {case.label}"
            print(printable_lines([heading, *(f"  {line}" for line in lines)]))
    if not written:
        print("Nothing was waived: only a series that failed against its reference can be.")
        return 1
    print("Commit each file with the change that it excuses.")
    return 0


def _reason(text: str) -> str:
    reason = " ".join(text.split())
    if not reason or not reason.isprintable():
        raise argparse.ArgumentTypeError("say why, in plain text, for whoever reviews the change")
    return reason


def _reports(args: argparse.Namespace, cases: list[Case]) -> list[Report]:
    if (args.results / COLLECTED_FILE).is_file():
        chosen = {case.id for case in cases}
        reports = [item for item in read_collected(args.results) if item.case in chosen]
    else:
        reports = [item.report for item in gather([args.results], [], expected_from_cases(cases))]
    if not (reports := [report for report in reports if report.run_id]):
        raise InputError.at(args.results, None, f"no result of {args.case}; run it first")
    with contextlib.suppress(InputError):
        stamps = (
            {item.run_id: item.stamp for item in read_collected(args.stamps)} if args.stamps else {}
        )
        for report in reports:
            report.stamp = stamps.get(report.run_id, report.stamp)
    return reports
