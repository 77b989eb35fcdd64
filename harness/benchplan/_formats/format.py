"""What a format is. To add one, put a module into `readers`, as in docs/architecture.md."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.plugins import Plugins
from benchplan._base.text import read_json
from benchplan._model.baseline import BASELINE, Baseline
from benchplan._model.case import Reading
from benchplan._model.codec import Json, NewerFormatError
from benchplan._model.series import Measurements, Series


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
        in_plans: A plan may choose it.
        in_files: `benchplan read` and `benchplan judge` can take it from files.
        series_names: All that it can give; empty if the workload names them.
        default_metrics: What is judged without `metrics`; empty for all.
        free_form: A program chooses what it prints, so a series may come and go with the build.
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
    in_plans: ClassVar[bool] = True
    in_files: ClassVar[bool] = True
    series_names: ClassVar[tuple[str, ...]] = ()
    default_metrics: ClassVar[tuple[str, ...]] = ()
    free_form: ClassVar[bool] = False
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


def is_user_file(format_name: str) -> bool:
    return format_name.endswith(".py")


class _Formats(Plugins[Format]):
    def get(self, name: str) -> Format:
        if not is_user_file(name):
            return super().get(name)
        from benchplan._formats.user_file import UserFile

        return UserFile()


FORMATS = _Formats("benchplan._formats.readers", "FORMAT")


def plan_formats() -> list[str]:
    return [name for name, format in FORMATS.all().items() if format.in_plans]


def file_formats() -> list[str]:
    return [name for name in plan_formats() if FORMATS.get(name).in_files]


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
