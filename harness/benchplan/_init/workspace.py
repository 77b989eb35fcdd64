"""Works out all that a workspace lacks, before anything is written."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._init import editing
from benchplan._init.editing import Call, Changes, Starlark, call, existing_text
from benchplan._init.source import MODULE, Source, locate

_PLAN = """\
# Each suite, workload and platform below is one test: {label}smoke/hello/cpu.
# docs/plan.md in rules_benchplan has every key.
PLATFORMS:
  cpu: {{accelerator: none}}  # Its workloads see no GPU.
  # h100: {{accelerator: nvidia}}  # A GPU platform: its tests are skipped until it is enabled.

SUITES:
  smoke:
    platforms:
      cpu: {{pipelines: [ci]}}
    # A program on PATH, a script, or a Bazel label. `requirements` and `wheels` add packages.
    runner: python3
    format: bench  # It uses benchplan.bench. Other formats read what a benchmark prints.
    # To judge timing too, remove this line and name a `control` to time against,
    # or store a baseline with `bazel run {label}accept`.
    compare: outputs
    timeout: 1  # Minutes.
    workloads:
      hello:
        args: [{script}]
        data: [{script}]
"""
_SCRIPT = """\
# The runner supplies benchplan.bench. docs/benchmarks.md in rules_benchplan describes it.
import math
import random

from benchplan import bench

bench.time(
    "sum",
    sum,  # The function to time.
    setup=lambda: ([random.random() for _ in range(1000)],),  # The arguments of one call.
    reference=math.fsum,  # What it should return for them.
)
"""
_BUILD = """\
load("@{repository}//:plan.bzl", "PLAN")
load("@{rules}//bazel:defs.bzl", "plan_tests")

plan_tests(
    name = "plan",
    plan = PLAN,
    strict = True,
)
"""

_MODULE_FILE = "MODULE.bazel"
# In Bazel's order of preference.
_WORKSPACE_FILES = ("WORKSPACE.bazel", "WORKSPACE")

_OVERRIDES = ("archive_override", "git_override", "local_path_override", "single_version_override")
_REPOSITORIES = f"@{MODULE}//bazel:repositories.bzl"

_OPTIMIZED = """\
# Compiles C++ with optimization, so that benchmarks time what you ship.
build --compilation_mode=opt
"""
_SHARDING = """\
# Lets `bazel run` take a sharded case; it then runs every shard in turn.
run --test_sharding_strategy=disabled
"""
_TERSE = """\
# A case's timeout allows for a busy machine, which Bazel would call "too big" after each run.
test --test_verbose_timeout_warnings --test_summary=terse
"""
_REMOTE_MARK = "--define=benchplan_remote=1"
_CONFIGS = {
    "fresh": """\
# Measure again, such as after a new driver.
common:fresh --nocache_test_results
""",
    "remote": rf"""# Add --remote_executor=grpc://HOST:PORT to run benchmarks on remote workers.
common:remote {_REMOTE_MARK}
common:remote --remote_default_exec_properties=Pool=cpu
common:remote --incompatible_strict_action_env
common:remote --nozip_undeclared_test_outputs
common:remote --remote_download_regex=.*/test\\.(outputs/.*|log|xml)
common:remote --noremote_upload_local_results
common:remote --experimental_remote_cache_eviction_retries=2
common:remote --remote_timeout=600
common:remote --keep_going --jobs=8
""",
}


@dataclass(frozen=True)
class Package:
    """The Bazel package that holds the plan. `path` is empty for the root package."""

    path: str

    @classmethod
    def parse(cls, text: str) -> Package:
        path = text.removeprefix("//").removeprefix("./").rstrip("/")
        if path in ("", "."):
            return cls("")
        if not all(re.fullmatch(r"\w[\w.+-]*", part, re.ASCII) for part in path.split("/")):
            raise InputError(
                f"--package: {text!r} should be a folder inside the workspace, such as tools/perf, "
                "named with ASCII letters, digits and _.+-"
            )
        return cls(path)

    @property
    def repository(self) -> str:
        name = re.sub(r"\W", "_", self.path) or "root"
        return f"{name}_plan" if name[0].isalpha() else f"plan_{name}"

    def label(self, target: str) -> str:
        return f"//{self.path}:{target}"


def add_starter(changes: Changes, root: Path, package: Package, rules: str) -> None:
    """`rules` is the workspace's name for rules_benchplan. A plan that is there is kept."""
    folder = root / package.path
    plan = folder / "plan.yml"
    if plan.is_file():
        changes.additions[plan] = ""
    else:
        script = folder / "hello_bench.py"
        path = script.relative_to(root)
        changes.additions[plan] = _PLAN.format(label=package.label(""), script=path)
        changes.additions[script] = "" if script.is_file() else _SCRIPT
    build = next(
        (path for path in (folder / "BUILD.bazel", folder / "BUILD") if path.is_file()), None
    )
    if not build:
        text = _BUILD.format(repository=package.repository, rules=rules)
        changes.additions[folder / "BUILD.bazel"] = text
        if package.path and folder.is_dir() and set(folder.iterdir()) - {plan}:
            changes.notes.append(f"{package.path}/ is now a package: its files have new labels.")
        return
    loads = editing.read(build).find("load")
    if not any(load.args[:1] == [f"@{package.repository}//:plan.bzl"] for load in loads):
        message = "is there already, and is left alone; choose a new package with --package"
        raise InputError.at(build, None, message)
    changes.additions[build] = ""


def changes_for(root: Path, package: Package, location: str | None) -> Changes:
    _require_root(root)
    changes, bazelrc, sources = Changes(), Bazelrc(root), []

    def source() -> Source:
        sources.append(locate(location, root))
        return sources[0]

    path = _declarations_file(root, bazelrc)
    if path.name == _MODULE_FILE:
        lines, rules = _module_lines(path, package, source)
    else:
        lines, rules = _workspace_lines(path, package, source), MODULE
        changes.notes.append("Bazel 8 reads WORKSPACE only with --enable_workspace; 9 does not.")
    add_starter(changes, root, package, rules)
    changes.additions[path] = lines
    bazelrc.add_flags(changes)
    for used in sources:
        _ignore_if_inside(changes, root, used)
        changes.notes += [used.note] if used.note else []
    if location and not sources:
        changes.notes.append(f"{path.name} already names {MODULE}, so --from was not used.")
    return changes


def _is_root(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (_MODULE_FILE, *_WORKSPACE_FILES))


def _require_root(root: Path) -> None:
    """A workspace made by mistake inside another would hide that folder's targets."""
    if _is_root(root) or not root.is_dir() or not any(root.iterdir()):
        return
    if outer := next(filter(_is_root, root.resolve().parents), None):
        message = f"lies inside the workspace {outer}; name that, and this folder with --package"
        raise InputError.at(root.resolve(), None, message)


def _declarations_file(root: Path, bazelrc: Bazelrc) -> Path:
    module = root / _MODULE_FILE
    workspace = next((root / name for name in _WORKSPACE_FILES if (root / name).is_file()), None)
    if not workspace:
        return module
    if not module.exists() or bazelrc.disables_bzlmod:
        return workspace
    declared, legacy = editing.read(module), editing.read(workspace)
    if declared.find("module", name=MODULE) or declared.find("bazel_dep", name=MODULE):
        return module
    # Bazel 7 writes a MODULE.bazel of comments into every workspace that has none.
    return workspace if _names_rules(legacy) or (legacy.calls and not declared.calls) else module


def _ignore_if_inside(changes: Changes, root: Path, source: Source) -> None:
    """Otherwise `//...` would take a vendored copy's packages for the workspace's own."""
    if "path" not in source.attributes:
        return
    folder = (root / str(source.attributes["path"])).resolve()
    if root.resolve() in folder.parents:
        relative, ignore = folder.relative_to(root.resolve()), root / ".bazelignore"
        listed = {Path(line.strip()) for line in existing_text(ignore).splitlines() if line.strip()}
        if not listed & {relative, *relative.parents}:
            changes.additions[ignore] = f"{relative}\n"


def _module_lines(path: Path, package: Package, source: Callable[[], Source]) -> tuple[str, str]:
    """Returns the lines, and the module's name for rules_benchplan. `source` is asked at need."""
    main = editing.read(path)
    whole = Starlark(_with_included(main, path.parent, {path}), main.names)
    lines = ""
    named = whole.find("bazel_dep", name=MODULE) + whole.find("module", name=MODULE)
    if not named:
        # A development dependency, so that modules which depend on this one need not find it.
        lines += call("bazel_dep", name=MODULE, dev_dependency=True)
    overridden = any(whole.find(kind, module_name=MODULE) for kind in _OVERRIDES)
    # With a version, it comes from a registry of the user's own.
    if not overridden and not any(found.keywords.get("version") for found in named):
        origin = source()
        lines += call(origin.override, module_name=MODULE, **origin.attributes)
    rules = (named[0].keywords.get("repo_name") if named else "") or MODULE

    plans = [found for key in _proxies(whole) for found in whole.find(f"{key}.plan")]
    if _is_declared(path, plans, package):
        return lines, rules
    lines += "\n" if lines else ""
    proxy = next(iter(_proxies(main)), "")
    if not proxy:
        proxy = main.unused_name("benchplan")
        extension = f"@{rules}//bazel:extensions.bzl"
        lines += f"{proxy} = " + call("use_extension", extension, "benchplan", dev_dependency=True)
    lines += call(f"{proxy}.plan", name=package.repository, file=package.label("plan.yml"))
    return f'{lines}use_repo({proxy}, "{package.repository}")\n', rules


def _proxies(module: Starlark) -> list[str]:
    return [use.variable for use in module.find("use_extension") if use.args[1:] == ["benchplan"]]


def _with_included(module: Starlark, root: Path, seen: set[Path]) -> list[Call]:
    calls = list(module.calls)
    for label in (label for include in module.find("include") for label in include.args):
        path = root / label.replace(":", "/").lstrip("/")
        if path not in seen:
            seen.add(path)
            calls += _with_included(editing.read(path), root, seen)
    return calls


def _names_rules(workspace: Starlark) -> bool:
    """A macro may have declared the repository, in which case only a `load` shows it."""
    return any(
        found.keywords.get("name") == MODULE or "".join(found.args).startswith(f"@{MODULE}//")
        for found in workspace.calls
    )


def _workspace_lines(path: Path, package: Package, source: Callable[[], Source]) -> str:
    workspace = editing.read(path)
    if _is_declared(path, workspace.find("benchplan_plan"), package):
        return ""

    def load(file: str, *symbols: str) -> str:
        missing = [symbol for symbol in symbols if symbol not in workspace.names]
        return call("load", file, *missing) if file and missing else ""

    statements = []
    if not _names_rules(workspace):
        origin = source()
        statements.append(load(origin.rule_file, origin.rule))
        statements.append(call(origin.rule, name=MODULE, **origin.attributes))
    statements.append(load(_REPOSITORIES, "benchplan_dependencies", "benchplan_plan"))
    if not workspace.find("benchplan_dependencies"):
        statements.append(call("benchplan_dependencies"))
    if not workspace.find("py_repositories"):
        statements.append(load("@rules_python//python:repositories.bzl", "py_repositories"))
        statements.append(call("py_repositories"))
    statements.append(
        call("benchplan_plan", name=package.repository, file=package.label("plan.yml"))
    )
    file, macro = f"@{package.repository}//:environments.bzl", "plan_environments"
    if macro in workspace.names:
        alias = workspace.unused_name(f"{package.repository}_environments")
        statements += [call("load", file, **{alias: macro}), call(alias)]
    else:
        statements += [call("load", file, macro), call(macro)]
    return "\n".join(filter(None, statements))


def _is_declared(path: Path, plans: list[Call], package: Package) -> bool:
    files = [
        plan.keywords.get("file", "")
        for plan in plans
        if plan.keywords.get("name") == package.repository
    ]
    if files and files[0].lstrip("@") != package.label("plan.yml"):
        message = f"{package.repository} is the name of {files[0]}; choose another --package"
        raise InputError.at(path, None, message)
    return bool(files)


class Bazelrc:
    """A workspace's .bazelrc, with the files that it imports from the workspace."""

    def __init__(self, root: Path) -> None:
        self._path = root / ".bazelrc"
        self._seen: set[Path] = set()
        self._flags: dict[str, list[str]] = {}
        self._read(self._path)

    def _read(self, path: Path) -> None:
        self._seen.add(path.resolve())
        for line in existing_text(path).replace("\r\n", "\n").replace("\\\n", "").split("\n"):
            command, *words = [word.strip("'\"") for word in line.partition("#")[0].split()] or [""]
            if command not in ("import", "try-import"):
                self._flags.setdefault(command, []).extend(words)
            elif (name := " ".join(words)).startswith("%workspace%/"):
                imported = self._path.parent / name.removeprefix("%workspace%/")
                if imported.is_file() and imported.resolve() not in self._seen:
                    self._read(imported)

    def _always(self, *commands: str) -> list[str]:
        return [flag for command in commands for flag in self._flags.get(command, [])]

    @property
    def disables_bzlmod(self) -> bool:
        off = {"--noenable_bzlmod", *(f"--enable_bzlmod={no}" for no in ("false", "no", "0"))}
        return bool(off.intersection(self._always("common", "build")))

    def _sets(self, *names: str) -> bool:
        flags = self._always("common", "build", "test")
        return any(flag.partition("=")[0] in names for flag in flags)

    def add_flags(self, changes: Changes) -> None:
        has_sharding = any(flag.startswith("--test_sharding_str") for flag in self._always("run"))
        sections = [] if has_sharding else [_SHARDING]
        if not self._sets("--test_summary"):
            sections.insert(0, _TERSE)
        if not self._sets("-c", "--compilation_mode"):
            sections.insert(0, _OPTIMIZED)
        for config, text in _CONFIGS.items():
            commands = [command for command in self._flags if command.endswith(f":{config}")]
            if not commands:
                sections.append(text)
            elif config == "remote" and "benchplan_remote=1" not in " ".join(
                self._always(*commands)
            ):
                changes.notes.append(
                    f"Your --config=remote is kept. Add `common:remote {_REMOTE_MARK}` to it, "
                    "so that workers are not sent this machine's device settings."
                )
        changes.additions[self._path] = "\n".join(sections)
