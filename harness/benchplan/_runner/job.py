"""Builds a job: a case with all its files located, whether by Bazel or by the command line."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._formats.format import is_user_file
from benchplan._model.case import Build, Case, Environment
from benchplan._model.labels import is_label
from benchplan._model.observation import SideName

# Equally long, since the length of a path in a variable shifts the stack, and with it the timing.
SIDE_FOLDERS: dict[SideName, str] = {"treatment": "new", "control": "old"}


class Target(Struct, frozen=True):
    """What Bazel built for a label. `runfiles` are all that it needs, from `SideFiles.runfiles`."""

    executable: Path | None
    files: list[Path]
    runfiles: list[str]


class SideFiles(Struct, frozen=True):
    """Where one side's files are.

    Attributes:
        root: The workspace root, as this side sees it.
        wheels: The tree of installed wheels.
        wheels_digest: Equal for equal wheels.
        runfiles: The folder that holds the `targets`, if there are any.
        environment: The folder of the archive of the case's `control_environment`.
    """

    root: Path
    wheels: Path | None = None
    wheels_digest: str = ""
    targets: dict[str, Target] = {}
    runfiles: Path | None = None
    environment: Path | None = None


class Files(Protocol):
    """Finds, or makes, a case's files. Each method may use the empty `folder` that it is given."""

    def environment(self, folder: Path) -> Path | None:
        """Returns the folder that holds the environment's archive. It is called first."""

    def golden(self, folder: Path) -> Path: ...

    def side(self, name: SideName, build: Build, folder: Path) -> SideFiles: ...


class Request(Struct, frozen=True):
    """A case to run, and the circumstances.

    Attributes:
        system_path: What follows the environment's own programs on PATH.
        own_python: Whether `python` is ours, when the case has no environment and no wheels.
        time_limit: Seconds after which Bazel would kill the test.
        watched: Processes whose death ends the workload.
        unoptimized: Labels of C or C++ in the case's builds that was compiled without optimization.
    """

    case: Case
    files: Files
    label: str
    reproduce: str
    extra_args: list[str] = []
    system_path: str = SYSTEM_PATH
    own_python: bool = True
    time_limit: float = math.inf
    watched: list[int] = []
    inputs: str = ""
    unoptimized: list[str] = []
    stamp: dict[str, str] = {}


class Side(Struct, frozen=True):
    """The treatment or the control.

    Attributes:
        program: The built file, when the runner is a label.
        libraries: Folders for LD_LIBRARY_PATH.
    """

    build: Build
    files: SideFiles
    program: Path | None
    libraries: list[Path]


class Job(Struct, frozen=True):
    """`scratch` is removed afterwards. `environment` holds the environment's archive."""

    request: Request
    sides: dict[SideName, Side]
    golden: Path
    environment: Path | None
    scratch: Path

    @property
    def case(self) -> Case:
        return self.request.case

    def environment_of(self, name: SideName) -> tuple[Environment | None, Path | None]:
        """Returns what a side runs in, and the folder of its archive."""
        if name == "control" and self.case.control_environment:
            return self.case.control_environment, self.sides[name].files.environment
        return self.case.environment, self.environment


def build_job(request: Request, scratch: Path) -> Job:
    """Raises InputError if something that the case needs is not there."""
    case, files = request.case, request.files
    if not case.platform.is_linux:
        system = case.platform.system
        raise InputError(f"{case.id.name} is for {system}; workloads run on Linux only")

    def folder(name: str) -> Path:
        (scratch / name).mkdir()
        return scratch / name

    environment = files.environment(folder("environment"))
    builds: dict[SideName, Build | None] = {"treatment": case.treatment, "control": case.control}
    sides = {
        name: _side(build, files.side(name, build, folder(SIDE_FOLDERS[name])))
        for name, build in builds.items()
        if build
    }
    if is_user_file(case.reading.format):
        # The treatment's copy reads both sides.
        reading = replace(case.reading, workspace=str(sides["treatment"].files.root))
        request = replace(request, case=replace(case, reading=reading))
    return Job(request, sides, files.golden(folder("golden")), environment, scratch)


def _side(build: Build, files: SideFiles) -> Side:
    program = None
    if is_label(build.runner):
        program = _target(build.runner, files).executable
        if program is None:
            raise InputError(f"the runner {build.runner} is not executable; name a *_binary target")
    folders = []
    for library in build.libraries:
        for path in _target(library, files).files if is_label(library) else [files.root / library]:
            # The loader would quietly take another copy, perhaps the same for both sides.
            if not path.exists():
                name = os.path.relpath(path, files.root)
                raise InputError.at(name, None, "no such library; build it, or correct `libraries`")
            folders.append(path if path.is_dir() else path.parent)
    return Side(build, files, program, list(dict.fromkeys(folders)))


def _target(label: str, files: SideFiles) -> Target:
    if label not in files.targets:
        raise InputError(f"{label} was not built; only Bazel builds it, so use `bazel run`")
    return files.targets[label]
