"""Installs and runs experiments on this machine, doing by hand what Bazel's rules would."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._base.markup import say
from benchplan._base.scratch import remove
from benchplan._environments.build import archived
from benchplan._environments.lock import recipe_for
from benchplan._environments.store import acquire
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._model.case import Case
from benchplan._model.case_id import is_label
from benchplan._model.experiment import Experiment
from benchplan._model.observation import SideName
from benchplan._model.side import ENVIRONMENT, WHEELS, Side
from benchplan._plan.files import Tree
from benchplan._plan.plan import Plan
from benchplan._results.gather import Result, gather
from benchplan._runner.job import UNKNOWN_PLACES, Installation, Places, Request, lay_out
from benchplan._runner.run import STOPPED, run_case
from benchplan._wheels.package import select, wheels_digest
from benchplan._workflows.commits.sides import with_digests

# A search comes back to the two ends of its range, and to the commit between them.
_KEPT_INSTALLATIONS = 4


class Executed(NamedTuple):
    """`not_built` holds the labels, as reports have them, of the tests that could not be built."""

    results: list[Result]
    not_built: frozenset[str] = frozenset()


class Executor(Protocol):
    """Turns experiments into results: by Bazel's tests, or in place."""

    def run(self, experiments: list[Experiment], log: IO[str] | None = None) -> Executed:
        """Raises InputError for a fault that is no experiment's."""


def planned(plan: Plan, case: Case, packages: list[Path], version: str = "") -> Experiment:
    """Returns the experiment that the plan asks for, with the files of the current folder."""
    experiment = Experiment.of(case)
    treatment, control = replace(experiment.treatment, packages=packages), experiment.control
    if control is None:
        return replace(experiment, treatment=treatment)
    tree, package = Tree(Path(), plan), control.build.package

    def found(side: Side, version: str) -> Side:
        side = replace(side, files=tree.matching(side.declared_paths) | tree.at(side.named_paths))
        with contextlib.suppress(InputError, OSError):  # Installing it will report this.
            return with_digests(side, version)
        return side

    control = replace(control, packages=[Path(package)] if package else packages)
    control = found(control, "" if package else version).apart_from(treatment)
    return replace(experiment, treatment=found(treatment, version), control=control)


class LocalInstaller:
    """An `Installer`. With a `kept` folder, later experiments use the same wheels again."""

    def __init__(self, golden: Path, version: str = "", kept: Path | None = None) -> None:
        self._golden, self._version, self._kept = golden, version, kept
        # Their digests, by folder. The one that was used last comes last.
        self._wheels: dict[Path, str] = {}

    def golden(self, folder: Path) -> Path:
        return self._golden

    def install(self, name: SideName, side: Side, folder: Path) -> Installation:
        root, archive = Path.cwd(), None
        if side.is_of_commit:
            root = folder / "workspace"
            (root / side.cwd).mkdir(parents=True)
            lay_out(side.files, root)
        if side.environment:
            recipe = recipe_for(side.environment, side.environment_root)
            archive = archived(recipe, side.environment.file, self._kept or folder.parent)
        if not side.build.wheels:
            return Installation(root, archive)
        if self._kept and WHEELS in side.built:
            folder = self._kept / f"{side.built[WHEELS][:12]}-{side.built.get(ENVIRONMENT, '')}"
        digest = self._wheels.pop(folder, "") or self._install_wheels(side, archive, folder)
        self._wheels[folder] = digest
        for old in list(self._wheels)[:-_KEPT_INSTALLATIONS]:
            del self._wheels[old]
            remove(old)
        return Installation(root, archive, folder / "wheels", digest)

    def _install_wheels(self, side: Side, archive: Path | None, folder: Path) -> str:
        from benchplan._wheels.install import install  # tools/gpu-check does without `installer`.

        build = side.build
        if is_label(build.package):
            raise InputError(f"only Bazel builds {build.package}; use `bazel run`")
        remove(folder / "wheels")
        version = "" if build.package else self._version
        wheels = select(side.packages, build.wheels, version, folder / "selected")
        install(wheels, acquire(archive, folder.parent) if archive else None, folder / "wheels")
        return wheels_digest(wheels)


def local_request(experiment: Experiment, installer: LocalInstaller, reproduce: str) -> Request:
    path, label = os.environ.get("PATH", SYSTEM_PATH), experiment.case.label
    return Request(experiment, installer, label, reproduce, system_path=path, own_python=False)


class InPlace:
    """An `Executor` that leaves each case's results in its folder under `out`."""

    def __init__(
        self, installer: LocalInstaller, out: Path, places: Places = UNKNOWN_PLACES
    ) -> None:
        self._installer, self._out, self._places = installer, out, places

    def run(self, experiments: list[Experiment], log: IO[str] | None = None) -> Executed:
        results = []
        for number, experiment in enumerate(experiments, 1):
            case, request = experiment.case, local_request(experiment, self._installer, "")
            request, folder = replace(request, places=self._places), self._out / case.id.folder
            if log:  # Nobody watches that, and a wait may be long.
                request = replace(request, on_wait=say)
            with contextlib.redirect_stdout(log or sys.stderr):
                print(f"benchplan: [{number}/{len(experiments)}] {case.label}", flush=True)
                with contextlib.suppress(InputError):  # Its reports say so.
                    run_case(request, range(case.shards), folder, show_out=False)
            results += [item for item in gather([folder], [], None) if item.report.case == case.id]
            if any(STOPPED in item.report.reasons for item in results):
                raise KeyboardInterrupt
        return Executed(results)
