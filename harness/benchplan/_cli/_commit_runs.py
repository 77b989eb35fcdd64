"""Runs a case between two commits' builds on this machine, without Bazel."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import IO, NamedTuple

from msgspec.structs import replace

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._cli._local_files import LocalFiles
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._judge.case import unmeasured
from benchplan._model.case import Build, Case, Environment
from benchplan._model.codec import encode
from benchplan._model.observation import SideName
from benchplan._model.report import Report
from benchplan._model.verdict import Finding
from benchplan._runner.job import Request, SideFiles
from benchplan._runner.laying_out import place
from benchplan._runner.record import with_verdict
from benchplan._runner.run import STOPPED, run_case
from benchplan._workflows.commits.environments import inside
from benchplan._workflows.commits.taken import Taken, compares_files

# A search comes back to the two ends of its range, and to the commit between them.
_KEPT_INSTALLATIONS = 4


class _Installed(NamedTuple):
    """`files.environment` is the archive of `environment`."""

    environment: Environment | None
    files: SideFiles


class CommitRuns:
    def __init__(self, golden: Path, scratch: Path) -> None:
        self._golden, self._scratch = golden, scratch
        # The one that was used last comes last.
        self._installed: dict[Path, _Installed] = {}

    def run(self, case: Case, old: Taken, new: Taken, log: IO[str]) -> list[Report]:
        try:
            control, treatment = self._install(case, old), self._install(case, new)
            differs = control.files.environment not in (None, treatment.files.environment)
            case = replace(
                case,
                environment=treatment.environment,
                control_environment=control.environment if differs else None,
            )
            files = _Files(self._golden, {"control": control.files, "treatment": treatment.files})
            path = os.environ.get("PATH", SYSTEM_PATH)
            request = Request(case, files, case.label, "", system_path=path, own_python=False)
            with contextlib.redirect_stdout(log):
                reports = run_case(request, range(case.shards), self._scratch / "out", False)
        except InputError as error:  # Such as wheels that do not fit the commit's environment.
            verdict = unmeasured(case, [Finding("error", "setup", str(error))])
            return [with_verdict(Report.for_case(case, case.label), verdict)]
        if any(STOPPED in report.reasons for report in reports):
            raise KeyboardInterrupt
        return reports

    def _install(self, case: Case, taken: Taken) -> _Installed:
        folder = self._scratch / value_digest(encode(taken))[:12]
        installed = self._installed.pop(folder, None) or self._install_into(folder, case, taken)
        self._installed[folder] = installed
        for old in list(self._installed)[:-_KEPT_INSTALLATIONS]:
            del self._installed[old]
            remove(old)
        return installed

    def _install_into(self, folder: Path, case: Case, taken: Taken) -> _Installed:
        remove(folder)
        (folder / "environment").mkdir(parents=True)
        if taken.environment:
            case = replace(case, environment=taken.environment.environment)
        local = LocalFiles(case, self._golden, [Path(name) for name in taken.packages], "")
        with inside(taken.environment.root if taken.environment else os.curdir):
            archive = local.environment(folder / "environment")
        files = replace(local.side("treatment", case.treatment, folder), environment=archive)
        if compares_files(case):
            files = replace(files, root=folder / "workspace")
            (files.root / case.cwd).mkdir(parents=True)
            for name, source in taken.files.items():
                place(Path(source), files.root / name)
        return _Installed(case.environment, files)


class _Files:
    """The `Files` of two commits that are installed already."""

    def __init__(self, golden: Path, sides: dict[SideName, SideFiles]) -> None:
        self._golden, self._sides = golden, sides

    def environment(self, folder: Path) -> Path | None:
        return self._sides["treatment"].environment

    def golden(self, folder: Path) -> Path:
        return self._golden

    def side(self, name: SideName, build: Build, folder: Path) -> SideFiles:
        return self._sides[name]
