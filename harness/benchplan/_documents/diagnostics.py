"""Collects mistakes, so that all are reported at once."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Collection
from pathlib import Path

from benchplan._base.errors import InputError

_MAX_QUOTED = 120
# Comparisons of two names that hints may cost in all. One takes up to 0.1 ms.
_HINT_BUDGET = 20_000


def quoted(text: str) -> str:
    """Returns the user's text, short and on one line."""
    return repr(text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + "...")


def nearest(name: str, known: Collection[str], count: int = 1) -> list[str]:
    folded = {candidate.lower(): candidate for candidate in known}
    return [folded[match] for match in difflib.get_close_matches(name[:200].lower(), folded, count)]


class Diagnostics:
    """The errors and warnings of one file. Each is kept once, however many cases meet it.

    They name files from `root`, so they read the same in every copy of a workspace.
    """

    def __init__(self, file: Path, root: Path) -> None:
        self._file = file
        self._root = root
        self._rank = 0
        self._ranks = {file: 0}
        self._found: dict[tuple[int, int, str], bool] = {}
        self._hint_budget = _HINT_BUDGET

    def about(self, file: Path) -> Diagnostics:
        """Returns a view that adds another file's diagnostics to the same list."""
        view = copy.copy(self)
        view._file = file
        view._rank = self._ranks.setdefault(file, len(self._ranks))
        return view

    def placed(self, line: int, message: str) -> str:
        return f"{self.shown(self._file)}:{line}: {message}"

    def shown(self, path: Path | str) -> str:
        return str(path).removeprefix(f"{self._root}/")

    def error(self, line: int, message: str) -> None:
        self._found[self._rank, line, self.placed(line, message)] = True

    def warning(self, line: int, message: str) -> None:
        self._found[self._rank, line, self.placed(line, f"warning: {message}")] = False

    def adopt(self, error: InputError) -> None:
        """Adds an error that names its own place."""
        self._found[self._rank, 0, self.shown(str(error))] = True

    def hint(self, name: str, known: Collection[str], otherwise: str) -> str:
        """Returns the nearest known name as a question or, if none is near, `otherwise`."""
        self._hint_budget -= len(known)
        matches = nearest(name, known) if self._hint_budget >= 0 else []
        return f"did you mean {quoted(matches[0])}?" if matches else otherwise

    @property
    def failed(self) -> bool:
        return any(self._found.values())

    def finish(self) -> list[str]:
        """Returns the warnings in line order. If there is an error, raises everything instead."""
        lines = [text for _, _, text in sorted(self._found)]
        if self.failed:
            raise InputError("\n".join(lines))
        return lines
