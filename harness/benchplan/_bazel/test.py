"""What a plan's `py_test` runs."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Any

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._bazel import runfiles
from benchplan._model.case import Build, Case, is_label
from benchplan._model.junit import junit_xml
from benchplan._runner.job import Job, Side
from benchplan._runner.record import closing_lines
from benchplan._runner.run import run_job
from benchplan._sampling.guardian import executor_processes

# Where `bazel run` leaves results, from the workspace root.
RUN_RESULTS = "benchplan-results"


def run(args: list[str]) -> int:
    workspace = os.environ.get("BUILD_WORKSPACE_DIRECTORY")
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    reports = []
    with scratch_folder() as scratch:
        job = _job(args, scratch, interactive=bool(workspace))
        case = job.case
        # Without Bazel's sharding, as under `bazel run`, this one process takes every shard.
        sharded = case.shards > 1 and "TEST_SHARD_INDEX" in os.environ
        shards = [int(os.environ["TEST_SHARD_INDEX"])] if sharded else range(case.shards)
        if sharded and int(os.environ["TEST_TOTAL_SHARDS"]) != case.shards:
            raise InputError(f"the plan has {case.shards} shards; drop --test_sharding_strategy")
        for shard in shards:
            out = Path(os.environ["TEST_UNDECLARED_OUTPUTS_DIR"])
            if workspace:
                out = _run_results(Path(workspace)) / case.folder()
            if len(shards) > 1:
                out /= f"shard_{shard}"
            reports.append(run_job(job, shard, out))
            where = f"\n  results:   {out}" if workspace else ""
            print(closing_lines(reports[-1]) + where, flush=True)
    if xml := os.environ.get("XML_OUTPUT_FILE"):
        write_text(Path(xml), junit_xml(reports))
    return int(any(report.red for report in reports))


def _run_results(workspace: Path) -> Path:
    folder = workspace / RUN_RESULTS
    write_text(folder / ".gitignore", "*\n")
    return folder


def _job(args: list[str], scratch: Path, interactive: bool) -> Job:
    case_file = runfiles.from_variable("CASE")
    assert case_file
    content, repository = runfiles.load(case_file), case_file.parent.parent
    case = Case.from_json(content["case"])
    targets_file = runfiles.from_variable("TARGETS")
    targets = runfiles.load(targets_file).get("targets", {})

    def folder(name: str, *roles: str) -> Path:
        (scratch / name).mkdir()
        for role in roles:
            if role in content["trees"]:
                runfiles.lay_out(repository, content["trees"][role][0], scratch / name)
        return scratch / name

    def side(build: Build, name: str, *roles: str) -> Side:
        root = folder(f"{name}-workspace", *roles)
        (root / case.cwd).mkdir(parents=True, exist_ok=True)
        base, described = runfiles.runfiles_root(), targets
        if name == "control" and "bundles" in content["trees"]:
            from benchplan._bazel.bundles import unpack_bundles

            base = scratch / "control-runfiles"
            described = unpack_bundles(repository, content["trees"]["bundles"][0], base)
            runfiles.overlay(base / Path.cwd().name, root)
        if targets:
            runfiles.lay_out_targets(targets, root)
        wheels = runfiles.from_variable("WHEELS" if name == "treatment" else "CONTROL_WHEELS")
        return _side(build, root, wheels, base, described)

    treatment = side(case.treatment, "treatment", "workspace")
    control = None
    if case.control:
        control = side(case.control, "control", "workspace", "control_workspace")
    stamps = [item.wheels / runfiles.STAMP for item in (treatment, control) if item and item.wheels]
    stamps += [targets_file] if targets_file else []
    measured, goldens = runfiles.case_digests(content)
    label = os.environ["TEST_TARGET"]
    environment = runfiles.from_variable("ENVIRONMENT")
    return Job(
        case,
        treatment,
        control,
        golden=folder("golden", "golden"),
        scratch=scratch,
        label=label,
        reproduce=_reproduce(case, label, args),
        environment=environment.parent if environment else None,
        extra_args=args,
        time_limit=float("inf" if interactive else os.environ.get("TEST_TIMEOUT", "inf")),
        watched=[] if interactive else executor_processes(),
        # A run with other arguments is not the plan's case.
        inputs=runfiles.inputs_digest(measured + shlex.join(args), goldens, stamps),
    )


def _side(build: Build, root: Path, wheels: Path | None, base: Path, targets: Any) -> Side:
    """`targets` says where, under `base`, each label's executable and files are."""
    for label in filter(is_label, [build.runner, *build.libraries]):
        if label not in targets:
            raise InputError(f"{label} was not built for the control")
    program = None
    if is_label(build.runner):
        if not targets[build.runner]["executable"]:
            raise InputError(f"the runner {build.runner} is not executable; name a *_binary target")
        program = base / targets[build.runner]["executable"]
    paths = [
        path
        for name in build.libraries
        for path in (
            [base / f for f in targets[name]["files"]] if is_label(name) else [root / name]
        )
    ]
    for path in paths:
        if not path.exists():
            raise InputError(f"{os.path.relpath(path, root)} is missing; correct `libraries`")
    libraries = list(dict.fromkeys(path if path.is_dir() else path.parent for path in paths))
    variables = {"RUNFILES_DIR": str(base)} if targets else {}
    return Side(build, root, wheels, program, libraries, variables)


def _reproduce(case: Case, label: str, args: list[str]) -> str:
    words = ["bazel", "run", label]
    if not case.runs_by_default:
        words.append(f"--define=benchplan_platforms={case.platform.name}")
    if case.shards > 1:
        words.append("--test_sharding_strategy=disabled")
    return shlex.join([*words, "--", *args] if args else words)
