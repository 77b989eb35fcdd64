"""Multiplies a workload on one platform into cases, and gives each the options that win for it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.kinds import Settings, value_of
from benchplan._model.case_id import Axes, CaseId
from benchplan._plan import limits
from benchplan._plan.axes import Override, Selector
from benchplan._plan.cell import Cell, Membership
from benchplan._plan.options import OPTIONS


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

    def warn_of_idle_entries(self) -> None:
        for (suite, name), line in self._emptied.items():
            if (suite, name) not in self._kept:
                message = f"matrix_exclude leaves {quoted(name)} no case, so it never runs"
                self._diagnostics.warning(line, f"{message}; exclude less, or remove the workload")
        for selector, key in self._selectors.items():
            if selector not in self._matched:
                message = f"{quoted(str(selector))} under {key} matches no case"
                self._diagnostics.warning(selector.line, f"{message}; correct it, or remove it")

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
        if self._cases > limits.MAX_CASES and matrix:
            problem = f"this matrix takes the plan past the limit of {limits.MAX_CASES:,} cases"
            advice = (
                "remove values (what matrix_exclude leaves out still counts), or split the plan"
            )
            raise BeyondLimit(options["matrix"].line, f"{problem}; {advice}")
        if self._cases > limits.MAX_CASES:
            raise BeyondLimit.of_plan(workload.line, f"{limits.MAX_CASES:,} cases")
        if self._size > limits.MAX_RESOLVED_VALUES:
            limit = f"{limits.MAX_RESOLVED_VALUES:,} values in its cases"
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
