"""Finds what a launch left behind, and reads it in the case's format."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._formats.plaidml import EXECUTION, RESULT_FILE, read_result
from benchplan._judge.plaidml import judge_exception
from benchplan._model.case import Case
from benchplan._model.invocation import fill
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import summarize
from benchplan._runner.job import NotMeasuredError

# The folder, among a launch's results, into which the files named by `result_files` are moved.
COLLECTED = "result_files"


def reads_output(case: Case) -> bool:
    """Whether the measurements are in what the workload prints."""
    if case.reading.format in ("plaidml", "walltime") or case.reading.files:
        return False
    from benchplan._formats.formats import result_patterns

    return not result_patterns(case.reading.format)


def read_plaidml(case: Case, results: Path, required: bool) -> Measurements:
    """Reads result.json; an exception in it ends the attempt."""
    if not (results / RESULT_FILE).exists():
        if required:
            raise NotMeasuredError.of(
                "result",
                f"the workload wrote no {RESULT_FILE}",
                f"{{results}}/{RESULT_FILE}, or another `format` or `compare: no` in the plan",
                ", ".join(sorted(path.name for path in results.iterdir())[:10]) or "no files",
            )
        return Measurements()
    try:
        result = read_result(results / RESULT_FILE)
    except InputError as error:
        raise NotMeasuredError.of("result", str(error)) from None
    if result.exception is not None:
        raise NotMeasuredError(judge_exception(result.exception, case.criteria))
    return Measurements(result.series())


def wall_time(seconds: float) -> Measurements:
    return Measurements([Series(EXECUTION, {}, "s", [seconds], summarize([seconds]), 1)])


def read_files(case: Case, results: Path, output: Path) -> Measurements:
    """Reads a reader's format from `output`, or from the files under `results`."""
    from benchplan._formats.formats import merge, read

    paths = [output if reads_output(case) else results]
    if case.reading.files:
        paths = sorted(results.glob(f"{COLLECTED}/*"))
    if not paths:
        wanted = ", ".join(case.reading.files)
        raise NotMeasuredError.of("result", "the workload wrote no result file", wanted, "none")
    try:
        # Several profiler logs are told apart, and their operators found, by their own names.
        name = case.workload if len(paths) == 1 else ""
        parts = [read(path, case.reading, name) for path in paths]
        return parts[0] if len(parts) == 1 else merge(parts, case.reading.statistics)
    except (InputError, ValueError) as error:
        raise NotMeasuredError.of("result", str(error)) from None


@contextlib.contextmanager
def only_new(templates: list[str], cwd: Path, results: Path, device: str) -> Iterator[None]:
    """Collects under `results` the files matching the glob `templates` that the block makes.

    Those that were there before are set aside meanwhile, as benchmarks append to old results.
    """
    if not templates:
        yield
        return
    import glob
    import shutil

    folder = results / COLLECTED
    patterns = [fill(text, glob.escape(str(results)), glob.escape(device)) for text in templates]

    def matches() -> list[Path]:
        names = {name for p in patterns for name in glob.glob(p, root_dir=cwd, recursive=True)}
        return sorted(cwd / name for name in names if (cwd / name).is_file())

    aside = {path: path.with_name(f".{path.name}.{os.getpid()}.earlier") for path in matches()}
    for path, hidden in aside.items():
        path.rename(hidden)
    try:
        yield
    finally:
        for number, path in enumerate(matches()):
            folder.mkdir(exist_ok=True)
            taken = (folder / path.name).exists()
            shutil.move(path, folder / (f"{number}-{path.name}" if taken else path.name))
        for path, hidden in aside.items():
            with contextlib.suppress(FileNotFoundError):  # The workload cleared its folder.
                hidden.rename(path)
