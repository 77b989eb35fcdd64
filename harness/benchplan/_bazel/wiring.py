"""What `plan_tests` knew, as bazel/private/wiring.bzl wrote it down for the tools."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._bazel import runfiles
from benchplan._model.case import Case
from benchplan._plan.plan import Plan

# Matches no report: the files from which the digest comes are built for reachable platforms only.
_NOT_BUILT = "not built"


@dataclass(frozen=True)
class Wiring:
    """One `plan_tests`, under this command's flags.

    Attributes:
        plan: The plan file, from the workspace root.
        package: The Bazel package of the tests, such as `//ci`.
        prefix: What their names start with.
        flags: Those of this command's flags that can be known, to pass on to another.
        packages: Variant to the labels of the package under test.
        cases: The plan repository's index.
        layout_rules: bazel/private/layout.bzl.
    """

    workspace: Path
    bazel_out: Path
    testlogs: Path
    plan: str
    package: str
    prefix: str
    reachable: list[str]
    flags: list[str]
    packages: dict[str, list[str]]
    stamps: dict[str, Path]
    cases: list[dict[str, Any]]
    layout_rules: Path

    @classmethod
    def load(cls) -> Wiring:
        workspace = os.environ.get("BUILD_WORKSPACE_DIRECTORY")
        if not workspace:
            raise InputError("this tool works on a workspace; start it with `bazel run`")
        own = runfiles.Runfiles.own()
        root, data = own.main.parent, runfiles.load(own.find("wiring"))
        index = runfiles.load(root / data.pop("index"))
        outputs = Path(str(root).partition(f"/{data['bin_dir']}/")[0], data.pop("bin_dir")).parent
        return cls(
            workspace=Path(workspace),
            bazel_out=outputs.parent,
            testlogs=outputs / "testlogs" / data["package"].partition("//")[2],
            plan=index["plan"],
            cases=index["cases"],
            stamps={key: root / location for key, location in data.pop("stamps").items()},
            layout_rules=root / data.pop("layout_rules"),
            **data,
        )

    def label(self, entry: dict[str, Any]) -> str:
        return f"{self.package}:{self.prefix}{entry['case']['label']}"

    def tool(self, name: str) -> str:
        return f"{self.package}:{self.prefix}{name}"

    def absolute(self, label: str) -> str:
        """Returns a label of the plan as it is spelt outside the tests' package."""
        return self.package + label if label.startswith(":") else label

    def select(self, plan: Plan, name: str, params: dict[str, str]) -> Case:
        """As `Plan.select`, which also takes the label of a test of a plan with a prefix."""
        return plan.select(name.removeprefix(self.tool("")), params)

    def expected(self, with_goldens: bool) -> list[dict[str, Any]]:
        return [
            {
                "case": entry["case"],
                "label": self.label(entry),
                "reachable": entry["case"]["platform"]["name"] in self.reachable,
                "inputs": self._inputs(entry, with_goldens),
            }
            for entry in self.cases
        ]

    def _inputs(self, entry: dict[str, Any], with_goldens: bool) -> str:
        if not set(entry["stamps"]) <= set(self.stamps):
            return _NOT_BUILT
        measured, goldens = entry["digests"]
        stamps = [self.stamps[key] for key in entry["stamps"]]
        return runfiles.inputs_digest(measured, goldens if with_goldens else "", stamps)
