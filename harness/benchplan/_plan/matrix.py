"""Crosses each suite's workloads with its platforms."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import Context, Setting, Settings, value_of
from benchplan._documents.workspace import Workspace
from benchplan._plan import limits
from benchplan._plan.cell import Cell, Membership
from benchplan._plan.combinations import BeyondLimit, Combiner, Layer, Workload
from benchplan._plan.platforms import DeclaredPlatform
from benchplan._plan.values import NAME


def expand(
    suites: Settings,
    platforms: dict[str, DeclaredPlatform],
    workspace: Workspace,
    diagnostics: Diagnostics,
) -> list[Cell]:
    """Returns every cell or, for a plan beyond the limits, none."""
    combiner = Combiner(diagnostics)
    try:
        cells = [
            cell
            for name, suite in suites.items()
            for workload in _workloads(name, suite, platforms, workspace, diagnostics)
            for cell in combiner.cells(workload)
        ]
    except BeyondLimit as error:
        diagnostics.error(*error.args)
        return []
    combiner.warn_of_idle_entries()
    return cells


def _workloads(
    name: str,
    entry: Setting,
    platforms: dict[str, DeclaredPlatform],
    workspace: Workspace,
    diagnostics: Diagnostics,
) -> Iterator[Workload]:
    suite = entry.value or {}
    memberships = _memberships(suite, platforms, diagnostics)
    scripts = _scripts(suite, workspace, diagnostics)
    workloads: Settings = {script: Setting({}, suite["scripts"].line) for script in scripts}
    workloads.update(value_of(suite, "workloads", {}))
    if workloads and not value_of(suite, "platforms"):
        message = f"the suite {quoted(name)} has no platforms, so nothing in it runs; add one"
        diagnostics.warning(entry.line, message)
    suite_layer = Layer.of(suite)
    for workload, (settings, line, _) in workloads.items():
        if settings is None:
            continue
        skipped = set(value_of(settings, "skip_platforms", ()))
        overrides = value_of(settings, "platform_overrides", {})
        shared = [suite_layer, Layer.of(settings)]
        script = scripts.get(workload, "")
        for platform, membership in memberships.items():
            if platform not in skipped:
                override = value_of(overrides, platform)
                layers = [*shared, Layer.of(override)] if override else shared
                yield Workload(name, workload, line, script, membership, layers)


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
            raise BeyondLimit.of_plan(entry.line, f"{limits.MAX_CASES:,} cases")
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
