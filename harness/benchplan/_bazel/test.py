"""What a plan's `py_test` runs."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from benchplan._base.atomic import write_text
from benchplan._base.errors import InputError
from benchplan._bazel import runfiles
from benchplan._model.case import Build, Case
from benchplan._model.codec import decode
from benchplan._model.junit import junit_xml
from benchplan._model.observation import SideName
from benchplan._runner.job import Request, SideFiles, Target
from benchplan._runner.run import run_case
from benchplan._sampling.guardian import executor_processes

# Where `bazel run` leaves results, from the workspace root.
RUN_RESULTS = "benchplan-results"
_WHEELS: dict[SideName, str] = {"treatment": "WHEELS", "control": "CONTROL_WHEELS"}


def run(args: list[str]) -> int:
    workspace = os.environ.get("BUILD_WORKSPACE_DIRECTORY")
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    files = FilesOfTest()
    case, label = files.case, os.environ["TEST_TARGET"]
    request = Request(
        case,
        files,
        label,
        reproduce=_reproduce(case, label, args),
        extra_args=args,
        time_limit=math.inf if workspace else float(os.environ.get("TEST_TIMEOUT", math.inf)),
        watched=[] if workspace else executor_processes(),
        inputs=files.digest(args),
        unoptimized=files.unoptimized(),
    )
    out = Path(os.environ["TEST_UNDECLARED_OUTPUTS_DIR"])
    if workspace:
        write_text(Path(workspace, RUN_RESULTS, ".gitignore"), "*\n")
        out = Path(workspace, RUN_RESULTS, case.id.folder)
    reports = run_case(request, _shards(case), out, show_out=bool(workspace))
    if xml := os.environ.get("XML_OUTPUT_FILE"):
        write_text(Path(xml), junit_xml(reports))
    return int(any(report.red for report in reports))


def _shards(case: Case) -> Sequence[int]:
    """Without Bazel's sharding, as under `bazel run`, this one process takes every shard."""
    if case.shards == 1 or "TEST_SHARD_INDEX" not in os.environ:
        return range(case.shards)
    if int(os.environ["TEST_TOTAL_SHARDS"]) != case.shards:
        raise InputError(f"the plan has {case.shards} shards; drop --test_sharding_strategy")
    return [int(os.environ["TEST_SHARD_INDEX"])]


class FilesOfTest:
    """The `Files` of a test, out of its runfiles."""

    def __init__(self) -> None:
        case_file = runfiles.from_variable("CASE")
        assert case_file
        self._content, self._repository = runfiles.load(case_file), case_file.parent.parent
        self._targets_file = runfiles.from_variable("TARGETS")
        self._targets = runfiles.load(self._targets_file).get("targets", {})
        self.case = decode(self._content["case"], Case)

    def _stamps(self) -> list[Path]:
        trees = filter(None, map(runfiles.from_variable, _WHEELS.values()))
        stamps = [tree / runfiles.STAMP for tree in trees]
        if self._targets_file:
            stamps.append(self._targets_file)
        return stamps

    def unoptimized(self) -> list[str]:
        lists = (runfiles.load(stamp)["unoptimized"] for stamp in self._stamps())
        return sorted({label for labels in lists for label in labels})

    def digest(self, args: list[str]) -> str:
        measured, goldens = runfiles.case_digests(self._content)
        # A run with other arguments is not the plan's case.
        return runfiles.inputs_digest(measured + shlex.join(args), goldens, self._stamps())

    def environment(self, folder: Path) -> Path | None:
        return _environment("ENVIRONMENT")

    def golden(self, folder: Path) -> Path:
        self._lay_out("golden", folder)
        return folder

    def side(self, name: SideName, build: Build, folder: Path) -> SideFiles:
        root = folder / "workspace"
        (root / self.case.cwd).mkdir(parents=True)
        self._lay_out("workspace", root)
        self._lay_out(f"{name}_workspace", root)
        base, described = runfiles.runfiles_root(), self._targets
        if bundles := self._content["trees"].get(f"{name}_bundles"):
            from benchplan._bazel.bundles import unpack_bundles

            base = folder / "runfiles"
            described = unpack_bundles(self._repository, bundles[0], base)
            runfiles.overlay(base / Path.cwd().name, root)
        elif "control_bundles" in self._content["trees"]:
            # Our targets lie behind a path as long as that of the other commit's.
            base = folder / "runfiles"
            base.symlink_to(runfiles.runfiles_root())
        if self._targets:
            runfiles.lay_out_targets(self._targets, root)
        targets = {
            label: Target(
                base / target["executable"] if target["executable"] else None,
                [base / file for file in target["files"]],
                target.get("runfiles", []),
            )
            for label, target in described.items()
        }
        wheels = runfiles.from_variable(_WHEELS[name])
        digest = runfiles.load(wheels / runfiles.STAMP)["digest"] if wheels else ""
        environment = _environment("CONTROL_ENVIRONMENT") if name == "control" else None
        return SideFiles(root, wheels, digest, targets, base if targets else None, environment)

    def _lay_out(self, role: str, folder: Path) -> None:
        if tree := self._content["trees"].get(role):
            runfiles.lay_out(self._repository, tree[0], folder)


def _environment(variable: str) -> Path | None:
    digest_file = runfiles.from_variable(variable)
    return digest_file.parent if digest_file else None


def _reproduce(case: Case, label: str, args: list[str]) -> str:
    if case.control_is_commit:
        return ""  # Only `compare` knows the commit. The test alone would run without its control.
    words = ["bazel", "run", label]
    if not case.runs_by_default:
        words.append(f"--define=benchplan_platforms={case.platform.name}")
    if case.shards > 1:
        words.append("--test_sharding_strategy=disabled")
    return shlex.join([*words, "--", *args] if args else words)
