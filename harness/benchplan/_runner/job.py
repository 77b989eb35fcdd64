"""A case with all its files located, whether by Bazel or by the command line."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path

from benchplan._environments.variables import SYSTEM_PATH
from benchplan._model.case import Build, Case
from benchplan._model.verdict import Finding


@dataclass(frozen=True)
class Side:
    """The treatment or the control.

    Attributes:
        root: The workspace root, as this side sees it.
        wheels: The tree of installed wheels.
        program: The built file, when the runner is a label.
        libraries: Folders for LD_LIBRARY_PATH.
        variables: What `program` needs to find its runfiles.
    """

    build: Build
    root: Path
    wheels: Path | None = None
    program: Path | None = None
    libraries: list[Path] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One run of a case.

    Attributes:
        environment: The folder that holds the environment's archive.
        scratch: An empty folder that is removed afterwards.
        system_path: What follows the environment's own programs on PATH.
        own_python: Whether `python` is ours, when the case has no environment and no wheels.
        time_limit: Seconds after which Bazel would kill the test.
        watched: Processes whose death ends the workload.
    """

    case: Case
    treatment: Side
    control: Side | None
    golden: Path
    scratch: Path
    label: str
    reproduce: str
    environment: Path | None = None
    extra_args: list[str] = field(default_factory=list)
    system_path: str = SYSTEM_PATH
    own_python: bool = True
    time_limit: float = float("inf")
    watched: list[int] = field(default_factory=list)
    inputs: str = ""
    stamp: dict[str, str] = field(default_factory=dict)


class NotMeasuredError(Exception):
    """Ends an attempt: a launch gave nothing that could be judged."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding

    @classmethod
    def of(cls, kind: str, message: str, expected: str = "", got: str = "") -> NotMeasuredError:
        return cls(Finding("error", kind, message, expected, got))


class ControlError(NotMeasuredError):
    """It was the control that gave nothing, which is no failure of the build under test."""

    def __init__(self, finding: Finding) -> None:
        message = f"the control failed: {finding.message}"
        severity = "error" if finding.severity == "failure" else finding.severity
        super().__init__(replace(finding, message=message, severity=severity))
