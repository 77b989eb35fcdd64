"""What the commands that build other commits share: their flags, and how a comparison ends."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.markup import printable_line
from benchplan._cli.report import publish
from benchplan._report.publishing import discard_outputs
from benchplan._report.run import Overview
from benchplan._workflows.commits.sides import Sourcing
from benchplan._workflows.commits.store import NotBuiltError
from benchplan._workflows.compare import Compared, write_outcome, write_outcomes

REPORT_FOLDER = "benchplan-report"
_SHOWN_COMMANDS = 5


def add_sourcing_options(parser: argparse._ActionsContainer, without_bazel: bool = True) -> None:
    if without_bazel:
        source = parser.add_mutually_exclusive_group()
        source.add_argument(
            "--build",
            default="",
            metavar="CMD",
            help="a shell command that runs in each commit's checkout, and leaves wheels in dist/ "
            "or builds the program in place",
        )
        source.add_argument(
            "--packages",
            default="",
            metavar="PATTERN",
            help="wheels or packages that are built already, with {commit} for the hash",
        )
    parser.add_argument(
        "--from-checkout",
        action="append",
        default=[],
        metavar="PATH",
        help="lay this checkout's copy of PATH over every side; may be repeated",
    )
    parser.add_argument(
        "--same-environment",
        action="store_true",
        help="run every side in this checkout's environment",
    )


def add_exact_option(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--exact",
        action="store_true",
        help="compare with REF itself, and not with the commit at which HEAD left it",
    )


def sourcing_of(args: argparse.Namespace) -> Sourcing:
    build, packages = getattr(args, "build", ""), getattr(args, "packages", "")
    return Sourcing(build, packages, args.from_checkout, args.same_environment)


def repeating_flags(args: argparse.Namespace) -> list[str]:
    """Returns those that make the same comparison, given its base."""
    sourcing = sourcing_of(args)
    return [
        *(["--exact"] if args.exact else []),
        *([f"--build={sourcing.build}"] if sourcing.build else []),
        *([f"--packages={sourcing.packages}"] if sourcing.packages else []),
        *(f"--from-checkout={path}" for path in sourcing.from_checkout),
        *(["--same-environment"] if sourcing.same_environment else []),
    ]


@contextlib.contextmanager
def trying_a_comparison(out: Path) -> Iterator[None]:
    """Removes the last report, and leaves a compare.json whatever becomes of the block."""
    if not out.exists():
        write_text(out / ".gitignore", "*\n")
    discard_outputs(out)
    write_outcome(out, "", "error", {})
    try:
        yield
    except NotBuiltError as error:
        write_outcome(out, error.commit, "control_not_built", {})
        raise


def conclude(compared: Compared, out: Path) -> int:
    """Writes the report, and ends with the verdict. Returns the exit code."""
    run = Overview(compared.results, compared.cases, notices=compared.notices)
    write_outcomes(
        out, compared.commit, compared.results, compared.not_built, bool(run.dead_patterns)
    )
    commands = dict.fromkeys(row.report.reproduce for row in run.failures)
    for command in list(filter(None, commands))[:_SHOWN_COMMANDS]:
        print(printable_line(f"reproduce: {command}"))
    publish(run, out)
    return int(run.red)
