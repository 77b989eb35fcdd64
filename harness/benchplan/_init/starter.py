"""The first plan, its benchmark, and the BUILD file that turns it into tests."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._init import editing
from benchplan._init.editing import Changes

_PLAN = """\
# Each suite, workload and platform below is one test: {label}smoke/hello/cpu.
# docs/plan.md in rules_benchplan has every key.
PLATFORMS:
  cpu: {{accelerator: none}}  # Its workloads see no GPU.
  # h100: {{accelerator: nvidia}}  # A GPU platform: its tests are skipped until it is enabled.

SUITES:
  smoke:
    platforms:
      cpu: {{pipelines: [ci]}}
    # A program on PATH, a script, or a Bazel label. `requirements` and `wheels` add packages.
    runner: python3
    format: bench  # It uses benchplan.bench. Other formats read what a benchmark prints.
    # To judge timing too, remove this line and name a `control` to time against,
    # or store a baseline with `bazel run {label}accept`.
    compare: outputs
    timeout: 1  # Minutes.
    workloads:
      hello:
        args: [{script}]
        data: [{script}]
"""
_SCRIPT = """\
# The runner supplies benchplan.bench. docs/benchmarks.md in rules_benchplan describes it.
import math
import random

from benchplan import bench

bench.time(
    "sum",
    sum,  # The function to time.
    setup=lambda: ([random.random() for _ in range(1000)],),  # The arguments of one call.
    reference=math.fsum,  # What it should return for them.
)
"""
_BUILD = """\
load("@{repository}//:plan.bzl", "PLAN")
load("@{rules}//bazel:defs.bzl", "plan_tests")

plan_tests(
    name = "plan",
    plan = PLAN,
    strict = True,
)
"""


@dataclass(frozen=True)
class Package:
    """The Bazel package that holds the plan. `path` is empty for the root package."""

    path: str

    @classmethod
    def parse(cls, text: str) -> Package:
        path = text.removeprefix("//").removeprefix("./").rstrip("/")
        if path in ("", "."):
            return cls("")
        if not all(re.fullmatch(r"\w[\w.+-]*", part, re.ASCII) for part in path.split("/")):
            raise InputError(
                f"--package: {text!r} should be a folder inside the workspace, such as tools/perf, "
                "named with ASCII letters, digits and _.+-"
            )
        return cls(path)

    @property
    def repository(self) -> str:
        name = re.sub(r"\W", "_", self.path) or "root"
        return f"{name}_plan" if name[0].isalpha() else f"plan_{name}"

    def label(self, target: str) -> str:
        return f"//{self.path}:{target}"


def add_starter(changes: Changes, root: Path, package: Package, rules: str) -> None:
    """`rules` is the workspace's name for rules_benchplan. A plan that is there is kept."""
    folder = root / package.path
    plan = folder / "plan.yml"
    if plan.is_file():
        changes.additions[plan] = ""
    else:
        script = folder / "hello_bench.py"
        path = script.relative_to(root)
        changes.additions[plan] = _PLAN.format(label=package.label(""), script=path)
        changes.additions[script] = "" if script.is_file() else _SCRIPT
    build = next(
        (path for path in (folder / "BUILD.bazel", folder / "BUILD") if path.is_file()), None
    )
    if not build:
        text = _BUILD.format(repository=package.repository, rules=rules)
        changes.additions[folder / "BUILD.bazel"] = text
        if package.path and folder.is_dir() and set(folder.iterdir()) - {plan}:
            changes.notes.append(f"{package.path}/ is now a package: its files have new labels.")
        return
    loads = editing.read(build).find("load")
    if not any(load.args[:1] == [f"@{package.repository}//:plan.bzl"] for load in loads):
        message = "is there already, and is left alone; choose a new package with --package"
        raise InputError.at(build, None, message)
    changes.additions[build] = ""
