"""Which cases the words on the command line mean."""

from __future__ import annotations

from fnmatch import fnmatchcase

from benchplan._base.errors import InputError
from benchplan._model.case_id import axis_label
from benchplan._model.labels import is_label
from benchplan._results.expected import Expected


def select(expected: list[Expected], word: str) -> list[Expected]:
    """Tries `word` as a name, label, folder or the start of one; an axis; a pipeline; a pattern."""
    wanted = word.rstrip("/")
    if is_label(word):
        target = wanted.partition(":")[2] or wanted.rpartition("/")[2]
        wanted = "*" if target in ("all", "...") else target
    found = (
        [item for item in expected if wanted in _names(item)]
        or [item for item in expected if wanted in item.case.pipelines]
        or [item for item in expected if any(fnmatchcase(name, wanted) for name in _names(item))]
    )
    if not found:
        raise InputError(f"no case of the plan matches {word!r}; `benchplan list` shows them all")
    return found


def _names(item: Expected) -> set[str]:
    names: set[str] = set()
    for name in (item.case.id.name, item.case.label, item.case.id.folder):
        parts = name.split("/")
        names.update("/".join(parts[:length]) for length in range(1, len(parts) + 1))
    return names | {axis_label(*axis) for axis in item.case.id.axes}
