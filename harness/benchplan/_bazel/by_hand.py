"""`bazel run //ci:shell` and `//ci:explain`: they build one test, and use its files here."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._bazel.commands import bazel, in_query
from benchplan._bazel.controls import control_from
from benchplan._bazel.flags import checked_flags
from benchplan._bazel.test import FilesOfTest
from benchplan._bazel.wiring import Wiring
from benchplan._cli import explain as explain_command
from benchplan._cli import shell as shell_command
from benchplan._cli._case_options import add_case_choice, chosen_params
from benchplan._cli.main import COMMANDS, split_off_command
from benchplan._model.case import Case
from benchplan._plan.loader import load_plan
from benchplan._runner.job import Request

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
    parser.add_argument("--against", metavar="GIT_REF", help="the commit to build as the control")
    parser.set_defaults(refuse=parser.error, tool=name)
    return parser


def _with_test(
    options: argparse.Namespace,
    own_flags: list[str],
    act: Callable[[argparse.Namespace, Request, Path], int],
) -> int:
    if stray := [word for word in own_flags if not word.startswith("-")]:
        options.refuse(f"{stray[0]!r} is no flag; write --flag=value, and a command after `--`")
    wiring, runfiles_name = Wiring.load(), Path.cwd().name
    os.chdir(wiring.workspace)
    case, label = _chosen(wiring, options)
    flags = checked_flags(wiring, options.tool, own_flags)
    if case.platform.name not in wiring.reachable:
        flags.append(f"--define=benchplan_platforms={case.platform.name}")
    with contextlib.ExitStack() as stack:
        if options.against:
            flags += stack.enter_context(control_from(options.against, wiring, [case], flags)).flags
        _enter_runfiles(label, flags, runfiles_name)
        files = FilesOfTest()
        if options.against and not files.case.control_is_commit:
            raise InputError(
                f"{options.against} cannot be the control of {case.id.name}: it lacks one of the "
                "case's targets, or the case judges nothing that can be timed; drop --against"
            )
        return act(options, Request(files.case, files, label, reproduce=""), wiring.workspace)


def _chosen(wiring: Wiring, options: argparse.Namespace) -> tuple[Case, str]:
    """CASE may also be the label of its test, as a report gives it."""
    plan = load_plan(Path(wiring.plan), Path())
    by_label = {wiring.tool(case.label): case for case in plan.cases}
    case = by_label.get(options.case) or plan.select(options.case, chosen_params(options))
    return case, wiring.tool(case.label)


def _enter_runfiles(label: str, flags: list[str], name: str) -> None:
    """Gives this process the folder and the variables that Bazel would give the test."""
    flags = [*flags, "--remote_download_outputs=toplevel", "--build_runfile_links"]
    bazel(["build", *flags, label])
    query = ["cquery", *flags, "--output=starlark", f"--starlark:expr={_DESCRIBE}", in_query(label)]
    program, variables = json.loads(bazel(query, capture=True).stdout.splitlines()[0])
    root = bazel(["info", *flags, "execution_root"], capture=True).stdout.strip()
    os.chdir(Path(root, f"{program}.runfiles", name))
    os.environ.update(variables)
