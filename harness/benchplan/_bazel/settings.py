"""What the user's tests are built with beyond their commit, for the build of another commit."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchplan._base.scratch import scratch_folder
from benchplan._bazel.client import bazel
from benchplan._workflows.commits.git import git

_OF_CACHES = re.compile(
    r"--(no)?(experimental_)?"
    r"(disk_cache|repository_cache|distdir|remote_(?!download)|credential_helper|google_|tls_)"
)
_PATHS = re.compile(r"--(disk_cache|repository_cache|distdir|google_credentials|tls_\w*(cate|key))")
_CONFIG = "benchplan_caches"
# How Bazel's client hands over each file that it read, and each word of a `test` line in them.
_RC_FILE = re.compile(r"--rc_source=(?!client$)(.+)")
_TEST_WORD = re.compile(r"--default_override=\d+:test(:[^=]+|)=(.*)", re.DOTALL)
_UNKNOWN_TO_BUILD = re.compile(
    r"--(no)?(print_relative_test_log_paths|test_verbose_timeout_warnings|verbose_test_summary)"
)


class Settings(NamedTuple):
    """Those in force for the user's tests, wherever they were given.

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
        lines[f"build:{_CONFIG}"] = caches
        text = "\n".join(shlex.join([start, *rest]) for start, rest in lines.items())
        with scratch_folder() as scratch:
            rc = scratch / "bazelrc"  # On the command line, other users could read the keys.
            rc.write_bytes(os.fsencode(text))
            last = [f"--config={_CONFIG}"] if caches else []
            yield [startup, f"--bazelrc={rc}", "build", *flags, *last]


@functools.cache
def settings_of(workspace: Path, *flags: str) -> Settings:
    options, words = _ask_test(workspace, [], list(flags))
    caches = [_from_anywhere(flag, workspace) for flag in options if _OF_CACHES.match(flag)]
    names = [match[1] for match in map(_RC_FILE.fullmatch, words) if match]
    files = [Path(os.path.normpath(workspace / name)) for name in names]
    inside = [f":(literal){file}" for file in files if file.is_relative_to(workspace)]
    listing = ["ls-files", "-z", "--recurse-submodules", "--", ".bazelrc", *inside]
    tracked = git("-C", str(workspace), *listing).split("\0")
    own = {workspace / name for name in [*tracked, ".bazelrc"]}
    return Settings(workspace, caches, [file for file in dict.fromkeys(files) if file not in own])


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
    if value and _PATHS.fullmatch(name):
        return f"{name}={workspace / os.path.expanduser(value.replace('%workspace%', '.'))}"
    return flag.replace("%workspace%", str(workspace))
