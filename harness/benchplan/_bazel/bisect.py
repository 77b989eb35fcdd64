"""`bazel run //ci:bisect`. Each step is the case's own test, so it runs wherever that would."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path

from benchplan._bazel.client import checked_flags
from benchplan._bazel.commit_build import CommitBuilder
from benchplan._bazel.executor import BazelTests
from benchplan._bazel.wiring import Wiring
from benchplan._cli import bisect as command
from benchplan._cli._case_options import add_case_choice, chosen_params
from benchplan._cli.main import COMMANDS
from benchplan._plan.loader import load_plan
from benchplan._workflows.bisect.workflow import Backend
from benchplan._workflows.commits.store import CommitStore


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
    case, store = wiring.select(plan, options.case, chosen_params(options)), CommitStore()
    # A cached result would be old evidence, and so would void the error bound.
    of_tests = ["--nocache_test_results", "--runs_per_test=1", "--flaky_test_attempts=1"]
    if case.platform.name not in wiring.reachable:
        of_tests.append(f"--define=benchplan_platforms={case.platform.name}")
    executor = BazelTests(wiring, [*flags, *of_tests])
    backend = Backend(store, executor, partial(CommitBuilder, store, wiring, flags), tuple(flags))
    return command.search(options, case, plan, backend)
