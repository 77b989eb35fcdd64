"""Crosses each suite's workloads with its platforms."""

from __future__ import annotations

import itertools
import math
import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import Node
from benchplan._documents.kinds import USER_PREFIX, Context, Setting, Settings, value_of
from benchplan._documents.workspace import Workspace
from benchplan._model.case_id import Axes, CaseId
from benchplan._plan import values
from benchplan._plan.axes import Override, Selector
from benchplan._plan.options import OPTIONS
from benchplan._plan.platforms import Cell, DeclaredPlatform, Membership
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
    combiner.refuse_idle_entries()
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
        diagnostics.error(entry.line, message)
    elif not workloads and "scripts" not in suite and not diagnostics.failed:
        advice = f"add some or, if it only holds shared options, start its name with {USER_PREFIX}"
        diagnostics.error(entry.line, f"the suite {quoted(name)} has no workloads; {advice}")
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
        if cases_per_workload > values.MAX_CASES:
            raise BeyondLimit.of_plan(entry.line, f"{values.MAX_CASES:,} cases")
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
            problem = f"the pipeline {quoted(pipeline)} has no params entry"
            diagnostics.error(settings["pipelines"].line, f"{problem}; {advice}")
        sizes = value_of(value_of(params, pipeline, {}), "batch_sizes", [0])
        if not sizes:
            message = f"the pipeline {quoted(pipeline)} has no batch size, so no cases; write [0]"
            diagnostics.error(params[pipeline].line, message)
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
            diagnostics.error(line, message)
        for path in paths:
            stem = posixpath.splitext(posixpath.basename(path))[0]
            name = NAME.read(Node(stem, line), "scripts", Context(diagnostics))
            if name and scripts.setdefault(name, path) != path:
                both = f"{quoted(scripts[name])} and {quoted(path)}"
                diagnostics.error(line, f"{both} are both the workload {quoted(name)}; rename one")
    return scripts


class BeyondLimit(Exception):
    """A line, and what to say of the limit that was passed there."""

    @classmethod
    def of_plan(cls, line: int, limit: str) -> BeyondLimit:
        return cls(line, f"the plan passes the limit of {limit}; split it")


class Layer(NamedTuple):
    """What a suite, a workload or a platform override says. `size` is that of its `overrides`."""

    options: Settings
    overrides: list[Override]
    size: int

    @classmethod
    def of(cls, settings: Settings) -> Layer:
        options = {key: setting for key, setting in settings.items() if key in OPTIONS}
        overrides = value_of(settings, "matrix_overrides", [])
        return cls(options, overrides, settings["matrix_overrides"].size if overrides else 0)


class Workload(NamedTuple):
    """One on one platform. `layers` start with the suite's, and later ones win."""

    suite: str
    name: str
    line: int
    script: str
    membership: Membership
    layers: Sequence[Layer]


class Combiner:
    """Serves one plan, which it holds to the limits before anything is multiplied."""

    def __init__(self, diagnostics: Diagnostics) -> None:
        self._diagnostics = diagnostics
        self._cases = self._size = 0
        self._matched: set[Selector] = set()
        self._selectors: dict[Selector, str] = {}
        # Workloads that have a case, and those that have none on some platform.
        self._kept: set[tuple[str, str]] = set()
        self._emptied: dict[tuple[str, str], int] = {}

    def cells(self, workload: Workload) -> list[Cell]:
        """Raises BeyondLimit."""
        options, own = _merged(workload.layers)
        if "matrix" in options and options["matrix"].value is None:
            return []  # It has been reported, and its placeholders would be too.
        sizes, pythons = workload.membership.pipelines, value_of(options, "python") or [""]
        matrix = value_of(options, "matrix", {})
        self._count(workload, options, len(sizes) * len(pythons))
        platform = workload.membership.declared.platform.name
        ids = [
            CaseId(workload.suite, workload.name, platform, size, python, axes)
            for size, python, axes in itertools.product(sizes, pythons, _combinations(matrix))
        ]
        if exclusions := value_of(options, "matrix_exclude"):
            ids = [item for item in ids if not self._matching(exclusions, item)]
            self._selectors.update(dict.fromkeys(exclusions, "matrix_exclude"))
        if not ids:
            self._emptied[workload.suite, workload.name] = options["matrix_exclude"].line
            return []
        self._kept.add((workload.suite, workload.name))
        varying = [name for name, n in (("batch_size", sizes), ("python", pythons)) if len(n) > 1]
        selectors = [item.selector for layer in workload.layers for item in layer.overrides]
        overridden = {name for selector in selectors for name, _ in selector.wanted}
        place = workload.suite, workload.name, workload.membership, workload.line, workload.script
        if not selectors:
            return [Cell(*place, options, own, ids, varying, overridden)]
        self._selectors.update(dict.fromkeys(selectors, "matrix_overrides"))
        alike: dict[frozenset[Selector], list[CaseId]] = {}
        for item in ids:
            alike.setdefault(self._matching(selectors, item), []).append(item)
        return [
            Cell(*place, *_merged(workload.layers, matched), members, varying, overridden)
            for matched, members in alike.items()
        ]

    def refuse_idle_entries(self) -> None:
        for (suite, name), line in self._emptied.items():
            if (suite, name) not in self._kept:
                message = f"matrix_exclude leaves {quoted(name)} no case, so it never runs"
                self._diagnostics.error(line, f"{message}; exclude less, or remove the workload")
        for selector, key in self._selectors.items():
            if selector not in self._matched:
                message = f"{quoted(str(selector))} under {key} matches no case"
                self._diagnostics.error(selector.line, f"{message}; correct it, or remove it")

    def _matching(self, selectors: list[Selector], case: CaseId) -> frozenset[Selector]:
        values = {**case.params, "workload": case.workload, "platform": case.platform}
        found = frozenset(selector for selector in selectors if selector.matches(values))
        self._matched |= found
        return found

    def _count(self, workload: Workload, options: Settings, variations: int) -> None:
        matrix = value_of(options, "matrix", {})
        count = variations * math.prod(map(len, matrix.values()))
        size = workload.membership.size + len(matrix) + sum(item.size for item in workload.layers)
        size += sum(setting.size for name, setting in options.items() if name != "matrix")
        self._cases += count
        self._size += count * size
        if self._cases > values.MAX_CASES and matrix:
            problem = f"this matrix takes the plan past the limit of {values.MAX_CASES:,} cases"
            advice = (
                "remove values (what matrix_exclude leaves out still counts), or split the plan"
            )
            raise BeyondLimit(options["matrix"].line, f"{problem}; {advice}")
        if self._cases > values.MAX_CASES:
            raise BeyondLimit.of_plan(workload.line, f"{values.MAX_CASES:,} cases")
        if self._size > values.MAX_RESOLVED_VALUES:
            limit = f"{values.MAX_RESOLVED_VALUES:,} values in its cases"
            raise BeyondLimit.of_plan(workload.line, limit)


def _combinations(matrix: dict[str, list[str]]) -> Iterator[Axes]:
    return itertools.product(*([(name, v) for v in values] for name, values in matrix.items()))


def _merged(
    layers: Sequence[Layer], matched: frozenset[Selector] = frozenset()
) -> tuple[Settings, set[str]]:
    """Returns the options that win, and the names of those that are not the suite's."""
    options: Settings = {}
    own: set[str] = set()
    for depth, layer in enumerate(layers):
        given = layer.options
        for override in layer.overrides:
            if override.selector in matched:
                given = given | override.options
        options |= given
        if depth:
            own.update(given)
    return options, own
