"""What a profiler is. To add one, put a module into `profilers`."""

from __future__ import annotations

import os
import shutil
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, NamedTuple

from msgspec.structs import replace

from benchplan._base.plugins import Plugins
from benchplan._model.experiment import Experiment
from benchplan._model.explanation import Part, PartKind
from benchplan._sampling.command import Command


class Spot(NamedTuple):
    """Where time was spent. `series` is empty in a profile of the whole launch."""

    name: str
    kind: PartKind = "function"
    file: str = ""
    series: str = ""


class Cost(NamedTuple):
    seconds: float
    calls: float | None = None


Profile = dict[Spot, Cost]


class ProfilerError(Exception):
    """It is missing, or it failed. The text says why, and becomes a note."""


class Profiler(ABC):
    """Wraps a launch, and reads what that left.

    Attributes:
        rank: Of those that suit a case, the highest is tried first.
        most_calls: Of a `bench` function in one batch.
        most_batches: For one series.
        bears_stopping: Whether a side may be stopped while the other has its turn.
        sample_seconds: The time that one of its samples stands for; 0 if it does not sample.
    """

    name: ClassVar[str]
    rank: ClassVar[int]
    most_calls: ClassVar[int] = 10**9
    most_batches: ClassVar[int] = 100
    bears_stopping: ClassVar[bool] = False
    sample_seconds: ClassVar[float] = 0.0

    def suits(self, experiment: Experiment, command: Command) -> bool:
        return True

    def is_vague(self, part: Part) -> bool:
        """Whether it only stands for code that this profiler cannot see into."""
        return False

    @abstractmethod
    def wrap(self, command: Command, folder: Path) -> Command:
        """Returns a command that leaves its raw profile in `folder`."""

    @abstractmethod
    def read(
        self, experiment: Experiment, command: Command, folder: Path, seconds: float
    ) -> Profile:
        """`seconds` is how long the launch took. Nothing means that it is not for this workload."""


PROFILERS = Plugins[Profiler]("benchplan._sampling.profiling.profilers", "PROFILER")


def find_tool(name: str, command: Command, remedy: str) -> str:
    """Looks in the case's environment, then in the runner's, then on the host."""
    folders = [command.variables["PATH"], os.path.dirname(sys.executable), os.getenv("PATH", "")]
    if tool := shutil.which(name, path=":".join(filter(None, folders))):
        return os.path.abspath(tool)
    raise ProfilerError(f"{name} is not installed; {remedy}")


def under(tool: list[str], command: Command) -> Command:
    return replace(command, argv=[*tool, *command.located_argv()], program=None)


def is_compiled(command: Command) -> bool:
    """Whether the program is neither Python, nor a script or shell that may start it."""
    program = Path(command.located_argv()[0])
    if program.name.startswith("python") or program.name in ("sh", "bash", "env"):
        return False
    with program.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"
