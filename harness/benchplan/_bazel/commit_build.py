"""Builds another commit's packages and targets with Bazel, once for each set of flags."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal

from benchplan import __version__
from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._bazel.bundles import Built, write_bundle
from benchplan._bazel.commands import bazel, in_query
from benchplan._bazel.wiring import Wiring
from benchplan._model.case import Case
from benchplan._workflows.commits.git import short
from benchplan._workflows.commits.store import CommitStore, NotBuiltError
from benchplan._workflows.commits.taken import Taken, compared_labels

# A target's executable, or None, and then its files.
_DESCRIBE = (
    "json.encode([[f.path, f.short_path] if f else None "
    "for f in [target.files_to_run.executable] + target.files.to_list()])"
)
_ANY_VARIANT = ""
_BUNDLE = "bundle.tar"
_USER_RC = "user.bazelrc"
_OF_TESTS_ALONE = ("--test_", "--nocache_test_results", "--runs_per_test")
# The checkout's server stays for the next build, but not for Bazel's usual three hours.
_STARTUP = "--max_idle_secs=600"
# Bazel's exit codes for a failed build, a bad .bazelrc, and two kinds of bad MODULE.bazel.
_COMMITS_FAULT = (1, 2, 37, 48)

_Wanted = tuple[Literal["package", "bundle"], str]


class CommitBuilder:
    """Bazel's output goes to `log`, or to the terminal."""

    def __init__(
        self, store: CommitStore, wiring: Wiring, flags: list[str], log: IO[str] | None = None
    ) -> None:
        self._store, self._wiring, self._flags, self._log = store, wiring, flags, log
        of_builds = [flag for flag in flags if not flag.startswith(_OF_TESTS_ALONE)]
        self._circumstances = [__version__, of_builds, _machine_settings()]

    def build(self, commit: str, cases: list[Case], wheels: bool = True) -> dict[str, Taken]:
        """Returns what each case takes, by its label. A target that is not there has no bundle."""
        packages = {case.label: self._packages(case) if wheels else [] for case in cases}
        targets = {name: self._absolute(name) for case in cases for name in compared_labels(case)}
        wanted: set[_Wanted] = {("bundle", label) for label in targets.values()}
        wanted.update(("package", label) for labels in packages.values() for label in labels)
        kept = self._kept(commit, sorted(wanted))

        def taken(case: Case) -> Taken:
            folders = [kept["package", label] for label in packages[case.label]]
            bundles = {n: kept["bundle", targets[n]] / _BUNDLE for n in compared_labels(case)}
            return Taken(
                [str(file) for folder in folders for file in sorted(folder.glob("*/*"))],
                {name: str(path) for name, path in bundles.items() if path.exists()},
            )

        return {case.label: taken(case) for case in cases}

    def _packages(self, case: Case) -> list[str]:
        packages = self._wiring.packages if case.treatment.wheels else {}
        return packages.get(case.platform.variant, packages.get(_ANY_VARIANT, []))

    def _absolute(self, label: str) -> str:
        return self._wiring.package + label if label.startswith(":") else label

    def _kept(self, commit: str, wanted: list[_Wanted]) -> dict[_Wanted, Path]:
        """The first that the cache lacks has all of them built, in one command."""
        outputs: dict[str, Built | None] = {}
        kept = {}
        with contextlib.ExitStack() as stack:
            for kind, label in wanted:

                def fill(entry: Path, kind: str = kind, label: str = label) -> None:
                    if not outputs:
                        root, _ = stack.enter_context(self._store.checkout(commit))
                        outputs.update(self._build_all(commit, root, wanted))
                    _keep(outputs[label], kind, entry)

                recipe = [kind, label, self._circumstances]
                kept[kind, label] = self._store.kept(commit, recipe, fill)
        return kept

    def _build_all(self, commit: str, root: Path, wanted: list[_Wanted]) -> dict[str, Built | None]:
        if Path(_USER_RC).is_file():
            shutil.copyfile(_USER_RC, root / _USER_RC)
        labels = {label for kind, label in wanted if kind == "package" or _exists(root, label)}
        outputs: dict[str, Built | None] = {label: None for _, label in wanted}
        if labels:
            flags = [*self._flags, "--remote_download_outputs=toplevel", "--build_runfile_links"]
            if Path.cwd().is_relative_to("/tmp"):
                # A sandbox hides /tmp from the checkout, and with it the workspace's neighbours.
                flags.append("--sandbox_add_mount_pair=/tmp")
            command = [_STARTUP, "build", *flags, "--", *sorted(labels)]
            if code := bazel(command, root, check=False, log=self._log).returncode:
                see = self._log.name if self._log else "above"
                message = f"{short(commit)} does not build: Bazel exited with {code}; see {see}"
                raise NotBuiltError(message) if code in _COMMITS_FAULT else InputError(message)
            outputs.update(_locate(root, labels, flags))
        return outputs


def _machine_settings() -> list[str]:
    """What changes a build without being in its commit or its flags."""
    files = [Path(_USER_RC), Path("~/.bazelrc").expanduser(), Path("/etc/bazel.bazelrc")]
    compiler = shutil.which(os.environ.get("CC") or "gcc")
    files += [Path(compiler)] if compiler else []
    return [file_digest(file) if file.is_file() else "" for file in files]


def _ask(root: Path, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return bazel([_STARTUP, *args], root, check, capture=True)


def _exists(root: Path, label: str) -> bool:
    """False for a target that is new since the commit. Other failures are left to the build."""
    said = _ask(root, "query", in_query(label), check=False).stderr
    return "no such target" not in said and "BUILD file not found" not in said


def _locate(root: Path, labels: Iterable[str], flags: list[str]) -> dict[str, Built]:
    execroot = Path(_ask(root, "info", *flags, "execution_root").stdout.strip())

    def locate(path: str, short_path: str) -> tuple[str, Path]:
        sources = execroot.parents[1] if path.startswith("external/") else root
        location = os.path.normpath(f"{execroot.name}/{short_path}")
        return location, (execroot if path.startswith("bazel-out/") else sources) / path

    outputs = {}
    for label in labels:
        query = ["cquery", *flags, "--output=starlark", f"--starlark:expr={_DESCRIBE}"]
        program, *files = json.loads(_ask(root, *query, in_query(label)).stdout.splitlines()[0])
        located = dict(locate(*file) for file in files)
        outputs[label] = Built(located, locate(*program) if program else None)
    return outputs


def _keep(built: Built | None, kind: str, entry: Path) -> None:
    entry.mkdir()
    if built and kind == "bundle":
        write_bundle(entry / _BUNDLE, built)
    elif built:
        for number, file in enumerate(built.files.values()):
            (entry / f"{number:04}").mkdir()
            shutil.copyfile(file, entry / f"{number:04}" / file.name)
