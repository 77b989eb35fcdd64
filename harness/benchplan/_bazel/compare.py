"""`bazel run //ci:compare -- GIT_REF [TARGETS]`: this checkout against another commit."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._bazel import compare_outcome
from benchplan._bazel.commands import bazel, in_query
from benchplan._bazel.controls import Controls, control_from
from benchplan._bazel.flags import checked_flags, without_secrets
from benchplan._bazel.testing import Tested, run_tests
from benchplan._bazel.tools import REPORT_FOLDER
from benchplan._bazel.wiring import Wiring
from benchplan._cli.report import publish
from benchplan._judge.launches import CONTROL_FAILED
from benchplan._model.case import Case
from benchplan._model.codec import decode
from benchplan._report.outputs import discard_outputs
from benchplan._report.run import Run
from benchplan._results.result import Result
from benchplan._results.stamp import merged, stamp
from benchplan._workflows.commits import git
from benchplan._workflows.commits.store import NotBuiltError
from benchplan._workflows.commits.taken import is_comparable

_SAME_ENVIRONMENT = "--same-environment"
_SHOWN_COMMANDS = 5


def run(args: list[str]) -> int:
    options, own_flags = _parse(args)
    wiring, out = Wiring.load(), Path(REPORT_FOLDER)
    os.chdir(wiring.workspace)
    (out / compare_outcome.FILE).unlink(missing_ok=True)
    discard_outputs(out)
    commit = git.resolve(options.ref)
    flags = checked_flags(wiring, "compare", own_flags)
    cases = _chosen_cases(wiring, options.targets)
    timed = _timed_cases(wiring, list(cases.values()), any_platform=bool(own_flags))
    try:
        with control_from(commit, wiring, timed, flags, options.same_environment) as controls:
            _say("comparing; cases that cannot be timed run as usual")
            tested = _test(wiring, cases, controls, flags)
    except NotBuiltError:
        compare_outcome.write_outcome(out, commit, compare_outcome.CONTROL_NOT_BUILT, {})
        raise
    again = [*flags, *([_SAME_ENVIRONMENT] if options.same_environment else [])]
    _stamp(tested.results, wiring, commit, again)
    gathered = Run(tested.results)
    compare_outcome.write_outcomes(out, commit, tested.results, tested.not_built)
    publish(gathered, [], out)
    commands = dict.fromkeys(row.report.reproduce for row in gathered.failures)
    for command in list(filter(None, commands))[:_SHOWN_COMMANDS]:
        print(printable_line(f"reproduce: {command}"))
    return int(gathered.red or bool(tested.code))


def _parse(args: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Also returns the flags for Bazel."""
    parser = argparse.ArgumentParser(
        prog="bazel run //ci:compare --",
        description=__doc__,
        epilog="Other flags, written --flag=value, go to Bazel. Example: origin/main //ci:infer",
        allow_abbrev=False,
    )
    parser.add_argument("ref", metavar="GIT_REF", help="the commit to build as the control")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: every case")
    parser.add_argument(
        _SAME_ENVIRONMENT, action="store_true", help="run both sides in this checkout's environment"
    )
    options, others = parser.parse_known_intermixed_args(args)
    # argparse gives up on targets after the first flag that it does not know.
    options.targets += [word for word in others if word.startswith(("//", "@", ":"))]
    return options, [word for word in others if word not in options.targets]


def _chosen_cases(wiring: Wiring, targets: list[str]) -> dict[str, Case]:
    cases = {wiring.label(entry): decode(entry["case"], Case) for entry in wiring.cases}
    if not targets:
        return cases
    query = f"tests(set({' '.join(map(in_query, targets))}))"
    named = set(bazel(["query", query], capture=True).stdout.splitlines())
    return {label: case for label, case in cases.items() if label in named}


def _timed_cases(wiring: Wiring, cases: list[Case], any_platform: bool) -> list[Case]:
    """Flags that come after `--` may enable other platforms than those of this command."""
    timed = [
        case
        for case in cases
        if is_comparable(case)
        and case.platform.is_linux
        and (any_platform or case.platform.name in wiring.reachable)
    ]
    if not timed:
        raise InputError(
            "none of these cases can be timed here: each has `compare: no`, or a platform that "
            "--define=benchplan_platforms does not name"
        )
    return timed


def _test(wiring: Wiring, cases: dict[str, Case], controls: Controls, flags: list[str]) -> Tested:
    """Tests once more, in the new environment, each case whose control cannot start in its own."""
    first = run_tests(wiring, list(cases), [*flags, *controls.flags])
    again = {}
    for result in first.results:
        label = result.report.label
        has_own = label in cases and controls.has_own_environment(cases[label].label)
        if has_own and (why := _why_not_started(result, label in first.not_built)):
            again[label] = why
    if not again:
        return first
    for label, why in again.items():
        _say(printable_line(f"{label}: {why}; trying both sides in the new environment"))
        controls.fall_back(cases[label].label, why)
    second = run_tests(wiring, list(again), [*flags, *controls.flags])
    results = [result for result in first.results if result.report.label not in again]
    not_built = first.not_built.difference(again) | second.not_built
    return Tested(second.code, [*results, *second.results], not_built)


def _why_not_started(result: Result, not_built: bool) -> str:
    """A control that ran once and then broke has shown that it can start, and stays an error."""
    if not_built:
        return "the test could not be built with the other commit's environment"
    report = result.report
    if sum(launch.side == "control" for launch in report.launches) > 1:
        return ""
    for finding in report.findings:
        is_fault = finding.severity == "error" and finding.kind in ("crash", "exception", "setup")
        if is_fault and finding.message.startswith(CONTROL_FAILED):
            cause = finding.message.removeprefix(CONTROL_FAILED)
            return f"the control cannot start in the other commit's ({cause})"
    return ""


def _stamp(results: list[Result], wiring: Wiring, commit: str, flags: list[str]) -> None:
    """A test is not told the commit, so that an unchanged pair of builds stays a cache hit."""
    circumstances = stamp(control_commit=commit)
    command = ["bazel", "run", wiring.tool("compare"), "--", git.short(commit)]
    for report in (result.report for result in results):
        report.stamp = merged(report.stamp, circumstances)
        # A case that was not compared has its own command, which a test writes.
        if report.label and not report.reproduce.startswith("bazel run"):
            fresh = [] if report.red else ["--nocache_test_results"]
            shown = [*map(without_secrets, flags), *fresh]
            report.reproduce = shlex.join([*command, report.label, *shown])


def _say(step: str) -> None:
    print(f"benchplan: {step}", file=sys.stderr, flush=True)
