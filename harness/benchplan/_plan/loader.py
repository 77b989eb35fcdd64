"""Loads a plan: document, sections, matrix, cases."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchplan._documents.diagnostics import Diagnostics
from benchplan._documents.document import read_document
from benchplan._documents.kinds import value_of
from benchplan._documents.workspace import Workspace
from benchplan._environments.provider import PROVIDERS
from benchplan._gate.defaults import DEFAULT_RUN_FALSE_ALARM_RATE
from benchplan._gate.run_rate import case_rate
from benchplan._model.case import Case
from benchplan._model.rules import Waiver
from benchplan._plan.cell import Cell
from benchplan._plan.clashes import report_clashes
from benchplan._plan.grammar import read_sections
from benchplan._plan.hardware import HardwareChecks
from benchplan._plan.matrix import expand
from benchplan._plan.plan import Plan
from benchplan._plan.platforms import read_platforms
from benchplan._plan.resolver import missing, resolve
from benchplan._plan.waivers import WaiverFile, read_waivers


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes no cycles, and looking for them takes a third of a large plan's time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def load_plan(path: Path, root: Path, watched: set[Path] | None = None) -> Plan:
    """Returns the plan, or raises InputError with all diagnostics, one on each line.

    Args:
        root: The workspace root, from which the plan's paths start.
        watched: Gains every file that was read and every folder whose listing mattered, even when
            loading fails.
    """
    workspace = Workspace(root, set() if watched is None else watched)
    workspace.watched.add(path)
    diagnostics = Diagnostics(path)
    document = read_document(path, diagnostics)
    sections = read_sections(document, diagnostics) if document else {}
    const = value_of(sections, "CONST", {})
    platforms = read_platforms(sections, diagnostics)
    cells = expand(value_of(sections, "SUITES", {}), platforms, workspace, diagnostics)
    cases = [
        (case, cell) for cell in cells for case in resolve(cell, const, workspace, diagnostics)
    ]
    hardware = HardwareChecks(platforms, root, diagnostics)
    cases = [(hardware.checked(case, cell), cell) for case, cell in cases]
    report_clashes(cases, diagnostics)
    _check_environments(cases, workspace, diagnostics)
    if not cases and not diagnostics.failed:
        diagnostics.error(
            sections["SUITES"].line if "SUITES" in sections else 1,
            "the plan has no cases; under SUITES, give a suite both platforms and workloads",
        )
    golden = value_of(const, "golden")
    run_rate = value_of(const, "run_false_alarm_rate", DEFAULT_RUN_FALSE_ALARM_RATE)
    # Each shard has a gate of its own.
    rate = case_rate(run_rate, sum(case.shards for case, _ in cases))
    waivers = read_waivers(path, root, workspace.watched, diagnostics)
    return Plan(
        path=path,
        cases=_with_waivers([case.sharing(rate) for case, _ in cases], waivers),
        warnings=diagnostics.finish(),
        golden=root / golden if golden else path.parent / "golden",
        case_rate=rate,
        waivers=waivers,
        origins={case.label: cell for case, cell in cases},
    )


def _with_waivers(cases: list[Case], waivers: list[WaiverFile]) -> list[Case]:
    by_label: dict[str, list[Waiver]] = {}
    for label, waiver in waivers:
        by_label.setdefault(label, []).append(waiver)
    return [replace(c, waivers=by_label[c.label]) if c.label in by_label else c for c in cases]


def _check_environments(
    cases: list[tuple[Case, Cell]], workspace: Workspace, diagnostics: Diagnostics
) -> None:
    checked = set()
    for case, cell in cases:
        if case.environment is None or PROVIDERS.get(case.environment.provider).on_worker:
            continue
        option, path = case.environment.provider, case.environment.file
        if not workspace.exists(path):
            diagnostics.warning(cell.options[option].line, missing(option, path))
        elif (option, path) not in checked:
            checked.add((option, path))
            PROVIDERS.get(option).check(workspace.root / path, diagnostics, workspace.watched)
