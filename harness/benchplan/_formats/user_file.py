"""A format that a user gives as a Python file. docs/suites.md has what it must do."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_line
from benchplan._formats.samples import Budget, measured
from benchplan._model.codec import decode
from benchplan._model.matching import identity
from benchplan._model.series import FAILED, PASSED, Check, Measurements, Series

EXAMPLE = '{"name": "sort", "value": 2.5, "unit": "ms"} or {"name": "sorted", "passed": True}'
_MODULE = "benchplan_user_format"


class _Sample(Struct, forbid_unknown_fields=True):
    name: str
    value: Any
    unit: str = ""
    params: dict[str, Any] = {}
    better: Literal["higher", "lower", ""] = ""


class _Verdict(Struct, forbid_unknown_fields=True):
    name: str
    passed: bool
    params: dict[str, Any] = {}
    detail: str = ""


def read_with(workspace: str, name: str, path: Path) -> Measurements:
    """Reads `path` with the user's file `name`."""
    collector = _Collector(path)
    # What it prints must not end up in the JSON that a command prints.
    with contextlib.redirect_stdout(sys.stderr):
        for entry in _entries(Path(workspace, name), name, path):
            try:
                collector.add(entry)
            except ValueError as error:
                message = f"`read` gave {entry!r:.120}: {error}; yield such as {EXAMPLE}"
                raise InputError.at(name, None, printable_line(message)) from None
    return Measurements(list(collector.series.values()), collector.checks)


class _Collector:
    """Joins the samples that have one name and parameters."""

    def __init__(self, path: Path) -> None:
        self._budget = Budget(path)
        self.series: dict[Hashable, Series] = {}
        self.checks: list[Check] = []

    def add(self, entry: object) -> None:
        if isinstance(entry, Mapping) and "passed" in entry:
            verdict = decode(entry, _Verdict)
            status = PASSED if verdict.passed else FAILED
            self.checks.append(Check(verdict.name, status, _text(verdict.params), verdict.detail))
            self._spend(self.checks[-1].title + verdict.detail)
            return
        sample = decode(entry, _Sample)
        if not sample.name:
            raise ValueError("the name is empty")
        # NumPy's numbers, too, become plain ones by way of their text.
        new = measured(sample.name, _text(sample.params), sample.unit, [str(sample.value)])
        new.better = sample.better
        self._budget.spend("samples", 1, None)
        series = self.series.setdefault(identity(new), new)
        if series is new:
            self._spend(new.title + new.unit)
        elif (series.unit, series.better) != (new.unit, new.better):
            raise ValueError("`unit` or `better` is not that of its first sample")
        else:
            series.values += new.values
            series.problem = series.problem or new.problem

    def _spend(self, text: str) -> None:
        self._budget.spend("series", 1, None)
        self._budget.spend("characters", len(text), None)


def _text(params: dict[str, Any]) -> dict[str, str]:
    return {key: str(value) for key, value in params.items()}


def _entries(code: Path, name: str, path: Path) -> Iterator[object]:
    """`name` is the path of `code` as the user gave it."""
    if not code.is_file():
        raise InputError.at(name, None, "no such file; correct `format`")
    try:
        read = _load(code.absolute(), code.stat().st_mtime_ns)
        if read is not None:
            yield from read(path) or ()
    except (Exception, SystemExit) as error:
        message = f"{type(error).__name__}: {error}; correct it, or what it reads in {path}"
        raise InputError.at(name, _line_in(code, error), printable_line(message)) from None
    if read is None:
        raise InputError.at(name, 1, "no function `read(path)`; define it")


@functools.cache
def _load(code: Path, modified: int) -> Callable[[Path], Iterable[object] | None] | None:
    """Runs the file once for all launches, and writes no bytecode beside it."""
    spec = importlib.util.spec_from_file_location(_MODULE, code)
    assert spec is not None
    # A dataclass looks its module up.
    module = sys.modules[_MODULE] = importlib.util.module_from_spec(spec)
    exec(compile(code.read_bytes(), code, "exec", dont_inherit=True), vars(module))
    return getattr(module, "read", None)


def _line_in(code: Path, error: BaseException) -> int | None:
    if isinstance(error, SyntaxError):
        return error.lineno
    import traceback

    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(code.absolute())]
    return lines[-1] if lines else None
