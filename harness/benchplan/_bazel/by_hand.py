"""`bazel run //ci:shell` and `//ci:explain`: they build one test, and use its files here."""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path

from benchplan._base.scratch import scratch_folder
from benchplan._bazel.case_test import FilesOfTest
from benchplan._bazel.client import bazel, checked_flags, in_query
from benchplan._bazel.compare import bazel_commits
from benchplan._bazel.handover import flag_for
from benchplan._bazel.runfiles import Runfiles
from benchplan._bazel.wiring import Wiring
from benchplan._cli import explain as explain_command
from benchplan._cli import shell as shell_command
from benchplan._cli._case_options import add_case_choice, chosen_params
from benchplan._cli._commits import add_exact_option, add_sourcing_options
from benchplan._cli.main import COMMANDS, split_off_command
from benchplan._plan.loader import load_plan
from benchplan._runner.job import Request
from benchplan._workflows.compare import against_base

_DESCRIBE = (
    "json.encode([target.files_to_run.executable.path, "
    "providers(target)['RunEnvironmentInfo'].environment])"
)


def shell(args: list[str]) -> int:
    parser = _parser("shell", "CASE [options] [-- COMMAND ...]")
    shell_command.add_own_options(parser)
    own, command = split_off_command(args)
    options, flags = parser.parse_known_args(own)
    options.trailing_command = command
    return _with_test(options, flags, shell_command.run_request)


def explain(args: list[str]) -> int:
    parser = _parser("explain", "CASE [options]")
    explain_command.add_own_options(parser)
    return _with_test(*parser.parse_known_args(args), explain_command.run_request)


def _parser(name: str, usage: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"bazel run //ci:{name} --",
        usage=f"%(prog)s {usage}",
        description=COMMANDS[name],
        epilog="Other flags, written --flag=value, go to Bazel.",
        allow_abbrev=False,
    )
    add_case_choice(parser)
    parser.add_argument("--against", metavar="REF", help="take the control as `compare` does")
    add_exact_option(parser)
    add_sourcing_options(parser, without_bazel=False)
    parser.set_defaults(refuse=parser.error, tool=name)
    return parser


def _with_test(
    options: argparse.Namespace,
    own_flags: list[str],
    act: Callable[[argparse.Namespace, Request, Path], int],
) -> int:
    if stray := [word for word in own_flags if not word.startswith("-")]:
        options.refuse(f"{stray[0]!r} is no flag; write --flag=value, and a command after `--`")
    wiring, main = Wiring.load(), Path.cwd().name
    os.chdir(wiring.workspace)
    plan = load_plan(Path(wiring.plan), Path())
    case = wiring.select(plan, options.case, chosen_params(options))
    label, flags = wiring.tool(case.label), checked_flags(wiring, options.tool, own_flags)
    if case.platform.name not in wiring.reachable:
        flags.append(f"--define=benchplan_platforms={case.platform.name}")
    with scratch_folder() as scratch:
        if options.against:
            commits = bazel_commits(wiring, plan, options, flags)
            flags.append(
                flag_for([against_base(commits, case, options.against, options.exact)], scratch)
            )
        files = FilesOfTest(_built_runfiles(label, flags, main))
        return act(options, Request(files.experiment, files, label, reproduce=""), wiring.workspace)


def _built_runfiles(label: str, flags: list[str], main: str) -> Runfiles:
    """Returns those that Bazel would give the test."""
    flags = [*flags, "--remote_download_outputs=toplevel", "--build_runfile_links"]
    bazel(["build", *flags, label])
    query = ["cquery", *flags, "--output=starlark", f"--starlark:expr={_DESCRIBE}", in_query(label)]
    program, variables = json.loads(bazel(query, capture=True).stdout.splitlines()[0])
    root = bazel(["info", *flags, "execution_root"], capture=True).stdout.strip()
    return Runfiles(Path(root, f"{program}.runfiles", main), variables)
