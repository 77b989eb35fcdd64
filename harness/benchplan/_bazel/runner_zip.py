"""Zips this package with its bytecode, so that a test has one input for it and compiles nothing.

Usage: python -m benchplan._bazel.runner_zip FOLDER
"""

from __future__ import annotations

import marshal
import shutil
import sys
import zipfile
from collections.abc import Iterable
from importlib.util import MAGIC_NUMBER, source_hash
from pathlib import Path

import benchplan
from benchplan._base.digests import file_digest

# What tests and build actions get, so that a change to any other code reruns none of them.
RUNNER = "runner.zip"
# The whole package, for repository rules and `bazel run` tools.
TOOLS = "tools.zip"
# Repository rules watch this in its place, since Bazel reads a watched file whole at each check.
TOOLS_DIGEST = "tools.sha256"

# Packages go in whole, since some find their modules by listing them.
_RUNNER_PARTS = (
    "__init__.py",
    "bench",
    "_base",
    "_devices",
    "_environments",
    "_formats",
    "_gate",
    "_judge",
    "_model",
    "_runner",
    "_sampling",
    "_wheels",
    "_bazel/__init__.py",
    "_bazel/actions.py",
    "_bazel/bundles.py",
    "_bazel/main.py",
    "_bazel/runfiles.py",
    "_bazel/strict.py",
    "_bazel/case_test.py",
)
_SUFFIXES = (".py", ".json", ".j2", ".css", ".js", ".txt")
_PACKAGE = Path(benchplan.__file__).parent
_UNCHECKED_HASH = (1).to_bytes(4, "little")  # The flags of a .pyc file, by PEP 552.
_MAIN = b"from benchplan._bazel.main import main\nmain()\n"


def write_zips(folder: Path) -> None:
    # The runner's comes first, because bytecode depends on which strings its process has seen.
    runner = _read(_PACKAGE / part for part in _RUNNER_PARTS)
    _append(folder / RUNNER, {**runner, "__main__.py": _MAIN})
    shutil.copyfile(folder / RUNNER, folder / TOOLS)
    others = {name: content for name, content in _read([_PACKAGE]).items() if name not in runner}
    _append(folder / TOOLS, others)
    (folder / TOOLS_DIGEST).write_text(file_digest(folder / TOOLS))


def _read(parts: Iterable[Path]) -> dict[str, bytes]:
    files = {}
    for part in parts:
        for path in part.rglob("*") if part.is_dir() else [part]:
            if path.suffix in _SUFFIXES:
                files[path.relative_to(_PACKAGE.parent).as_posix()] = path.read_bytes()
    return files


def _append(out: Path, files: dict[str, bytes]) -> None:
    with zipfile.ZipFile(out, "a") as archive:
        for name, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(name), content)
            if name.endswith(".py"):
                archive.writestr(zipfile.ZipInfo(f"{name}c"), _bytecode(name, content))


def _bytecode(name: str, source: bytes) -> bytes:
    """Not py_compile, which works only on files, and so takes half as long again."""
    code = compile(source, name, "exec", dont_inherit=True)
    return MAGIC_NUMBER + _UNCHECKED_HASH + source_hash(source) + marshal.dumps(code)


if __name__ == "__main__":
    write_zips(Path(sys.argv[1]))
