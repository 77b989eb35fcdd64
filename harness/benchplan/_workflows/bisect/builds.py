"""Takes from each commit what one case runs, and tells which commits give the same."""

from __future__ import annotations

import filecmp
import os
from pathlib import Path
from typing import IO, Protocol

from msgspec.structs import replace

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._model.case import Case
from benchplan._plan.plan import Plan
from benchplan._wheels.package import select
from benchplan._workflows.bisect import contents, packages
from benchplan._workflows.bisect.options import Options
from benchplan._workflows.bisect.workspace_files import WorkspaceFiles
from benchplan._workflows.commits.environments import EnvironmentsOfTree
from benchplan._workflows.commits.git import short
from benchplan._workflows.commits.store import CommitStore, NotBuiltError
from benchplan._workflows.commits.taken import Taken, compared_labels, compares_files


class BuildWithBazel(Protocol):
    def __call__(self, commit: str, wheels: bool, log: IO[str]) -> Taken:
        """Builds the case's targets and, if `wheels`, its package."""


class Builds:
    """`bazel` is None on the command line."""

    def __init__(
        self,
        case: Case,
        plan: Plan,
        options: Options,
        store: CommitStore,
        bazel: BuildWithBazel | None,
    ) -> None:
        _check(case, options, bazel is not None)
        self._case, self._plan, self._options = case, plan, options
        self._store, self._bazel = store, bazel
        self._files = WorkspaceFiles(case, plan, options.own_script, sandboxed=bazel is not None)
        self._environment = EnvironmentsOfTree(Path.cwd(), plan.path).of(case)

    @property
    def checkouts_part(self) -> object:
        """Changes with any file that every commit gets from the checkout."""
        states = {name: os.stat(path) for name, path in self._files.ours.items()}
        return {name: (state.st_size, state.st_mtime_ns) for name, state in states.items()}

    def take(self, commit: str, log: IO[str]) -> Taken:
        """Raises NotBuiltError if the commit is at fault."""
        case, options = self._case, self._options
        wheels, taken = self._packages(commit, log), Taken()
        if self._bazel and not compares_files(case):
            taken = self._bazel(commit, not wheels, log)
            if absent := [name for name in compared_labels(case) if name not in taken.bundles]:
                raise NotBuiltError(f"{short(commit)} has no target {absent[0]}")
        sources = self._store.sources(commit)
        if compares_files(case):
            built = self._built(commit, log) if options.build else sources
            files = self._files.of(sources, built, self._store.sources(options.bad))
            taken = replace(taken, files=files)
        if not options.same_environment:
            environment = EnvironmentsOfTree(sources, self._plan.path).of(case)
            taken = replace(taken, environment=environment)
        return replace(taken, packages=wheels or taken.packages)

    def digest(self, taken: Taken) -> str:
        """Raises NotBuiltError if the package lacks a wheel of the case's."""
        with scratch_folder() as scratch:
            try:
                sources = [Path(name) for name in taken.packages]
                wheels = select(sources, self._case.treatment.wheels, "", scratch)
                installed = [contents.wheel_content(wheel) for wheel in wheels]
            except InputError as error:
                raise NotBuiltError(str(error)) from None
        targets = {name: contents.bundle_content(Path(at)) for name, at in taken.bundles.items()}
        files = {name: contents.file_content(Path(path)) for name, path in taken.files.items()}
        environment = taken.environment or self._environment
        return value_digest([installed, targets, files, environment and environment.key])

    def hidden_changes(self) -> list[str]:
        """Says what differs between the ends, and was kept out of the search."""
        if not (compares_files(self._case) and (script := self._files.shared_script)):
            return []
        old, new = (self._store.sources(end) / script for end in self._ends)
        if not (old.is_file() and new.is_file()) or filecmp.cmp(old, new, shallow=False):
            return []
        return [
            f"{script} differs between the two commits, but both ran your checkout's copy. "
            "To search its changes too, add --own-script."
        ]

    @property
    def _ends(self) -> tuple[str, str]:
        return self._options.good, self._options.bad

    def _packages(self, commit: str, log: IO[str]) -> list[str]:
        if self._options.packages:
            return packages.prebuilt(self._options.packages, commit)
        if self._options.build and self._case.treatment.wheels:
            return sorted(map(str, self._built(commit, log).iterdir()))
        return []

    def _built(self, commit: str, log: IO[str]) -> Path:
        wheels = bool(self._case.treatment.wheels)
        return packages.built_by(self._options.build, commit, self._store, log, wheels)


def _check(case: Case, options: Options, has_bazel: bool) -> None:
    name, wheels, labels = case.id.name, case.treatment.wheels, compared_labels(case)
    if case.mistakes:
        raise InputError(case.mistakes[0])
    if not case.platform.is_linux:
        raise InputError(f"{name} is for {case.platform.system}; workloads run on Linux only")
    if labels and not has_bazel:
        raise InputError(f"only Bazel builds {labels[0]}; use `bazel run //PACKAGE:bisect`")
    if wheels and not (has_bazel or options.build or options.packages):
        raise InputError(f"{name} installs wheels; say how to get them, with --build or --packages")
    if options.packages and packages.PLACEHOLDER not in options.packages:
        raise InputError(f"--packages must differ by commit; put {packages.PLACEHOLDER} in it")
    if not wheels and (options.packages or (options.build and labels)):
        flag = "--packages" if options.packages else "--build"
        raise InputError(f"{name} has no `wheels`, so {flag} would do nothing; leave it out")
