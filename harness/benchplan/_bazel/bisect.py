"""`bazel run //ci:bisect`. Each step is the case's own test, so it runs wherever that would."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.commit_build import CommitBuilder
from benchplan._bazel.control import Substitution, flag_for
from benchplan._bazel.flags import checked_flags
from benchplan._bazel.testing import BUILD_FAILED, TESTS_FAILED, run_tests
from benchplan._bazel.wiring import Wiring
from benchplan._cli import bisect as command
from benchplan._cli._case_options import add_case_choice, chosen_params
from benchplan._cli.main import COMMANDS
from benchplan._model.case import Case
from benchplan._model.report import Report
from benchplan._plan.loader import load_plan
from benchplan._workflows.bisect.workflow import Means
from benchplan._workflows.commits.store import CommitStore
from benchplan._workflows.commits.taken import Taken


def run(args: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="bazel run //ci:bisect --",
        description=COMMANDS["bisect"],
        epilog="Other flags, written --flag=value, go to Bazel.",
        allow_abbrev=False,
    )
    add_case_choice(parser)
    command.add_own_options(parser)
    options, own_flags = parser.parse_known_args(args)
    if stray := [word for word in own_flags if not word.startswith("-")]:
        parser.error(f"{stray[0]!r} is no flag; write Bazel's as --flag=value")
    wiring = Wiring.load()
    os.chdir(wiring.workspace)
    flags = checked_flags(wiring, "bisect", own_flags)
    plan = load_plan(Path(wiring.plan), Path())
    by_label = {wiring.tool(case.label): case for case in plan.cases}
    case = by_label.get(options.case) or plan.select(options.case, chosen_params(options))
    steps = _Steps(wiring, case, flags, CommitStore())
    means = Means(steps.store, steps.test, steps.build, tuple(flags))
    return command.search(options, case, plan, means)


class _Steps:
    def __init__(self, wiring: Wiring, case: Case, flags: list[str], store: CommitStore) -> None:
        self._wiring, self._case, self._flags, self.store = wiring, case, flags, store

    def build(self, commit: str, wheels: bool, log: IO[str]) -> Taken:
        builder = CommitBuilder(self.store, self._wiring, self._flags, log)
        return builder.build(commit, [self._case], wheels)[self._case.label]

    def test(self, case: Case, old: Taken, new: Taken, log: IO[str]) -> list[Report]:
        # A cached result would be old evidence, and so would void the error bound.
        flags = [*self._flags, "--nocache_test_results", "--runs_per_test=1"]
        flags.append("--flaky_test_attempts=1")
        if case.platform.name not in self._wiring.reachable:
            flags.append(f"--define=benchplan_platforms={case.platform.name}")
        step = Substitution(case, old if case.control else None, new)
        with scratch_folder() as scratch:
            flags.append(flag_for([step], scratch))
            tested = run_tests(self._wiring, [self._wiring.tool(case.label)], flags, log)
        if tested.code not in (0, BUILD_FAILED, TESTS_FAILED):
            raise InputError(
                f"`bazel test` exited with {tested.code}; see {log.name}. "
                "The same command goes on from here"
            )
        return [result.report for result in tested.results]
