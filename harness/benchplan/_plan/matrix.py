"""Crosses each suite's workloads with its platforms, and applies the precedence rule."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import Context, Setting, Settings, value_of
from benchplan._documents.workspace import Workspace
from benchplan._model.case_id import CaseId
from benchplan._plan import limits
from benchplan._plan.options import OPTIONS
from benchplan._plan.platforms import DeclaredPlatform
from benchplan._plan.values import NAME


@dataclass(frozen=True)
class Membership:
    """A platform's part in one suite.

    Attributes:
        settings: Its entry under the suite's `platforms`.
        pipelines: For each batch size, the pipelines that ask for it.
    """

    declared: DeclaredPlatform
    settings: Settings
    pipelines: dict[int, list[str]]
    size: int


@dataclass(slots=True)
class Cell:
    """One suite, workload and platform: a case for each batch size and Python version.

    Attributes:
        line: Where the workload is named.
        script: The workspace path of a workload that comes from `scripts`; else empty.
        options: Each option that is set, from the layer that wins.
        own: The names of those that the workload sets itself, rather than its suite.
    """

    suite: str
    workload: str
    membership: Membership
    line: int
    script: str
    options: Settings
    own: Collection[str]

    @property
    def pythons(self) -> list[str]:
        return value_of(self.options, "python") or [""]

    @property
    def ids(self) -> list[CaseId]:
        platform = self.membership.declared.platform.name
        return [
            CaseId(self.suite, self.workload, platform, size, python)
            for size in self.membership.pipelines
            for python in self.pythons
        ]


def expand(
    suites: Settings,
    platforms: dict[str, DeclaredPlatform],
    workspace: Workspace,
    diagnostics: Diagnostics,
) -> list[Cell]:
    """Returns every cell or, for a plan beyond the limits, none."""
    try:
        return list(_within_limits(suites, platforms, workspace, diagnostics))
    except _BeyondLimit as error:
        line, limit = error.args
        diagnostics.error(line, f"the plan passes the limit of {limit}; split it")
        return []


class _BeyondLimit(Exception):
    """A line, and the limit that was passed there."""


def _within_limits(
    suites: Settings,
    platforms: dict[str, DeclaredPlatform],
    workspace: Workspace,
    diagnostics: Diagnostics,
) -> Iterator[Cell]:
    cases = size = 0
    for name, suite in suites.items():
        for cell in _cells(name, suite, platforms, workspace, diagnostics):
            count = len(cell.membership.pipelines) * len(cell.pythons)
            cases += count
            size += count * (cell.membership.size + sum(s.size for s in cell.options.values()))
            if cases > limits.MAX_CASES:
                raise _BeyondLimit(cell.line, f"{limits.MAX_CASES:,} cases")
            if size > limits.MAX_RESOLVED_VALUES:
                raise _BeyondLimit(cell.line, f"{limits.MAX_RESOLVED_VALUES:,} values in its cases")
            yield cell


def _cells(
    name: str,
    entry: Setting,
    platforms: dict[str, DeclaredPlatform],
    workspace: Workspace,
    diagnostics: Diagnostics,
) -> Iterator[Cell]:
    suite = entry.value or {}
    memberships = _memberships(suite, platforms, diagnostics)
    scripts = _scripts(suite, workspace, diagnostics)
    workloads: Settings = {script: Setting({}, suite["scripts"].line) for script in scripts}
    workloads.update(value_of(suite, "workloads", {}))
    if workloads and not value_of(suite, "platforms"):
        message = f"the suite {quoted(name)} has no platforms, so nothing in it runs; add one"
        diagnostics.warning(entry.line, message)
    suite_options = _options(suite)
    for workload, (settings, line, _) in workloads.items():
        if settings is None:
            continue
        skipped = set(value_of(settings, "skip_platforms", ()))
        overrides = value_of(settings, "platform_overrides", {})
        own = _options(settings)
        shared = suite_options | own
        script = scripts.get(workload, "")
        for platform, membership in memberships.items():
            if platform not in skipped:
                override = _options(value_of(overrides, platform, {}))
                options = shared | override if override else shared
                yield Cell(name, workload, membership, line, script, options, {*own, *override})


def _options(settings: Settings) -> Settings:
    return {key: setting for key, setting in settings.items() if key in OPTIONS}


def _memberships(
    suite: Settings, platforms: dict[str, DeclaredPlatform], diagnostics: Diagnostics
) -> dict[str, Membership]:
    memberships = {}
    cases_per_workload = 0
    for name, entry in value_of(suite, "platforms", {}).items():
        settings = entry.value or {}
        pipelines = _pipelines_by_size(settings, value_of(suite, "params", {}), diagnostics)
        cases_per_workload += len(pipelines)
        if cases_per_workload > limits.MAX_CASES:
            raise _BeyondLimit(entry.line, f"{limits.MAX_CASES:,} cases")
        if name not in platforms:
            advice = diagnostics.hint(name, platforms, "add it to PLATFORMS")
            diagnostics.error(entry.line, f"undeclared platform {quoted(name)}; {advice}")
        elif pipelines:
            size = entry.size + platforms[name].size
            memberships[name] = Membership(platforms[name], settings, pipelines, size)
    return memberships


def _pipelines_by_size(
    settings: Settings, params: Settings, diagnostics: Diagnostics
) -> dict[int, list[str]]:
    pipelines = value_of(settings, "pipelines", [])
    by_size: dict[int, list[str]] = {} if pipelines else {0: []}
    for pipeline in pipelines:
        if params and pipeline not in params:
            advice = diagnostics.hint(pipeline, params, "add one")
            problem = f"the pipeline {quoted(pipeline)} has no params entry, so its batch size is 0"
            diagnostics.warning(settings["pipelines"].line, f"{problem}; {advice}")
        sizes = value_of(value_of(params, pipeline, {}), "batch_sizes", [0])
        if not sizes:
            message = f"the pipeline {quoted(pipeline)} has no batch size, so no cases; write [0]"
            diagnostics.warning(params[pipeline].line, message)
        for size in sizes:
            by_size.setdefault(size, []).append(pipeline)
    return by_size


def _scripts(suite: Settings, workspace: Workspace, diagnostics: Diagnostics) -> dict[str, str]:
    """Returns the path of each script, by the name of its workload."""
    scripts: dict[str, str] = {}
    for pattern in filter(None, value_of(suite, "scripts", [])):
        line = suite["scripts"].line
        paths = [path for path in workspace.glob(pattern) if os.path.isfile(workspace.root / path)]
        if not paths:
            message = (
                f"'scripts': {quoted(pattern)} matches no file; give it from the workspace root"
            )
            diagnostics.warning(line, message)
        for path in paths:
            stem = posixpath.splitext(posixpath.basename(path))[0]
            name = NAME.read(Node(stem, line), "scripts", Context(diagnostics))
            if name and scripts.setdefault(name, path) != path:
                both = f"{quoted(scripts[name])} and {quoted(path)}"
                diagnostics.error(line, f"{both} are both the workload {quoted(name)}; rename one")
    return scripts
