"""The cases that a run should have results for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_json
from benchplan._model.case import Case
from benchplan._model.codec import decode


@dataclass(frozen=True)
class Expected:
    """One case of the plan.

    Attributes:
        label: The full Bazel label where it is known, else the case's own.
        reachable: Having no result is an error, unless Bazel says that it skipped the test.
        inputs: What `Report.inputs` starts with for this build; empty when unknown.
        required: The user named its platform, so even a test that Bazel skipped is an error.
    """

    case: Case
    label: str
    reachable: bool
    inputs: str = ""
    required: bool = False


def expected_from_cases(cases: list[Case]) -> list[Expected]:
    return [Expected(case, case.label, case.runs_by_default) for case in cases]


def read_expected(path: Path) -> list[Expected]:
    """Reads the file that `bazel run //ci:report` passes."""
    data = read_json(path)
    try:
        return decode(data, dict[str, list[Expected]])["cases"]
    except (KeyError, ValueError) as error:
        message = f"not a list of expected cases ({error!r}); build it again with this release"
        raise InputError.at(path, None, message) from None


def in_pipeline(expected: list[Expected], pipeline: str) -> list[Expected]:
    _check_known("pipeline", [pipeline], {p for item in expected for p in item.case.pipelines})
    return [item for item in expected if pipeline in item.case.pipelines]


def requiring(expected: list[Expected], platforms: list[str]) -> list[Expected]:
    """Demands a result from every case of `platforms`, among which `all` stands for each one."""
    _check_known("platform", platforms, {"all", *(item.case.platform.name for item in expected)})
    return [
        replace(item, reachable=True, required=True)
        if "all" in platforms or item.case.platform.name in platforms
        else item
        for item in expected
    ]


def _check_known(kind: str, names: list[str], known: set[str]) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(sorted(known))
            raise InputError(f"no case of the plan has the {kind} {name!r}; choose from: {choices}")
