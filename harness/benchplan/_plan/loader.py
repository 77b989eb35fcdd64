"""Loads a plan: document, sections, matrix, cases."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.document import read_document
from benchplan._documents.kinds import value_of
from benchplan._documents.workspace import Workspace
from benchplan._environments.gpu_stack import gpu_stack
from benchplan._environments.providers import PROVIDERS
from benchplan._gate.budget import DEFAULT_RUN_FALSE_ALARM_RATE, case_rate
from benchplan._model.case import Case
from benchplan._model.case_id import spell_axes
from benchplan._model.rules import BASE_KIND, Waiver
from benchplan._plan import values
from benchplan._plan.criteria import refuse_too_few_pairs
from benchplan._plan.grammar import may_repeat, read_sections
from benchplan._plan.matrix import expand
from benchplan._plan.plan import Plan
from benchplan._plan.platforms import Cell, read_platforms
from benchplan._plan.resolver import missing, resolve
from benchplan._plan.waivers import WaiverFile, read_waivers

_Placed = tuple[Case, Cell]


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
        root: The workspace root, from which `path` and the plan's own paths start.
        watched: Gains every file that was read and every folder whose listing mattered, even when
            loading fails.
    """
    workspace = Workspace(root, set() if watched is None else watched)
    file = root / path
    workspace.watched.add(file)
    diagnostics = Diagnostics(file, root)
    document = read_document(file, diagnostics, may_repeat)
    sections = read_sections(document, diagnostics) if document else {}
    const = value_of(sections, "CONST", {})
    platforms = read_platforms(sections, diagnostics)
    cells = expand(value_of(sections, "SUITES", {}), platforms, workspace, diagnostics)
    cases = [
        (case, cell) for cell in cells for case in resolve(cell, const, workspace, diagnostics)
    ]
    _report_clashes(cases, diagnostics)
    _check_environments(cases, workspace, diagnostics)
    _warn_of_cpu_builds(cases, root, diagnostics)
    if not cases and not diagnostics.failed:
        diagnostics.error(
            sections["SUITES"].line if "SUITES" in sections else 1,
            "the plan has no cases; under SUITES, give a suite both platforms and workloads",
        )
    golden = value_of(const, "golden")
    run_rate = value_of(const, "run_false_alarm_rate", DEFAULT_RUN_FALSE_ALARM_RATE)
    # Each shard has a gate of its own.
    rate = case_rate(run_rate, sum(case.shards for case, _ in cases))
    cases = [(case.sharing(rate), cell) for case, cell in cases]
    for case, cell in cases:
        refuse_too_few_pairs(case, cell, diagnostics)
    waivers = read_waivers(file, root, workspace.watched, diagnostics)
    return Plan(
        path=path,
        root=root,
        cases=_with_waivers([case for case, _ in cases], waivers),
        warnings=diagnostics.finish(),
        golden=root / golden if golden else file.parent / "golden",
        case_rate=rate,
        waivers=waivers,
        origins={case.label: cell for case, cell in cases},
    )


def _with_waivers(cases: list[Case], waivers: list[WaiverFile]) -> list[Case]:
    by_label: dict[str, list[Waiver]] = {}
    for label, waiver in waivers:
        by_label.setdefault(label, []).append(waiver)
    return [_with_own(c, by_label[c.label]) if c.label in by_label else c for c in cases]


def _with_own(case: Case, waivers: list[Waiver]) -> Case:
    """A stored waiver that knows its control by unaligned bytes holds only in that layout."""
    bases = [waiver.base for waiver in waivers if waiver.base[BASE_KIND] == "control"]
    if any(base.keys() & {"targets", "wheels"} for base in bases):
        case = replace(case, sampling=replace(case.sampling, layout="shipped"))
    return replace(case, waivers=waivers)


def _check_environments(
    cases: list[tuple[Case, Cell]], workspace: Workspace, diagnostics: Diagnostics
) -> None:
    checked = set()
    for case, cell in cases:
        if case.environment is None or PROVIDERS[case.environment.provider].on_worker:
            continue
        option, path = case.environment.provider, case.environment.file
        if not workspace.exists(path):
            diagnostics.warning(cell.options[option].line, missing(option, path))
        elif (option, path) not in checked:
            checked.add((option, path))
            PROVIDERS[option].check(workspace.root / path, diagnostics, workspace)


def _warn_of_cpu_builds(
    cases: list[tuple[Case, Cell]], root: Path, diagnostics: Diagnostics
) -> None:
    on_gpus = {
        (case.environment, case.platform.name): cell
        for case, cell in reversed(cases)
        if case.platform.gpu and case.environment
    }
    for (environment, platform), cell in on_gpus.items():
        if gpu_stack(environment, root).cpu_torch:
            diagnostics.warning(
                cell.options[environment.provider].line,
                f"{environment.file} gives the GPU platform {quoted(platform)} a CPU build of "
                "PyTorch; ask for a GPU build, such as conda's `pytorch=*=cuda*`",
            )


def _report_clashes(cases: list[_Placed], diagnostics: Diagnostics) -> None:
    reported = set()
    for (first, old), (second, new), problem in _clashes(cases):
        if (pair := frozenset((first.id.name, second.id.name, old.line, new.line))) in reported:
            continue
        reported.add(pair)
        if _workload(old) == _workload(new):
            both = f"{quoted(spell_axes(second.id.axes))} and {quoted(spell_axes(first.id.axes))}"
            diagnostics.error(new.options["matrix"].line, f"{both} {problem}; change a value")
        else:
            both = f"{quoted(second.id.name)} and {quoted(first.id.name)} (line {old.line})"
            diagnostics.error(new.line, f"{both} {problem}; rename one")
    for case, cell in cases:
        if case.id.axes and (last := _too_long(case)):
            advice = f"the limit is {values.MAX_NAME_BYTES} bytes, so shorten names and values"
            message = f"the combination {quoted(last)} is too long for a file's name; {advice}"
            diagnostics.error(cell.options["matrix"].line, message)
            return


def _clashes(cases: list[_Placed]) -> Iterator[tuple[_Placed, _Placed, str]]:
    groups: dict[str, _Placed] = {}
    labels: dict[str, _Placed] = {}
    folders: dict[str, _Placed] = {}
    for placed in cases:
        case, cell = placed
        if case.id is cell.ids[0]:
            owner = groups.setdefault(case.id.group_label, placed)
            if _workload(owner[1]) != _workload(cell):
                yield owner, placed, f"have the same label, {quoted(case.id.group_label)}"
        for owners, noun, name in (
            (labels, "label", case.label),
            (folders, "folder", case.id.folder),
        ):
            if (owner := owners.setdefault(name, placed)) is not placed:
                yield owner, placed, f"have the same {noun}, {quoted(name)}"
    # A test is a file in Bazel's output tree, so no other test can lie beneath it.
    for label, placed in labels.items():
        prefix = label
        while prefix := prefix.rpartition("/")[0]:
            if prefix in labels:
                problem = f"clash: the label {quoted(prefix)} is a path prefix of {quoted(label)}"
                yield labels[prefix], placed, problem


def _workload(cell: Cell) -> tuple[str, str, str]:
    return cell.suite, cell.workload, cell.membership.declared.platform.name


def _too_long(case: Case) -> str:
    """Returns the axes' part of the label or the folder, if it is too long."""
    label = case.label.rpartition("/")[2]
    # A character takes at most four bytes in a folder, and at least one in a label.
    if len(label) * 4 <= values.MAX_NAME_BYTES:
        return ""
    parts = label, case.id.folder.rpartition("/")[2]
    return next((part for part in parts if len(part.encode()) > values.MAX_NAME_BYTES), "")
