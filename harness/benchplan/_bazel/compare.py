"""`bazel run //ci:compare -- REF [TARGETS]`: this checkout against its base."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from benchplan._bazel.client import bazel, checked_flags, in_query, without_secrets
from benchplan._bazel.commit_build import CommitBuilder
from benchplan._bazel.executor import BazelTests
from benchplan._bazel.wiring import Wiring
from benchplan._cli._commits import (
    REPORT_FOLDER,
    add_exact_option,
    add_sourcing_options,
    conclude,
    repeating_flags,
    sourcing_of,
    trying_a_comparison,
)
from benchplan._model.case import Case
from benchplan._model.experiment import Experiment
from benchplan._plan.loader import load_plan
from benchplan._plan.plan import Plan
from benchplan._workflows.commits import git
from benchplan._workflows.commits.sides import Commits
from benchplan._workflows.commits.store import CommitStore
from benchplan._workflows.compare import Base, Compared, compare


def run(args: list[str]) -> int:
    options, own_flags = _parse(args)
    wiring, out = Wiring.load(), Path(REPORT_FOLDER)
    os.chdir(wiring.workspace)

    def can_run(case: Case) -> bool:
        """Flags that come after `--` may enable other platforms than those of this command."""
        is_enabled = case.platform.name in wiring.reachable or bool(own_flags)
        return case.platform.is_linux and is_enabled

    with trying_a_comparison(out):
        flags = checked_flags(wiring, "compare", own_flags)
        plan = load_plan(Path(wiring.plan), Path())
        commits = bazel_commits(wiring, plan, options, flags)
        base = Base(commits, options.ref, options.exact)
        cases = _chosen_cases(wiring, plan, options.targets)
        experiments, executor = list(map(Experiment.of, cases)), BazelTests(wiring, flags)
        compared = compare(base, commits, experiments, can_run, executor, _sources(wiring, cases))
        _add_commands(compared, wiring, [*flags, *repeating_flags(options)])
        return conclude(compared, out)


def bazel_commits(
    wiring: Wiring, plan: Plan, options: argparse.Namespace, flags: list[str]
) -> Commits:
    store = CommitStore()
    return Commits(plan, sourcing_of(options), store, CommitBuilder(store, wiring, flags))


def _parse(args: list[str]) -> tuple[argparse.Namespace, list[str]]:
    """Also returns the flags for Bazel."""
    parser = argparse.ArgumentParser(
        prog="bazel run //ci:compare --",
        description=__doc__,
        epilog="Other flags, written --flag=value, go to Bazel. Example: origin/main //ci:infer",
        allow_abbrev=False,
    )
    parser.add_argument("ref", metavar="REF", help="the branch that this checkout is to join")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help="default: every case")
    add_exact_option(parser)
    add_sourcing_options(parser, without_bazel=False)
    options, others = parser.parse_known_intermixed_args(args)
    # argparse gives up on targets after the first flag that it does not know.
    options.targets += [word for word in others if word.startswith(("//", "@", ":"))]
    return options, [word for word in others if word not in options.targets]


def _chosen_cases(wiring: Wiring, plan: Plan, targets: list[str]) -> list[Case]:
    if not targets:
        return plan.cases
    query = f"tests(set({' '.join(map(in_query, targets))}))"
    named = set(bazel(["query", query], capture=True).stdout.splitlines())
    return [case for case in plan.cases if wiring.tool(case.label) in named]


def _sources(wiring: Wiring, cases: list[Case]) -> dict[str, list[str]]:
    """Returns the `srcs` of each runner that is a target of this workspace, as paths."""
    sources = {}
    for runner in {case.treatment.runner for case in cases}:
        if (label := wiring.absolute(runner)).startswith("//"):
            said = bazel(["query", f"labels(srcs, {in_query(label)})"], check=False, capture=True)
            found = (line for line in said.stdout.splitlines() if line.startswith("//"))
            sources[runner] = [line.replace(":", "/", 1).lstrip("/") for line in found]
    return sources


def _add_commands(compared: Compared, wiring: Wiring, flags: list[str]) -> None:
    command = ["bazel", "run", wiring.tool("compare"), "--", git.short(compared.commit)]
    for report in (result.report for result in compared.results):
        # A case that was not compared has its own command, which a test writes.
        if report.label and not report.reproduce.startswith("bazel run"):
            fresh = [] if report.red else ["--nocache_test_results"]
            shown = [*map(without_secrets, flags), *fresh]
            report.reproduce = shlex.join([*command, report.label, *shown])
