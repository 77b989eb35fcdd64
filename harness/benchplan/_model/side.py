"""All that one side runs, and the one digest that says whether two sides are the same."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from benchplan._base.digests import file_digest, value_digest
from benchplan._model.case import Build, Case, Environment, Platform
from benchplan._model.case_id import is_label
from benchplan._model.codec import encode

# Keys of `Side.built`, beside the labels.
WHEELS, ENVIRONMENT = "wheels", "environment"
# How much of a digest a waiver keeps, and how much of an environment's key names it.
BASE_DIGITS, KEY_DIGITS = 16, 12
# A word such as `--lib=old/a.so` or `old:vendor` names paths. A space may part two, or lie in one.
_BETWEEN_PATHS = r"[=:,]"

_BUILDKITE_PREFIX = "BUILDKITE_AGENT_META_DATA_"

# 1 for the treatment, and 0 for the control. A workload may choose its build by it.
SIDE_VARIABLE = "AIBENCH_TREATMENT_GROUP"


class Side(Struct, frozen=True, dict=True):
    """The treatment or the control. The fields up to `absent_data` are as its own plan has them.

    Attributes:
        root: The workspace that it is from.
        environment_root: The workspace that its environment's file is in.
        files: Each workspace path that it may use, to the file that stands there.
        packages: The files that hold its wheels.
        bundles: For a commit that Bazel built, each label's archive of files and runfiles, or
            its folder of files if it is data of another repository.
        built: Digests of its wheels, its environment and each of its labels.
    """

    build: Build
    cwd: str = "."
    data: list[str] = []
    environment: Environment | None = None
    setup: list[str] = []
    variables: dict[str, str] = {}
    host_settings: dict[str, str] = {}
    pass_env: list[str] = []
    absent_data: list[str] = []
    root: Path = Path()
    environment_root: Path = Path()
    files: dict[str, Path] = {}
    packages: list[Path] = []
    bundles: dict[str, Path] = {}
    built: dict[str, str] = {}

    @classmethod
    def of(cls, case: Case, build: Build) -> Side:
        platform = case.platform
        settings = platform.setup, platform.variables, platform.host_settings
        return cls(
            build, case.cwd, case.data, case.environment, *settings, case.pass_env, case.absent_data
        )

    @property
    def options(self) -> dict[str, object]:
        """What its plan says, by the option's name. Packages and environments count by content."""
        build = self.build
        return {
            "runner": build.runner,
            "args": build.args,
            "env": build.env,
            "wheels": build.wheels,
            "libraries": build.libraries,
            "cwd": self.cwd,
            "data": self.data,
            "setup": self.setup,
            "variables": [self.variables, self.host_settings],
            "pass_env": self.pass_env,
        }

    @cached_property
    def contents(self) -> dict[str, tuple[str, bool] | None]:
        """Each file's digest, and whether it is executable."""
        return {name: _content(path) for name, path in self.files.items()}

    @cached_property
    def digest(self) -> str:
        """Equal for sides that run the same, wherever their files lie."""
        return value_digest(encode([self.options, self.contents, self.built]))

    @property
    def is_of_commit(self) -> bool:
        """Whether its files are a stored commit's, and not those of the current folder."""
        return self.root != Path()

    @property
    def labels(self) -> list[str]:
        return list(filter(is_label, [self.build.runner, *self.build.libraries, *self.data]))

    @property
    def declared_paths(self) -> list[str]:
        """The paths and globs of `cwd`, `data` and `libraries`."""
        paths = [self.cwd, *self.data, *self.build.libraries]
        return [path for path in paths if path != "." and not is_label(path)]

    @property
    def command_paths(self) -> set[str]:
        """All that its runner, arguments and setup may mean as a path from the root."""
        return self.paths_in([self.build.runner, *self.build.args]) | set(self.setup[:1])

    @property
    def named_paths(self) -> set[str]:
        """The same with its variables and libraries."""
        variables = self.paths_in([*self.build.env.values(), *self.setup[1:]])
        return self.command_paths | variables | set(self.build.libraries)

    def apart_from(self, treatment: Side) -> Side:
        """Returns a plan's own control without the files that are there for the treatment."""
        ours, theirs = self.named_paths, treatment.named_paths - self.named_paths
        folders = {
            path
            for path in self.declared_paths
            if any(lies_in(name, [path]) for name in theirs)
            and not any(lies_in(name, [path]) for name in ours)
        }
        files = {
            name: path
            for name, path in self.files.items()
            if lies_in(name, ours) or not lies_in(name, theirs | folders)
        }
        # Such as a released program, outside the workspace.
        elsewhere = {
            name: Path(name) for name in ours - treatment.named_paths if os.path.isabs(name)
        }
        return replace(self, files=files | elsewhere)

    def paths_in(self, words: Iterable[str]) -> set[str]:
        pieces = {piece for word in words for piece in (word, *re.split(_BETWEEN_PATHS, word))}
        pieces |= {part for word in pieces for part in word.split()}
        paths = {os.path.normpath(os.path.join(self.cwd, piece)) for piece in pieces if piece}
        return paths - {"."}


def lies_in(name: str, paths: Iterable[str]) -> bool:
    """Whether `name` is one of the paths, or is under one."""
    return any(name == path or name.startswith(f"{path}/") for path in paths)


def _content(path: Path) -> tuple[str, bool] | None:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    return file_digest(path), os.access(path, os.X_OK)


def host_setting(host: Mapping[str, str], name: str) -> str | None:
    return host.get(_BUILDKITE_PREFIX + name, host.get(name))


def host_variables(settings: Iterable[str]) -> list[str]:
    """Returns every variable from which one of these host settings can come."""
    return sorted({prefix + name for name in settings for prefix in ("", _BUILDKITE_PREFIX)})


def fill(template: str, results: str = "{results}", device: str = "{device}") -> str:
    return template.format(results=results, device=device)


def command(
    case: Case, build: Build, shard: int = 0, results: str = "{results}", device: str = "{device}"
) -> list[str]:
    words = [build.runner, *(fill(arg, results, device) for arg in build.args)]
    if case.shards > 1:
        words += ["--shard", str(shard), "--shard-count", str(case.shards)]
    return words


def platform_variables(platform: Platform | Side, host: Mapping[str, str]) -> dict[str, str]:
    """Returns the platform's variables on this host, before a device is leased."""
    variables = dict(platform.variables)
    for setting, variable in platform.host_settings.items():
        if (value := host_setting(host, setting)) is not None:
            variables[variable] = value
    return variables
