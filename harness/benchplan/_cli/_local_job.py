"""Makes a job out of the current folder, doing by hand what Bazel's rules would."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._environments.variables import SYSTEM_PATH
from benchplan._model.case import Build, Case, is_label
from benchplan._results.stamp import stamp
from benchplan._runner.job import Job, Side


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


def local_job(args: argparse.Namespace, case: Case, golden: Path, scratch: Path) -> Job:
    if not case.platform.is_linux:
        raise InputError(f"{case.name} is for {case.platform.system}; workloads run on Linux only")
    environment = prefix = None
    if case.conda_env:
        from benchplan._environments.build import archived
        from benchplan._environments.lock import recipe_for
        from benchplan._environments.store import acquire

        recipe, warning = recipe_for(Path(case.conda_env), case.python)
        if warning:
            print(warning, file=sys.stderr)
        environment = archived(recipe, case.conda_env, scratch)
        prefix = acquire(environment, scratch)

    def side(name: str, build: Build) -> Side:
        for label in filter(is_label, [build.runner, build.package, *build.libraries]):
            raise InputError(f"{case.name} needs {label}, which only Bazel builds; use `bazel run`")
        tree = scratch / f"{name}-wheels" if build.wheels else None
        if tree:
            from benchplan._wheels.install import install
            from benchplan._wheels.package import select

            packages = [Path(build.package)] if build.package else args.package
            version = "" if build.package else args.version
            install(select(packages, build.wheels, version, scratch / name), prefix, tree)
        paths = [Path(library).absolute() for library in build.libraries]
        for path in paths:
            # The loader would quietly take another copy, perhaps the same for both sides.
            if not path.exists():
                raise InputError.at(path, None, "no such library; build it, or correct `libraries`")
        return Side(
            build, Path.cwd(), tree, libraries=[p if p.is_dir() else p.parent for p in paths]
        )

    words = ["benchplan", "run", args.plan, case.name, "--batch-size", case.batch_size]
    words += ["--python", case.python] * bool(case.python)
    words += ["--version", args.version] * bool(args.version)
    words += [word for package in args.package for word in ("--package", package)]
    words += ["--golden", golden] * bool(getattr(args, "golden", None))
    return Job(
        case,
        side("treatment", case.treatment),
        side("control", case.control) if case.control else None,
        golden,
        scratch,
        label=case.label,
        reproduce=shlex.join(map(str, [*words, "--out", getattr(args, "out", "results")])),
        environment=environment,
        system_path=os.environ.get("PATH", SYSTEM_PATH),
        own_python=False,
        stamp=stamp(),
    )
