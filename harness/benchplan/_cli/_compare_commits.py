"""`benchplan compare PLAN --against REF`: this checkout against its base, without Bazel."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import warn
from benchplan._base.scratch import remove, scratch_folder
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
from benchplan._model.case_id import slug
from benchplan._model.experiment import Experiment
from benchplan._model.side import Side, lies_in
from benchplan._plan.loader import load_plan
from benchplan._plan.waivers import waivers_folder
from benchplan._results.expected import Expected, expected_from_cases, requiring
from benchplan._results.from_folders import missing
from benchplan._runner.job import Places
from benchplan._workflows.commits import git
from benchplan._workflows.commits.sides import Commits
from benchplan._workflows.commits.store import CommitStore, NotBuiltError
from benchplan._workflows.compare import Base, compare, is_comparable, write_outcome
from benchplan._workflows.in_place import InPlace, LocalInstaller, planned

# Each run removes this folder, so its name must be none that a user gives their own.
_RESULTS = "benchplan-results"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("comparing commits")
    group.add_argument("--against", metavar="REF", help="the branch that this checkout is to join")
    add_exact_option(group)
    add_sourcing_options(group)
    group.add_argument(
        "--platforms",
        metavar="A,B|all",
        help="platforms to run, besides those that run by default and those that CASES name",
    )
    group.add_argument(
        "--out", type=Path, metavar="DIR", help=f"for the report (default: {REPORT_FOLDER})"
    )


def run(args: argparse.Namespace, path: Path, names: list[str]) -> int:
    out = (args.out or Path(REPORT_FOLDER)).absolute()
    with trying_a_comparison(out), scratch_folder() as scratch:
        plan = load_plan(path, Path())
        for warning in plan.warnings:
            warn(warning)
        expected = _expected(args, plan.choose(names), names)
        cases = [item.case for item in expected if item.reachable]
        commits = Commits(plan, sourcing_of(args), CommitStore())
        commits.check(cases)
        base = Base(commits, args.against, args.exact)
        if args.packages:
            _require_committed(commits, cases)
        try:
            experiments = _in_the_checkout(commits, cases)
        except NotBuiltError as error:
            labels = {case.label: "not_built" for case in cases}
            write_outcome(out, base.commit, "not_built", labels)
            warn(error)
            return 1
        remove(out / _RESULTS)
        installer = LocalInstaller(plan.golden.absolute(), kept=scratch)
        places = Places(str(path), str(args.out or REPORT_FOLDER))
        executor = InPlace(installer, out / _RESULTS, places)
        compared = compare(base, commits, experiments, lambda _: True, executor)
        command = ["benchplan", "compare", str(path), "--against", git.short(compared.commit)]
        for report in (result.report for result in compared.results):
            report.reproduce = shlex.join([*command, report.label, *repeating_flags(args)])
        compared.results += [
            r for item in expected if not item.reachable for r in missing(item, "")
        ]
        return conclude(compared, out)


def _expected(args: argparse.Namespace, cases: list[Case], names: list[str]) -> list[Expected]:
    platforms = [name.strip() for name in args.platforms.split(",")] if args.platforms else []
    named = {slug(name) for name in names}
    platforms += [c.platform.name for c in cases if named & {c.label, c.id.group_label}]
    return requiring(expected_from_cases(cases), platforms)


def _in_the_checkout(commits: Commits, cases: list[Case]) -> list[Experiment]:
    """The checkout is copied and built as its base is, so that nothing else sets the two apart."""
    sides, experiments = commits.sides(commits.working_copy(), cases, "environment"), []
    for case in cases:
        if isinstance(side := sides[case.label], str):
            raise InputError(side)
        experiment = Experiment.of(case)
        if case.control and not is_comparable(case):
            experiment = planned(commits.plan, case, side.packages)
        experiments.append(replace(experiment, treatment=side))
    return experiments


def _require_committed(commits: Commits, cases: list[Case]) -> None:
    plan = commits.plan
    sides = [Side.of(case, case.treatment) for case in cases]
    own = [os.path.relpath(path) for path in (plan.path, plan.golden, waivers_folder(plan.path))]
    used = {name for side in sides for name in commits.checkout.matching(side.declared_paths)}
    used |= {name for side in sides for name in side.command_paths}
    if edited := sorted(name for name in git.edited_files() - used if not lies_in(name, own)):
        raise InputError(
            f"{edited[0]} has changed since HEAD, so HEAD's package is not this checkout's; "
            "commit it and build that package, or use --build"
        )
