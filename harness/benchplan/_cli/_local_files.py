"""Takes a case's files from the current folder, doing by hand what Bazel's rules would."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._model.case import Build, Case
from benchplan._model.labels import is_label
from benchplan._model.observation import SideName
from benchplan._results.stamp import stamp
from benchplan._runner.job import Request, SideFiles


def add_package_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--package",
        type=Path,
        action="append",
        default=[],
        metavar="TAR",
        help="a pkg.tar.gz or a wheel, holding the case's wheels; may be repeated",
    )
    parser.add_argument(
        "--version", default="", help="what fills {version} (default: that of the wheels present)"
    )


def local_request(args: argparse.Namespace, case: Case, golden: Path) -> Request:
    return Request(
        case,
        LocalFiles(case, golden, args.package, args.version),
        label=case.label,
        reproduce=_reproduce(args, case, golden),
        system_path=os.environ.get("PATH", SYSTEM_PATH),
        own_python=False,
        stamp=stamp(),
    )


class LocalFiles:
    def __init__(self, case: Case, golden: Path, packages: list[Path], version: str) -> None:
        self._case, self._golden = case, golden
        self._packages, self._version = packages, version
        self._prefix: Path | None = None

    def environment(self, folder: Path) -> Path | None:
        if self._case.environment is None:
            return None
        from benchplan._environments.build import archived
        from benchplan._environments.lock import recipe_for
        from benchplan._environments.store import acquire

        recipe, warning = recipe_for(self._case.environment)
        if warning:
            print(warning, file=sys.stderr)
        archive = archived(recipe, self._case.environment.file, folder)
        self._prefix = acquire(archive, folder.parent)
        return archive

    def golden(self, folder: Path) -> Path:
        return self._golden

    def side(self, name: SideName, build: Build, folder: Path) -> SideFiles:
        if not build.wheels:
            return SideFiles(Path.cwd())
        from benchplan._wheels.install import install
        from benchplan._wheels.package import select, wheels_digest

        if is_label(build.package):
            raise InputError(f"only Bazel builds {build.package}; use `bazel run`")
        packages = [Path(build.package)] if build.package else self._packages
        version = "" if build.package else self._version
        wheels = select(packages, build.wheels, version, folder / "selected")
        install(wheels, self._prefix, folder / "wheels")
        return SideFiles(Path.cwd(), folder / "wheels", wheels_digest(wheels))


def _reproduce(args: argparse.Namespace, case: Case, golden: Path) -> str:
    words = ["benchplan", "run", args.plan, case.id.name, *case.flags]
    if args.version:
        words += ["--version", args.version]
    for package in args.package:
        words += ["--package", package]
    if getattr(args, "golden", None):
        words += ["--golden", golden]
    return shlex.join(map(str, [*words, "--out", getattr(args, "out", "results")]))
