"""Parses the command line, and hands it to a subcommand."""

from __future__ import annotations

import argparse
import importlib
import sys
from collections.abc import Sequence

from benchplan import __version__
from benchplan._base.errors import guarded

# Each has a module here, with EXAMPLE, add_arguments(parser) and run(args) -> exit code.
COMMANDS = {
    "init": "Add a working plan to an existing Bazel workspace.",
    "check": "Report a plan's mistakes, with file and line.",
    "doctor": "Say whether this machine can run a plan's platforms, and what to change.",
    "list": "List a plan's cases, or explain one.",
    "run": "Run one case without Bazel.",
    "judge": "Judge a folder of results against the goldens.",
    "read": "Print the series and checks in a benchmark's output.",
    "compare": "Compare two results, series by series.",
    "calibrate": "Run a case against itself, to measure this machine's noise.",
    "bisect": "Find the commits at which a case got slower, or its outputs went wrong.",
    "explain": "Profile both sides of a case, and rank what differs.",
    "shell": "Open a terminal, or run one command, in a case's own environment.",
    "report": "Render a run's results as HTML, JUnit, CSV, JSON and Markdown.",
    "accept": "Turn a run's results into goldens and baselines.",
    "waive": "Accept a deliberate slowdown, in a file that is reviewed with it.",
    "history": "Keep results in a plain-file store and find lasting steps.",
    "lock": "Pin every package of a plan's environments.",
    "prune": "Shrink this machine's cache of environments.",
}


def build_parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    """Returns a parser that knows the arguments of `commands`; only their modules are imported."""
    parser = argparse.ArgumentParser(
        prog="benchplan",
        description="Run a benchmark plan, judge outputs and timing, and report.",
        epilog="Exit 0: fine. 1: a check failed. 2: bad input. COMMAND --help gives an example.",
    )
    parser.add_argument("--version", action="version", version=f"benchplan {__version__}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(
            name,
            help=summary,
            description=summary,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in commands:
            module = importlib.import_module(f"benchplan._cli.{name}")
            subparser.epilog = f"example:\n  {module.EXAMPLE}"
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser


def split_off_command(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns what precedes the first `--`, and what follows it. argparse would drop a second."""
    end = words.index("--") if "--" in words else len(words)
    return list(words[:end]), list(words[end + 1 :])


def parse(words: Sequence[str]) -> argparse.Namespace:
    own, command = split_off_command(words) if "shell" in words[:1] else (list(words), [])
    parser = build_parser(own[:1])
    args, extra = parser.parse_known_args(own, argparse.Namespace(trailing_command=command))
    # argparse ends a list of words at the first flag, and `compare` takes its cases after one.
    if extra and (args.command != "compare" or any(word.startswith("-") for word in extra)):
        parser.error(f"unrecognized arguments: {' '.join(extra)}")
    if extra:
        args.rest += extra
    return args


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    return guarded(lambda: int(args.run(args)))
