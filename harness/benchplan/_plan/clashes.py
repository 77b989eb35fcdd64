"""Finds cases that would share a Bazel target or a folder."""

from __future__ import annotations

from collections.abc import Iterator

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._model.case import Case
from benchplan._model.case_id import spell_axes
from benchplan._plan import limits
from benchplan._plan.cell import Cell

_Placed = tuple[Case, Cell]


def report_clashes(cases: list[_Placed], diagnostics: Diagnostics) -> None:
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
            advice = f"the limit is {limits.MAX_NAME_BYTES} bytes, so shorten names and values"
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
    if len(label) * 4 <= limits.MAX_NAME_BYTES:
        return ""
    parts = label, case.id.folder.rpartition("/")[2]
    return next((part for part in parts if len(part.encode()) > limits.MAX_NAME_BYTES), "")
