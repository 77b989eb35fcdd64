"""Says how the packages of the two sides differ."""

from __future__ import annotations

from collections.abc import Mapping

from benchplan._model.case import Case
from benchplan._model.observation import SideName
from benchplan._model.verdict import Finding

_NAMED_PACKAGES = 12


def changed_packages(packages: Mapping[SideName, dict[str, str]]) -> dict[str, list[str]]:
    """Returns `Report.changed_packages`."""
    new = packages["treatment"]
    old = packages.get("control", new)
    versions = {name: [old.get(name, ""), new.get(name, "")] for name in sorted({*old, *new})}
    return {name: both for name, both in versions.items() if both[0] != both[1]}


def environment_notes(case: Case, changed: dict[str, list[str]]) -> list[Finding]:
    notes = [Finding("note", "environment", case.control_caveat)] if case.control_caveat else []
    if changed:
        # An upgrade says more than the packages that came and went with it.
        names = sorted(changed, key=lambda name: not all(changed[name]))
        shown = [_change(name, *changed[name]) for name in names[:_NAMED_PACKAGES]]
        if len(names) > len(shown):
            shown.append(f"and {len(names) - len(shown)} more in report.json")
        notes.append(Finding("note", "packages", f"these packages differ: {', '.join(shown)}"))
    return notes


def _change(name: str, old: str, new: str) -> str:
    if old and new:
        return f"{name} {old} to {new}"
    return f"{name} {new} added" if new else f"{name} {old} removed"
