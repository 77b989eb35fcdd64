"""Compiles Python sources ahead of time. Imports are 2.4 times slower without."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

# Matches the `#!` line of a Python script, or the three-line form used for long paths.
_PYTHON_SHEBANG = re.compile(
    rb"""\A\#!(?:/bin/sh\n'''exec'\ [^\n]*python[^\n]*\n(?:'\ '''\n)?"""
    rb"""|(?:[^\n]*[/ ])?python[\d.]*(?:\ [^\n]*)?\n)""",
    re.VERBOSE,
)
# Not compileall: bytecode depends on which strings its process holds. So the files are dealt out
# the same way on every machine, and the type cache, which evicts by address, is emptied.
# The folder leaves sys.path first, or a module in it, such as enum34's `enum`, would be imported.
_COMPILE = """
import sys
sys.path[:] = filter(None, sys.path)
import gc, os, py_compile
mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
names = os.fsdecode(sys.stdin.buffer.read()).split("\\0")
hands = [names[first::8] for first in range(8) if names[first::8]]
clear = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
gc.collect()
for hand in hands:
    if os.fork() == 0:
        for name in hand:
            clear()
            try:
                py_compile.compile(name, dfile="/" + name, doraise=True, invalidation_mode=mode)
            except (py_compile.PyCompileError, OSError):
                pass
        os._exit(0)
for hand in hands:
    os.wait()
"""


def use_python_on_path(script: bytes) -> bytes:
    """Makes a script run on the first `python` on PATH, which is the one that sees the wheels."""
    return _PYTHON_SHEBANG.sub(b"#!/usr/bin/env python\n", script)


def compile_tree(python: Path, folder: Path, left_out: Iterable[str] = ()) -> None:
    """Writes bytecode that depends on neither file times nor the folder's path.

    Sources that do not compile, those in folders of tests or named in `left_out`, and all those of
    a Python before 3.7 are left to compile at import.
    """
    for stale in list(folder.rglob("__pycache__")):
        shutil.rmtree(stale)
    sources = (path.relative_to(folder) for path in folder.rglob("*.py"))
    skipped = {"test", "tests", *left_out}
    names = sorted(os.fsencode(path) for path in sources if skipped.isdisjoint(path.parts))
    subprocess.run(
        [python, "-S", "-B", "-W", "ignore", "-c", _COMPILE],
        input=b"\0".join(names),
        cwd=folder,
        env={"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"},
        capture_output=True,
    )
