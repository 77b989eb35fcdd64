"""One row of a run: a report, and the files that came with it."""

from __future__ import annotations

import errno
import shlex
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from benchplan._model import rules
from benchplan._model.report import Report
from benchplan._model.verdict import WRONG_KINDS, Finding

ARCHIVE = "outputs.zip"


@dataclass(frozen=True)
class Outputs:
    """The files that one execution left side by side.

    Attributes:
        prefix: What precedes each file's name, where a Windows agent's path has become part of it.
        zipped: They are inside Bazel's outputs.zip.
    """

    folder: Path
    prefix: str = ""
    zipped: bool = False

    def file(self, name: str) -> Path:
        """Returns the file on disk that is, or holds, `name`."""
        return self.folder / (self.prefix + (ARCHIVE if self.zipped else name))

    def open(self, name: str) -> IO[bytes]:
        path = self.file(name)
        if not self.zipped:
            return path.open("rb")
        try:
            # The member keeps the archive's file open for as long as it needs it.
            with zipfile.ZipFile(path) as archive:
                return archive.open(name)
        except KeyError:
            raise FileNotFoundError(errno.ENOENT, "Not in the archive", f"{path}/{name}") from None
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise OSError(errno.EIO, f"Damaged archive: {error}", str(path)) from None


@dataclass
class Result:
    """The outcome of one case, or of one shard of it.

    Attributes:
        report: Made up, with status ERROR or SKIP, where `outputs` is None.
        cached: Bazel took it from a cache. Only build events can tell.
        unreachable: Its platform was not enabled, so nothing ran.
    """

    report: Report
    outputs: Outputs | None = None
    cached: bool = False
    unreachable: bool = False

    @property
    def absent(self) -> bool:
        """Whether the case should have left a report, and none can be read."""
        return self.outputs is None and not self.unreachable

    def open(self, name: str) -> IO[bytes]:
        """Opens a file that lies beside the report, zipped or loose, or raises `OSError`."""
        if self.outputs is None:
            raise FileNotFoundError(errno.ENOENT, "No such result", f"{self.report.folder}/{name}")
        return self.outputs.open(name)


def identity_of(report: Report) -> Report:
    """Returns a report that names the same case, shard and quarantine, and says nothing else."""
    named = Report(report.case, report.shard, report.shards, report.label, status="ERROR")
    return replace(named, quarantine=report.quarantine)


def error_result(identity: Report, message: str, log_tail: str = "") -> Result:
    report = identity_of(identity)
    report.findings = [Finding("error", "result", message)]
    report.log_tail = log_tail
    if report.label.startswith(("//", "@")):
        report.reproduce = f"bazel test {shlex.quote(report.label)}"
    return Result(report)


def unreachable_result(identity: Report) -> Result:
    finding = Finding("excused", "unreachable", f"Not run: {identity.case.platform} is not enabled")
    report = replace(identity_of(identity), status="SKIP", findings=[finding])
    return Result(report, unreachable=True)


def is_wrong(report: Report) -> bool:
    """Whether it is red because the workload computed something wrong."""
    return report.red and any(
        item.severity == "failure" and item.kind in WRONG_KINDS for item in report.findings
    )


def overruling(latest: Result, failures: Mapping[str, Result]) -> Result:
    """Returns the result that counts, given the earlier failures of its case by where they were.

    A crash or a slowdown may be the machine's, and makes a later pass flaky. A wrong answer stays.
    """
    for failure in failures.values():
        if is_wrong(failure.report) and not is_wrong(latest.report):
            message = "A later run gave no wrong answer, so the workload's results vary"
            failure.report.findings.append(Finding("note", "flaky", message))
            return failure
    for where, failure in failures.items() if not latest.report.red else ():
        latest.report.flaky = True
        message = f"It failed in {where}: {failure.report.reason}"
        latest.report.findings.append(Finding("note", "flaky", message))
    return latest


def mark_outlived_quarantine(report: Report) -> None:
    """A result may come from a cache or a folder, long after the quarantine that excused it."""
    quarantine = report.quarantine
    if not (quarantine and quarantine.is_pending and quarantine.until < rules.today()):
        return
    report.quarantine = replace(quarantine, ended=True)
    if any((item.severity, item.kind) == ("excused", "quarantine") for item in report.findings):
        message = f"The quarantine that excused this result ended on {quarantine.until}"
        report.findings.append(Finding("error", "quarantine", f"{message}: run the test again"))
        report.status = "ERROR"


def badness(result: Result) -> tuple[bool, int, bool]:
    """Orders results from best to worst."""
    report = result.report
    return report.red, ("PASS", "SKIP", "FAIL", "ERROR").index(report.status), report.flaky
