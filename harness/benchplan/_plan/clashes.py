"""Finds cases that would share a Bazel target or a folder."""

from __future__ import annotations

from collections.abc import Iterator

from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._model.case import Case
from benchplan._plan.matrix import Cell


def report_clashes(cases: list[tuple[Case, Cell]], diagnostics: Diagnostics) -> None:
    reported = set()
    for first, second, problem in _clashes(cases):
        if (pair := frozenset((first.ids[0], second.ids[0]))) not in reported:
            reported.add(pair)
            both = f"{_title(second)} and {_title(first)} (line {first.line})"
            diagnostics.error(second.line, f"{both} {problem}; rename one")


def _clashes(cases: list[tuple[Case, Cell]]) -> Iterator[tuple[Cell, Cell, str]]:
    groups: dict[str, Cell] = {}
    labels: dict[str, Cell] = {}
    folders: dict[str, Cell] = {}
    for case, cell in cases:
        for owners, noun, name in (
            (groups, "label", case.id.label()),
            (labels, "label", case.label),
            (folders, "folder", case.id.folder),
        ):
            if (owner := owners.setdefault(name, cell)) is not cell:
                yield owner, cell, f"have the same {noun}, {quoted(name)}"
    # A test is a file in Bazel's output tree, so no other test can lie beneath it.
    for label, cell in labels.items():
        prefix = label
        while prefix := prefix.rpartition("/")[0]:
            if prefix in labels:
                problem = f"clash: the label {quoted(prefix)} is a path prefix of {quoted(label)}"
                yield labels[prefix], cell, problem


def _title(cell: Cell) -> str:
    return quoted(cell.ids[0].name)
