"""Builds another commit's packages and targets with Bazel, once for each set of flags."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Literal, NamedTuple

from benchplan import __version__
from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._base.scratch import scratch_folder
from benchplan._bazel.bundles import REPO_MAPPING, Built, write_bundle
from benchplan._bazel.client import bazel, in_query
from benchplan._bazel.starlark import starlark_value
from benchplan._bazel.wiring import Wiring
from benchplan._workflows.commits.builders import Products
from benchplan._workflows.commits.git import git
from benchplan._workflows.commits.store import CommitStore, NotBuiltError, Revision, link_or_copy

_OF_CACHES = re.compile(
    r"--(no)?(experimental_)?"
    r"(disk_cache|repository_cache|distdir|remote_(?!download)|credential_helper|google_|tls_)"
)
_CACHE_PATHS = re.compile(
    r"--(disk_cache|repository_cache|distdir|google_credentials|tls_\w*(cate|key))"
)
_CACHE_CONFIG = "benchplan_caches"
# How Bazel's client hands over each file that it read, and each word of a `test` line in them.
_RC_FILE = re.compile(r"--rc_source=(?!client$)(.+)")
_TEST_WORD = re.compile(r"--default_override=\d+:test(:[^=]+|)=(.*)", re.DOTALL)
_UNKNOWN_TO_BUILD = re.compile(
    r"--(no)?(print_relative_test_log_paths|test_verbose_timeout_warnings|verbose_test_summary)"
)

# The package that we add to the clone. It reaches each target as a test does, so that both sides
# have one configuration: its name is in the paths that a binary may embed.
_PACKAGE = "_benchplan_commit"
_ANY_VARIANT = ""
_BUNDLE, _DIGEST = "bundle", "digest"
_OF_TESTS_ALONE = ("--test_", "--nocache_test_results", "--runs_per_test")
_OUR_FLAGS = (
    # The commit's targets know nothing of our package, and Bazel would warn of that for each.
    "--nocheck_visibility",
    f"--output_filter=^(?!//{_PACKAGE}:)",
    "--show_result=0",
    # Whatever the user's settings, these leave the files under bazel-bin.
    "--build_tag_filters=",
    "--remote_download_outputs=toplevel",
    "--build_runfile_links",
    "--experimental_convenience_symlinks=normal",
    "--symlink_prefix=bazel-",
)
# The checkout's server stays for the next build, but not for Bazel's usual three hours.
_STARTUP = "--max_idle_secs=600"
# Bazel's exit codes for a failed build, a bad .bazelrc, and two kinds of bad MODULE.bazel.
_COMMITS_FAULT = (1, 2, 37, 48)
# How Bazel says that a target, its package or its repository is not there.
_ABSENT = ("no such target", "BUILD file not found", "No repository visible", "is not defined")

# A package is named by its variant, and the others by their labels.
_Wanted = tuple[Literal["package", "bundle", "data"], str]


class BazelSettings(NamedTuple):
    """The flags and files in force for the user's tests, wherever they were given.

    Attributes:
        caches: The flags that name the disk, repository and remote caches, and how to reach them.
        rc_files: Those that Bazel read and git does not track, such as user.bazelrc or ~/.bazelrc.
    """

    workspace: Path
    caches: list[str]
    rc_files: list[Path]

    @contextlib.contextmanager
    def rc_files_in(self, clone: Path) -> Iterator[None]:
        """Copies the workspace's for the block only. They may hold secrets, and CI saves caches."""
        with contextlib.ExitStack() as stack:
            for file in self.rc_files:
                if file.is_relative_to(self.workspace):
                    copy = clone / file.relative_to(self.workspace)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.unlink(missing_ok=True)  # A link would be written through.
                    stack.callback(os.unlink, shutil.copy(file, copy))
            yield

    @contextlib.contextmanager
    def build_command(self, clone: Path, startup: str, flags: list[str]) -> Iterator[list[str]]:
        """Yields a `bazel build` that builds as `bazel test` would there, and uses these caches."""
        options, words = _ask_test(clone, [startup], flags)
        lines: dict[str, list[str]] = {}
        for match in filter(None, map(_TEST_WORD.fullmatch, words)):
            if not _UNKNOWN_TO_BUILD.match(match[2]):
                lines.setdefault(f"build{match[1]}", []).append(match[2])
        # Flags such as --remote_header=NAME=VALUE add up, and a name must not come twice.
        named = [flag.split("=")[:2] for flag in options if flag.count("=") > 1]
        caches = [flag for flag in self.caches if flag.split("=")[:2] not in named]
        lines[f"build:{_CACHE_CONFIG}"] = caches
        text = "\n".join(shlex.join([start, *rest]) for start, rest in lines.items())
        with scratch_folder() as scratch:
            rc = scratch / "bazelrc"  # On the command line, other users could read the keys.
            rc.write_bytes(os.fsencode(text))
            last = [f"--config={_CACHE_CONFIG}"] if caches else []
            yield [startup, f"--bazelrc={rc}", "build", *flags, *last]


@functools.cache
def settings_of(workspace: Path, *flags: str) -> BazelSettings:
    options, words = _ask_test(workspace, [], list(flags))
    caches = [_from_anywhere(flag, workspace) for flag in options if _OF_CACHES.match(flag)]
    names = [match[1] for match in map(_RC_FILE.fullmatch, words) if match]
    files = [Path(os.path.normpath(workspace / name)) for name in names]
    inside = [f":(literal){file}" for file in files if file.is_relative_to(workspace)]
    listing = ["ls-files", "-z", "--recurse-submodules", "--", ".bazelrc", *inside]
    tracked = git("-C", str(workspace), *listing).split("\0")
    own = {workspace / name for name in [*tracked, ".bazelrc"]}
    return BazelSettings(
        workspace, caches, [file for file in dict.fromkeys(files) if file not in own]
    )


def _ask_test(root: Path, startup: list[str], flags: list[str]) -> tuple[list[str], list[str]]:
    """Returns the flags that `bazel test` comes to, and all that its client tells the server.

    Both are empty if Bazel refuses the flags. The real command then says why.
    """
    options, words = [], []
    with scratch_folder() as scratch:
        events = scratch / "events.json"
        probe = ["--nobuild", "--bes_backend=", f"--build_event_json_file={events}"]
        bazel([*startup, "test", *flags, *probe], root, check=False, capture=True)
        for event in map(json.loads, events.read_bytes().splitlines() if events.exists() else []):
            options += event.get("optionsParsed", {}).get("cmdLine", [])
            words += event.get("unstructuredCommandLine", {}).get("args", [])
    return options, words


def _from_anywhere(flag: str, workspace: Path) -> str:
    name, _, value = flag.partition("=")
    if value and _CACHE_PATHS.fullmatch(name):
        return f"{name}={workspace / os.path.expanduser(value.replace('%workspace%', '.'))}"
    return flag.replace("%workspace%", str(workspace))


class CommitBuilder:
    """Bazel's output goes to `log`, or to the terminal."""

    def __init__(
        self, store: CommitStore, wiring: Wiring, flags: list[str], log: IO[str] | None = None
    ) -> None:
        self._store, self._wiring, self._flags, self._log = store, wiring, flags, log

    def build(
        self, revision: Revision, labels: set[str], variants: set[str], copts: list[str]
    ) -> Products:
        """A `BazelBuilder`."""
        targets: dict[str, _Wanted] = {
            label: ("data" if label.startswith("@") else "bundle", self._wiring.absolute(label))
            for label in labels
        }
        wanted: set[_Wanted] = {*targets.values(), *(("package", variant) for variant in variants)}
        kept = self._kept(revision, sorted(wanted), copts)
        found = {label: kept[item] for label, item in targets.items() if any(kept[item].iterdir())}
        return Products(
            {variant: sorted(kept["package", variant].glob("*/*")) for variant in variants},
            {label: next(entry.glob(f"{_BUNDLE}*")) for label, entry in found.items()},
            {label: (entry / _DIGEST).read_text() for label, entry in found.items()},
        )

    @property
    def _settings(self) -> BazelSettings:
        return settings_of(self._wiring.workspace, *self._flags)

    def _circumstances(self) -> list[object]:
        """What changes a build without being in its commit."""
        flags = [flag for flag in self._flags if not flag.startswith(_OF_TESTS_ALONE)]
        files = [self._wiring.layout_rules, *self._settings.rc_files]
        compiler = shutil.which(os.environ.get("CC") or "gcc")
        files += [Path(compiler)] if compiler else []
        return [__version__, flags, [file_digest(file) for file in files if file.is_file()]]

    def _kept(
        self, revision: Revision, wanted: list[_Wanted], copts: list[str]
    ) -> dict[_Wanted, Path]:
        """The first that the cache lacks has all of them built, in one command."""
        outputs: dict[_Wanted, list[Built]] = {}
        recipe = [self._wiring.packages, copts, self._circumstances()] if wanted else []
        with contextlib.ExitStack() as stack:

            def fill(item: _Wanted, entry: Path) -> None:
                if not outputs:
                    root, _ = stack.enter_context(self._store.checkout(revision))
                    stack.enter_context(self._settings.rc_files_in(root))
                    outputs.update(self._build_all(revision, root, wanted, copts))
                _keep(outputs[item], item[0], entry)

            return {
                item: self._store.kept(revision, [item, *recipe], partial(fill, item))
                for item in wanted
            }

    def _labels(self, root: Path, item: _Wanted) -> list[str]:
        """Returns those that the commit has. Its package may have had other labels than ours."""
        kind, name = item
        if kind != "package":
            return [name] if _exists(root, name) else []
        packages = self._wiring.packages
        if not all(_exists(root, label) for label in _of_variant(packages, name)):
            packages = _packages_in(root, self._wiring)
        return _of_variant(packages, name)

    def _build_all(
        self, revision: Revision, root: Path, wanted: list[_Wanted], copts: list[str]
    ) -> dict[_Wanted, list[Built]]:
        present = {item: self._labels(root, item) for item in wanted}
        labels = sorted({label for own in present.values() for label in own})
        if labels:
            self._write_package(root / _PACKAGE, labels, copts)
            self._run_build(revision, root)
        outputs = {label: _built(root, number) for number, label in enumerate(labels)}
        return {item: [outputs[label] for label in own] for item, own in present.items()}

    def _write_package(self, folder: Path, labels: list[str], copts: list[str]) -> None:
        folder.mkdir()
        shutil.copyfile(self._wiring.layout_rules, folder / "layout.bzl")
        lines = ['load(":layout.bzl", "commit_target")']
        for number, label in enumerate(labels):
            given = f"target = {starlark_value(label)}, copts = {starlark_value(copts)}"
            lines.append(f'commit_target(name = "{number}", testonly = True, {given})')
        (folder / "BUILD.bazel").write_bytes(os.fsencode("\n".join(lines)))

    def _run_build(self, revision: Revision, root: Path) -> None:
        flags = [*self._flags, *_OUR_FLAGS]
        if self._wiring.workspace.is_relative_to("/tmp"):
            # A sandbox hides /tmp from the checkout, and with it the workspace's neighbours.
            flags.append("--sandbox_add_mount_pair=/tmp")
        with self._settings.build_command(root, _STARTUP, flags) as command:
            code = bazel([*command, f"//{_PACKAGE}:all"], root, False, log=self._log).returncode
        if code:
            see = self._log.name if self._log else "above"
            message = f"{revision.name} does not build: Bazel exited with {code}; see {see}"
            raise NotBuiltError(message) if code in _COMMITS_FAULT else InputError(message)


def _of_variant(packages: dict[str, list[str]], variant: str) -> list[str]:
    return packages.get(variant, packages.get(_ANY_VARIANT, []))


def _packages_in(root: Path, wiring: Wiring) -> dict[str, list[str]]:
    """Returns `Wiring.packages` as the commit's `plan_tests` has them; nothing if it has none."""
    query = f"kind('^wiring rule', {in_query(f'{wiring.package}:*')})"
    said = _ask(root, "query", "--output=streamed_jsonproto", query, check=False).stdout
    for line in said.splitlines():
        attributes = {item["name"]: item for item in json.loads(line)["rule"]["attribute"]}
        if attributes["prefix"].get("stringValue", "") == wiring.prefix:
            entries = attributes["packages"].get("stringListDictValue", [])
            return {entry.get("key", ""): entry.get("value", []) for entry in entries}
    return {}


def _ask(root: Path, *args: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    return bazel([_STARTUP, *args], root, check, capture=True)


def _exists(root: Path, label: str) -> bool:
    """False for a target that is new since the commit. Other failures are left to the build."""
    said = _ask(root, "query", in_query(label), check=False).stderr
    return not any(words in said for words in _ABSENT)


def _built(root: Path, number: int) -> Built:
    file = root / "bazel-bin" / _PACKAGE / f"{number}.json"
    tree, described = Path(f"{file}.runfiles"), json.loads(file.read_bytes())
    main = described["main"]
    needed = {*os.listdir(tree), *(f"{main}/{name}" for name in os.listdir(tree / main))}
    needed -= {"MANIFEST", main, f"{main}/{_PACKAGE}"}
    if not described["is_program"]:
        needed.discard(REPO_MAPPING)  # It would replace that of a program beside it.
    return Built(tree, sorted(needed), described["files"], described["executable"])


def _keep(targets: list[Built], kind: str, entry: Path) -> None:
    entry.mkdir()
    if kind == "package":
        for number, file in enumerate(built.tree / at for built in targets for at in built.files):
            (entry / f"{number:04}").mkdir()
            shutil.copyfile(file, entry / f"{number:04}" / file.name)
        return
    for built in targets:
        (entry / _DIGEST).write_text(built.digest)
        files = {location: built.tree / location for location in built.files}
        if kind == "bundle" or built.executable or not all(map(Path.is_file, files.values())):
            write_bundle(entry / f"{_BUNDLE}.tar", built)
            continue
        # Such as a model's weights, which are too large to copy for each commit.
        (entry / _BUNDLE).mkdir()
        for location, file in files.items():
            (entry / _BUNDLE / location).parent.mkdir(parents=True, exist_ok=True)
            link_or_copy(os.path.realpath(file), str(entry / _BUNDLE / location))
