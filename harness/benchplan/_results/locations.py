"""Finds the folders that tests have written to, and reads what their paths say."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._model.case_id import CaseId, continues_case_folder, shard_in
from benchplan._model.report import LOG_FILE, MAX_SHARDS, REPORT_FILE, Report
from benchplan._results.result import ARCHIVE, Outputs

TEST_LOG = "test.log"
TEST_OUTPUTS = "test.outputs"
_ATTEMPTS = "test_attempts"
_EXCERPT_BYTES = 4000
_FAILED = re.compile(r'<testsuite [^>]*(?:errors|failures)="[1-9]')
_COUNT = r"([1-9]\d{0,5})"
_BAZEL_PART = re.compile(rf"(?:shard_{_COUNT}_of_{_COUNT})?_?(?:run_{_COUNT}_of_{_COUNT})?")


@dataclass(frozen=True)
class Location:
    """Where one execution of a test left its files.

    Attributes:
        target: The parts of the path that lead to the case, without those for shard and run.
        shard: From 0. `run` is from 1, as Bazel counts.
        shards: 0 where the path names a shard but not how many there are.
        test_folder: The folder of Bazel's test.log; None outside Bazel.
    """

    outputs: Outputs
    target: tuple[str, ...]
    shard: int = 0
    shards: int = 1
    run: int = 1
    runs: int = 1
    test_folder: Outputs | None = None

    def suffixes(self) -> Iterator[str]:
        """Yields the endings of the case's path, longest first."""
        return ("/".join(self.target[start:]) for start in range(len(self.target)))

    def log_tail(self) -> str:
        return self._excerpt(TEST_LOG, from_end=True)

    def failed(self) -> bool:
        """Whether the totals that open Bazel's test.xml count a failure."""
        return bool(_FAILED.search(self._excerpt("test.xml", from_end=False)))

    def _excerpt(self, name: str, from_end: bool) -> str:
        try:
            with (self.test_folder or self.outputs).open(name) as stream:
                if from_end:
                    stream.seek(max(0, stream.seek(0, os.SEEK_END) - _EXCERPT_BYTES))
                return stream.read(_EXCERPT_BYTES).decode(errors="replace")
        except OSError:
            return ""

    def earlier_attempts(self) -> list[Outputs]:
        """Returns where the attempts that Bazel repeated would have left their files."""
        logs = self.test_folder.file(_ATTEMPTS).glob("attempt_*.log") if self.test_folder else ()
        folders = sorted(log.with_suffix(".outputs") for log in logs)
        return [Outputs(folder, zipped=(folder / ARCHIVE).exists()) for folder in folders]

    def modified(self) -> float:
        files = [self.outputs.file(REPORT_FILE), (self.test_folder or self.outputs).file(TEST_LOG)]
        return next((file.stat().st_mtime for file in files if file.exists()), 0.0)


def find_locations(folders: list[Path]) -> list[Location]:
    found: dict[Outputs, Location] = {}
    for root in folders:
        if not root.is_dir():
            message = "not a folder; give bazel-testlogs, or a folder of unpacked results"
            raise InputError.at(root, None, message)
        for folder, children, files in os.walk(root.resolve(), onerror=_refuse):
            children[:] = sorted(_worth_entering(folder, children, files))
            for name in sorted(files):
                if name.endswith((REPORT_FILE, ARCHIVE, TEST_LOG)):
                    location = locate(Path(folder, name))
                    if location:
                        found[location.test_folder or location.outputs] = location
    return list(found.values())


def _worth_entering(folder: str, children: list[str], files: list[str]) -> list[str]:
    """What lies below a result is the workload's or the control's, even a report.json."""
    if os.path.basename(folder) == TEST_OUTPUTS:
        return []
    if LOG_FILE in files:
        return [name for name in children if continues_case_folder(name)]
    return [name for name in children if name != _ATTEMPTS]


def _refuse(error: OSError) -> None:
    """A folder that cannot be listed may hold a failure, so it must not be passed over."""
    raise InputError.at(error.filename, None, f"cannot be listed ({error.strerror}); allow reading")


def locate(file: Path) -> Location | None:
    """Returns the location that a report.json, outputs.zip or test.log belongs to."""
    *parts, name = re.split(r"[/\\]", str(file))
    if _ATTEMPTS in parts[-3:]:
        return None
    prefix = file.name.removesuffix(name)
    beside = Outputs(file.parent, prefix)
    if name in (REPORT_FILE, ARCHIVE) and parts[-1:] == [TEST_OUTPUTS]:
        above = Outputs(file.parent, prefix.removesuffix(f"{TEST_OUTPUTS}\\"))
        return _under_bazel(parts[:-1], above if prefix else Outputs(file.parent.parent))
    if name == TEST_LOG and parts[-1:] != [TEST_OUTPUTS] and not beside.file(REPORT_FILE).exists():
        return _under_bazel(parts, beside)
    if name != REPORT_FILE:
        return None
    if (shard := shard_in(parts[-1])) is not None:
        return Location(beside, tuple(parts[:-1]), shard=shard, shards=0)
    return Location(beside, tuple(parts))


def _under_bazel(parts: list[str], test_folder: Outputs) -> Location:
    shard = shards = run = runs = 1
    while parts and (match := _BAZEL_PART.fullmatch(parts[-1])) and any(match.groups()):
        if match[1] and int(match[1]) <= int(match[2]) <= MAX_SHARDS:
            shard, shards = int(match[1]), int(match[2])
        if match[3]:
            run, runs = int(match[3]), int(match[4])
        parts = parts[:-1]
    if test_folder.prefix:
        outputs = Outputs(test_folder.folder, f"{test_folder.prefix}{TEST_OUTPUTS}\\")
    else:
        outputs = Outputs(test_folder.folder / TEST_OUTPUTS)
    if not outputs.file(REPORT_FILE).exists() and outputs.file(ARCHIVE).exists():
        outputs = Outputs(outputs.folder, outputs.prefix, zipped=True)
    return Location(outputs, tuple(parts), shard - 1, shards, run, runs, test_folder)


def guess_identity(parts: tuple[str, ...], label: str = "") -> Report:
    """Names a case from its folder or its target, where no report and no plan does."""
    return Report(CaseId.guess(parts), label=label, status="ERROR")
