"""What a plan's `py_test` runs."""

from __future__ import annotations

import math
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from benchplan._base.atomic import write_text
from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._bazel import runfiles
from benchplan._model.case import Case
from benchplan._model.codec import decode
from benchplan._model.experiment import Experiment
from benchplan._model.junit import junit_xml
from benchplan._model.observation import SideName
from benchplan._model.side import ENVIRONMENT, KEY_DIGITS, WHEELS, Side
from benchplan._runner.job import Installation, Request, Target, lay_out
from benchplan._runner.run import run_case
from benchplan._sampling.guardian import executor_processes

# Where `bazel run` leaves results, from the workspace root.
RUN_RESULTS = "benchplan-results"


def run(args: list[str]) -> int:
    workspace = os.environ.get("BUILD_WORKSPACE_DIRECTORY")
    if status_file := os.environ.get("TEST_SHARD_STATUS_FILE"):
        Path(status_file).touch()
    files = FilesOfTest(runfiles.Runfiles.own())
    case, label = files.experiment.case, os.environ["TEST_TARGET"]
    request = Request(
        files.experiment,
        files,
        label,
        reproduce=_reproduce(files.experiment, label, args),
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
    """A test's experiment and its `Installer`, out of its runfiles."""

    def __init__(self, own: runfiles.Runfiles) -> None:
        case_file = own.find("case")
        assert case_file
        self._own, self._repository = own, case_file.parent.parent
        self._content = content = runfiles.load(case_file)
        self._targets = runfiles.load(own.find("targets")).get("targets", {})
        if handed := content.get("experiment"):
            experiment = decode({**handed, "case": content["case"]}, Experiment)
        else:
            experiment = Experiment.of(decode(content["case"], Case))
        treatment, control = self._found("treatment", experiment.treatment), experiment.control
        if control:
            control = self._found("control", control)
            control = control if experiment.against_commit else control.apart_from(treatment)
        self.experiment = replace(experiment, treatment=treatment, control=control)

    def unoptimized(self) -> list[str]:
        lists = (runfiles.load(stamp)["unoptimized"] for stamp in self._stamps())
        return sorted({label for labels in lists for label in labels})

    def digest(self, args: list[str]) -> str:
        measured, goldens = self._content["digests"]
        if args:  # A run with other arguments is not the plan's case.
            measured = value_digest([measured, args])
        return runfiles.inputs_digest(measured, goldens, self._stamps())

    def golden(self, folder: Path) -> Path:
        lay_out(self._tree("golden"), folder)
        return folder

    def install(self, name: SideName, side: Side, folder: Path) -> Installation:
        root, main = folder / "workspace", self._own.main
        (root / side.cwd).mkdir(parents=True)
        lay_out(self._tree(f"{name}_files"), root)
        base, described = main.parent, {} if side.is_of_commit else self._targets
        if self.experiment.against_commit and (side.labels or self._targets):
            # The targets of both sides lie behind paths of one length.
            base = folder / "runfiles"
            if side.is_of_commit:
                described = self._unpacked(name, side, base)
            else:
                base.symlink_to(main.parent)
        if described:
            runfiles.link_targets(described, base / main.name, root)
        targets = {
            label: Target(
                base / target["executable"] if target["executable"] else None,
                [base / file for file in target["files"]],
                target["runfiles"],
            )
            for label, target in described.items()
        }
        wheels, key_file = self._input(name, "wheels"), self._input(name, "environment")
        digest = runfiles.load(wheels / runfiles.STAMP)["digest"] if wheels else ""
        environment = key_file.parent if key_file else None
        return Installation(root, environment, wheels, digest, targets, base if targets else None)

    def _unpacked(self, name: SideName, side: Side, base: Path) -> dict[str, Any]:
        from benchplan._bazel.bundles import unpack_bundles

        described = unpack_bundles(self._tree(f"{name}_bundles"), base, self._own.main)
        lay_out(self._tree(f"{name}_inputs"), base)
        described |= self._content["inputs"].get(name, {})
        if (label := self.experiment.criteria.golden_label) and name == "treatment":
            # Goldens are the checkout's, whichever commit runs.
            described[label] = self._targets[label]
            lay_out({at: self._own.main.parent / at for at in described[label]["files"]}, base)
        return described

    def _found(self, name: SideName, side: Side) -> Side:
        """Returns the side with its files and digests."""
        built = {
            label: side.built.get(label) or self._targets[label]["digest"] for label in side.labels
        }
        if wheels := self._input(name, "wheels"):
            built[WHEELS] = runfiles.load(wheels / runfiles.STAMP)["content"]
        if side.environment:
            role = f"{runfiles.ROLE_PREFIXES[name]}environment"
            built[ENVIRONMENT] = self._content["environments"][role][-KEY_DIGITS:]
        return replace(side, files=self._tree(f"{name}_files"), built=built)

    def _input(self, name: SideName, role: str) -> Path | None:
        return self._own.find(runfiles.ROLE_PREFIXES[name] + role)

    def _tree(self, role: str) -> dict[str, Path]:
        tree = self._content["trees"].get(role)
        return runfiles.tree_files(self._repository, tree[0]) if tree else {}

    def _stamps(self) -> list[Path]:
        trees = filter(None, (self._input(name, "wheels") for name in self.experiment.sides))
        stamps = [tree / runfiles.STAMP for tree in trees]
        return [*stamps, *filter(None, [self._own.find("targets")])]


def _reproduce(experiment: Experiment, label: str, args: list[str]) -> str:
    if experiment.against_commit:
        return ""  # Only `compare` knows the commit. The test alone would run without its control.
    case, words = experiment.case, ["bazel", "run", label]
    if not case.runs_by_default:
        words.append(f"--define=benchplan_platforms={case.platform.name}")
    if case.shards > 1:
        words.append("--test_sharding_strategy=disabled")
    return shlex.join([*words, "--", *args] if args else words)
