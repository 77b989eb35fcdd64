"""A job: an experiment with its sides installed, whether from Bazel's files or in place."""

from __future__ import annotations

import contextlib
import glob
import math
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._formats.format import is_user_file
from benchplan._model.case_id import is_label
from benchplan._model.experiment import Experiment
from benchplan._model.observation import SideName
from benchplan._model.side import Side

# Equally long, since the length of a path in a variable shifts the stack, and with it the timing.
SIDE_FOLDERS: dict[SideName, str] = {"treatment": "new", "control": "old"}
# Outside the sandbox, a write through a link would reach the checkout.
_MAX_COPIED_BYTES = 2**20


class NoControlError(InputError):
    """Another commit's side cannot be made ready, though the treatment can."""


class Target(Struct, frozen=True):
    """What Bazel built for a label. `runfiles` are all that it needs, from the side's folder."""

    executable: Path | None
    files: list[Path]
    runfiles: list[str]


class Installation(Struct, frozen=True):
    """Where one side lies, ready to launch.

    Attributes:
        root: The workspace root, as this side sees it.
        environment: The folder of its environment's archive.
        wheels: The tree of installed wheels.
        wheels_digest: That of the wheels' files.
        runfiles: The folder that holds the `targets`, if there are any.
        program: The built file, when the runner is a label.
        libraries: Folders for LD_LIBRARY_PATH.
    """

    root: Path
    environment: Path | None = None
    wheels: Path | None = None
    wheels_digest: str = ""
    targets: dict[str, Target] = {}
    runfiles: Path | None = None
    program: Path | None = None
    libraries: list[Path] = []


class Installer(Protocol):
    """Finds, or makes, an experiment's files. Each method may use the empty `folder`."""

    def golden(self, folder: Path) -> Path: ...

    def install(self, name: SideName, side: Side, folder: Path) -> Installation: ...


class Places(NamedTuple):
    """The paths that a user would type for the plan and for the results."""

    plan: str
    results: str


UNKNOWN_PLACES = Places("PLAN", "DIR")


class Request(Struct, frozen=True):
    """An experiment to run, and the circumstances.

    Attributes:
        system_path: What follows the environment's own programs on PATH.
        own_python: Whether `python` is ours, when the case has no environment and no wheels.
        time_limit: Seconds after which Bazel would kill the test.
        watched: Processes whose death ends the workload.
        unoptimized: Labels of C or C++ in the case's builds that was compiled without optimization.
        on_wait: Is told, in place of the log, why the case waits for a lease.
        places: For the commands that a message advises.
    """

    experiment: Experiment
    installer: Installer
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
    on_wait: Callable[[str], None] | None = None
    places: Places = UNKNOWN_PLACES


class Job(Struct, frozen=True):
    """`experiment` is the request's, with what installing it showed. `scratch` is removed later."""

    request: Request
    experiment: Experiment
    installed: dict[SideName, Installation]
    golden: Path
    scratch: Path


def build_job(request: Request, scratch: Path) -> Job:
    """Raises InputError if something that the case needs is not there."""
    experiment, installer = request.experiment, request.installer
    case = experiment.case
    if not case.platform.is_linux:
        system = case.platform.system
        raise InputError(f"{case.id.name} is for {system}; workloads run on Linux only")
    if case.platform.processor not in ("", os.uname().machine):
        raise InputError(
            f"{case.id.name} is for {case.platform.processor}; run it on such a machine"
        )

    def folder(name: str) -> Path:
        (scratch / name).mkdir()
        return scratch / name

    installed = {}
    for name, side in experiment.sides.items():
        with preparing(experiment, name):
            files = installer.install(name, side, folder(SIDE_FOLDERS[name]))
            installed[name] = _with_program_and_libraries(side, files)
    if not experiment.treatment.is_of_commit:
        _require_data(experiment.treatment, installed["treatment"].root)
    if is_user_file(experiment.reading.format):
        # The treatment's copy reads both sides.
        reading = replace(experiment.reading, workspace=str(installed["treatment"].root))
        experiment = replace(experiment, reading=reading)
    return Job(request, experiment, installed, installer.golden(folder("golden")), scratch)


@contextlib.contextmanager
def preparing(experiment: Experiment, name: SideName) -> Iterator[None]:
    """Turns an error of another commit's control into a NoControlError."""
    try:
        yield
    except InputError as error:
        if name == "control" and experiment.against_commit:
            raise NoControlError(str(error)) from None
        raise


def lay_out(files: Mapping[str, Path], root: Path) -> None:
    """Fills a side's private workspace with copies of small files, and links to large ones."""
    for name, source in files.items():
        target, stat = root / name, source.stat()
        target.parent.mkdir(parents=True, exist_ok=True)
        # Python follows a script's link, and would import undeclared files from beside it.
        if name.endswith(".py") or stat.st_size <= _MAX_COPIED_BYTES:
            target.write_bytes(source.read_bytes())
            target.chmod(stat.st_mode | 0o600)
        else:
            target.symlink_to(source)


def _require_data(side: Side, root: Path) -> None:
    """A workload may pass over an input that is not there, and so measure less."""
    for name in side.absent_data:
        # Another commit may have been lent it, or have built it.
        if not ((root / name).exists() or any(glob.iglob(name, root_dir=root, recursive=True))):
            raise InputError.at(name, None, "no such file; add it, or correct the plan")


def _with_program_and_libraries(side: Side, files: Installation) -> Installation:
    build, program = side.build, None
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
    return replace(files, program=program, libraries=list(dict.fromkeys(folders)))


def _target(label: str, files: Installation) -> Target:
    if label not in files.targets:
        raise InputError(f"{label} was not built; only Bazel builds it, so use `bazel run`")
    return files.targets[label]
