"""What a commit's build gives, and how to get it without Bazel: by a command, or ready-made.

CFLAGS would not do. Many Makefiles ignore it, and for autoconf and setuptools it replaces the
default flags, so that the build would lose its optimization.
"""

from __future__ import annotations

import glob
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import IO, Protocol

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.scratch import remove
from benchplan._workflows.commits.checkout import own_variables
from benchplan._workflows.commits.store import CommitStore, NotBuiltError, Revision

PLACEHOLDER = "{commit}"
_SHORTEST_HASH = 7
# The outer shell holds our lock as its input, so that a build which outlives a killed search
# keeps the next one out of the checkout. A daemon that the command starts does not inherit it.
_HOLDING_THE_LOCK = 'sh -c "$1" </dev/null; exit $?'

_COMPILER = re.compile(r"(\S+[-/])?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
# Our flags come first, so that the build's own win. A compiler that is really ccache looks along
# PATH for the true one, and must not find ours again.
_STAND_IN = """\
#!/bin/sh
ours={folder}:
case $PATH in *"$ours"*) PATH=${{PATH%%"$ours"*}}${{PATH#*"$ours"}} ;; esac
{choice}
exec "$compiler" {flags} "$@"
"""


class Products(Struct, frozen=True):
    """What Bazel built. A label that the commit lacks has no entry.

    Attributes:
        packages: For each variant, the files that hold its wheels.
        bundles: As in `Side`.
        digests: That of each label in `bundles`.
    """

    packages: dict[str, list[Path]] = {}
    bundles: dict[str, Path] = {}
    digests: dict[str, str] = {}


class BazelBuilder(Protocol):
    def build(
        self, revision: Revision, labels: set[str], variants: set[str], copts: list[str]
    ) -> Products:
        """`copts` are flags for C and C++. Raises NotBuiltError if the commit is at fault."""


def built_by(
    command: str,
    copts: list[str],
    revision: Revision,
    store: CommitStore,
    log: IO[str] | None,
    whole: bool,
) -> Path:
    """Returns the workspace after the command ran in it: `whole`, or only the wheels in dist/."""

    def fill(entry: Path) -> None:
        out = log or sys.stderr
        with store.checkout(revision) as (root, lock):
            print(f"benchplan: building {revision.name}", file=out, flush=True)
            variables = own_variables(store.folder / "checkout")
            argv = ["sh", "-c", _HOLDING_THE_LOCK, "sh", command]
            env = _with_flags(variables, copts, store.folder / "compilers")
            env = {**env, "BENCHPLAN_COMMIT": revision.commit}
            output = log or sys.__stderr__
            done = subprocess.run(argv, cwd=root, env=env, stdin=lock, stdout=output, stderr=output)
            if done.returncode < 0:
                raise InputError(f"the build of {revision.name} was stopped by a signal")
            if done.returncode:
                problem = (
                    f"--build exited with {done.returncode}; see {log.name if log else 'above'}"
                )
                raise NotBuiltError(f"{revision.name} does not build: {problem}")
            if whole:
                store.move_out(root, entry)
            else:
                (entry / "dist").mkdir(parents=True)
                for wheel in root.glob("dist/*.whl"):
                    shutil.copyfile(wheel, entry / "dist" / wheel.name)

    return store.kept(revision, ["command", command, copts, whole], fill)


def prebuilt(pattern: str, revision: Revision) -> list[Path]:
    """The placeholder stands for the whole hash or, failing that, its longest start that fits."""
    commit = revision.commit
    for length in range(len(commit), _SHORTEST_HASH - 1, -1):
        found = [Path(name) for name in glob.glob(pattern.replace(PLACEHOLDER, commit[:length]))]
        files = [path for path in found if path.is_file()]
        files += [wheel for path in found if path.is_dir() for wheel in path.glob("*.whl")]
        if files:
            return sorted(path.absolute() for path in files)
    raise NotBuiltError(f"{revision.name} has no package: nothing matches {pattern}")


def _with_flags(variables: dict[str, str], flags: list[str], folder: Path) -> dict[str, str]:
    """Returns a build's variables. `folder` is filled with stand-ins for the compilers."""
    if not flags:
        return variables
    path = variables.get("PATH", os.defpath)

    def write(script: Path, choice: str) -> str:
        parts = {"folder": shlex.quote(str(folder)), "flags": shlex.join(flags), "choice": choice}
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_bytes(os.fsencode(_STAND_IN.format_map(parts)))
        script.chmod(0o755)
        return str(script)

    def stand_in(word: str, place: Path) -> str:
        if not (real := _COMPILER.fullmatch(word) and shutil.which(word, path=path)):
            return word
        script = write(place / Path(word).name, f"compiler={shlex.quote(os.path.abspath(real))}")
        os.utime(script, (0, os.stat(real).st_mtime))  # `ccache gcc` knows a compiler by its time.
        return script

    remove(folder)
    for name in {file.name for entry in path.split(":") for file in Path(entry).glob("*")}:
        stand_in(name, folder)
    # The rest is for a compiler that is named by its path.
    named = {
        name: " ".join(stand_in(word, folder / name) for word in variables[name].split())
        for name in ("CC", "CXX")
        if "/" in variables.get(name, "")
    }
    launcher = write(folder / "cmake-launcher", "compiler=$1; shift")
    cmake = dict.fromkeys(["CMAKE_C_COMPILER_LAUNCHER", "CMAKE_CXX_COMPILER_LAUNCHER"], launcher)
    return {**cmake, **variables, **named, "PATH": f"{folder}:{path}"}
