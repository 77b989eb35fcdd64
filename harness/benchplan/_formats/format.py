"""What a format is. To add one, put a module into `readers`, as in docs/architecture.md."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.plugins import Plugins
from benchplan._base.text import read_json
from benchplan._formats import user_file
from benchplan._formats.samples import is_asked_for
from benchplan._model.case import Columns, Driver, Reading
from benchplan._model.codec import Json, NewerFormatError
from benchplan._model.matching import number_repeats
from benchplan._model.references import BASELINE, Baseline
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import summarize

VALUE, NAME, UNIT = "value", "name", "unit"


class NoResultsError(InputError):
    """Nothing is wrong with what was written, but it holds no result."""


class NewerFileError(InputError):
    """A file that a later release stored."""


class Source(Struct, frozen=True):
    """One file to read.

    Attributes:
        name: The workload's, where it is known and this is its only file.
        is_output: It holds what the workload printed, rather than a file that was saved.
        seconds: How long the launch took, if this run made it.
    """

    path: Path
    name: str = ""
    is_output: bool = False
    seconds: float | None = None


class Format(ABC):
    """Subclass LogFormat, TableFormat, DocumentFormat or JsonTool, so that it can be detected too.

    Attributes:
        expects: Completes "no results found; expected ...".
        suffixes: Of its files, in a folder of results.
        in_output: A workload prints it, unless `result_files` says otherwise.
        in_results: Even so, its files in `{results}` come first.
        takes_any_file: Once it is chosen, every file with `suffixes` is read, without detection.
        result_file: The one file in `{results}` that holds it; empty for any with `suffixes`.
        options: Those that it cannot do without. Each is also a field of `Reading`.
        conversing: The workload speaks the bench protocol, and the runner writes that file.
        driver: What makes a suite of its tool take turns; empty if nothing does.
        in_plans: A plan may choose it.
        in_files: `benchplan read` and `benchplan judge` can take it from files.
        series_names: All that it can give; empty if the workload names them.
        default_metrics: What is judged without `metrics`; empty for all.
        scales_units: A program may choose the unit to suit each value, as in 980 us and 1.2 ms.
        has_side_figures: Some of its series are `aside` until a pattern ends with their last word.
        has_checks: A workload can give checks of its own in it.
        has_models: Its rows are models, which `models` and `expected_status` speak of.
        one_case_a_folder: In a tree of results, the folder tells which case a file is of.
        records_origin: `read_baseline` opens its files, and finds their hardware and direction.
        supersedes: Patterns of the formats whose files, beside its own, only repeat its results.
        baseline_file: The golden that holds its accepted timing.
        baseline_noun: What messages call that.
    """

    expects: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]] = ()
    in_output: ClassVar[bool] = False
    in_results: ClassVar[bool] = False
    takes_any_file: ClassVar[bool] = False
    result_file: ClassVar[str] = ""
    options: ClassVar[tuple[str, ...]] = ()
    conversing: ClassVar[bool] = False
    driver: ClassVar[Driver] = ""
    in_plans: ClassVar[bool] = True
    in_files: ClassVar[bool] = True
    series_names: ClassVar[tuple[str, ...]] = ()
    default_metrics: ClassVar[tuple[str, ...]] = ()
    scales_units: ClassVar[bool] = False
    has_side_figures: ClassVar[bool] = False
    has_checks: ClassVar[bool] = False
    has_models: ClassVar[bool] = False
    one_case_a_folder: ClassVar[bool] = False
    records_origin: ClassVar[bool] = False
    supersedes: ClassVar[tuple[str, ...]] = ()
    baseline_file: ClassVar[str] = "baseline.json"
    baseline_noun: ClassVar[str] = "baseline"

    @abstractmethod
    def read(self, source: Source, reading: Reading) -> Measurements:
        """Raises InputError, with the line and the remedy. Summaries are added afterwards."""

    def is_repeated_across_files(self, series: Series) -> bool:
        """Whether two files of one run both carry this series, which then counts once."""
        return False

    def repeats_other_files(self, path: Path) -> bool:
        """Whether the file only sums up those beside it, and so is left out of their folder."""
        return False

    def write_summaries(self, series: list[Series], folder: Path) -> list[Path]:
        """Leaves files for other tools beside a report, and returns their paths."""
        return []

    def read_baseline(self, path: Path) -> Baseline:
        return read_baseline(path)

    def baseline_json(self, baseline: Baseline, result_file: Path | None) -> Json:
        """Returns what `accept` stores. `result_file` is the workload's own, if it has one."""
        return BASELINE.encode(baseline)


class LogFormat(Format):
    """Lines among any other output.

    Attributes:
        decisive: One such line settles the format, whatever came before it.
    """

    suffixes = (".log", ".txt", ".out", ".jsonl")
    in_output = True
    takes_any_file = True
    decisive: ClassVar[bool] = False

    @abstractmethod
    def sniff(self, line: str, reading: Reading) -> bool: ...

    def telltales(self, reading: Reading) -> tuple[str, ...]:
        """Returns text that shows a result inside a line that is too long to read."""
        return ()


class TableFormat(Format):
    suffixes = (".csv",)

    @abstractmethod
    def sniff(self, first_lines: list[str]) -> bool: ...


class DocumentFormat(Format):
    """One JSON object.

    Attributes:
        telltale_key: Shows such a document in a file that is not called `*.json`.
    """

    suffixes: ClassVar[tuple[str, ...]] = (".json",)
    telltale_key: ClassVar[str] = ""

    @abstractmethod
    def sniff(self, document: dict[str, Any]) -> bool:
        """Must hold of no other tool's object."""


class _UserFile(Format):
    """`reading.format` is the file's path."""

    expects = f"its `read` to yield such as {user_file.EXAMPLE}"
    suffixes = (*LogFormat.suffixes, ".csv", ".json")
    in_output = True
    takes_any_file = True
    has_checks = True

    def read(self, source: Source, reading: Reading) -> Measurements:
        return user_file.read_with(reading.workspace, reading.format, source.path)


def is_user_file(format_name: str) -> bool:
    return format_name.endswith(".py")


class _Formats(Plugins[Format]):
    def get(self, name: str) -> Format:
        return _UserFile() if is_user_file(name) else super().get(name)


FORMATS = _Formats("benchplan._formats.readers", "FORMAT")


def plan_formats() -> list[str]:
    return [name for name, format in FORMATS.all().items() if format.in_plans]


def file_formats() -> list[str]:
    return [name for name in plan_formats() if FORMATS.get(name).in_files]


def read_source(source: Source, format: Format, reading: Reading) -> Measurements:
    result = format.read(source, reading)
    number_repeats(result.series)
    for series in result.series:
        if series.values and (reading.statistics or not series.summary):
            series.summary = summarize(series.values, reading.statistics)
            series.num_runs = len(series.values)
        if series.aside and format.has_side_figures:
            series.aside = not is_asked_for(series, reading)
    return result


def read_baseline(path: Path) -> Baseline:
    """Reads a baseline.json, or the same fields of a report."""
    try:
        return BASELINE.decode(read_json(path))
    except ValueError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: ValueError) -> InputError:
    """Words what the codec refused in a file of ours."""
    if isinstance(error, NewerFormatError):
        return NewerFileError.at(path, 1, str(error))
    return InputError.at(path, 1, f"{error}; write it again with this release of benchplan")


def checked_pattern(text: str) -> str:
    """Raises ValueError, with the remedy."""
    try:
        groups = re.compile(text).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"{error}; write a group as (?P<name>...), in Python's syntax") from None
    if VALUE not in groups:
        raise ValueError(f"put the number into the group `{VALUE}`, as in (?P<{VALUE}>[0-9.]+)")
    return text


def checked_columns(params: list[str], values: dict[str, str], ignore: list[str]) -> Columns:
    """Raises ValueError, with the remedy."""
    if not values:
        raise ValueError("no column is named in `values`; name one with its unit, such as time: ms")
    named = [*params, *values, *ignore]
    if twice := [name for name in named if named.count(name) > 1]:
        raise ValueError(f"the column {twice[0]!r:.80} is named twice; keep one")
    return Columns(params, values, ignore)
