"""Runs Bazel, for the tools that call it again."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import IO

from benchplan._base.errors import InputError


def in_query(label: str) -> str:
    """Quotes a label, in which a query would take `=` or `+` for an operator."""
    return json.dumps(label, ensure_ascii=False)


def bazel(
    args: list[str],
    cwd: Path | None = None,
    check: bool = True,
    capture: bool = False,
    log: IO[str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """`cwd` is another commit's checkout; without it, this is the user's workspace."""
    program = os.environ.get("BENCHPLAN_BAZEL") or shutil.which("bazelisk") or "bazel"
    output = subprocess.PIPE if capture else log
    done = subprocess.run(
        [program, *args], cwd=cwd, stdout=output, stderr=output, text=True, errors="replace"
    )
    if check and done.returncode:
        command = next(word for word in args if not word.startswith("-"))
        where = " in the other commit's checkout" if cwd else ""
        see = f"see {log.name}" if log else "see above"
        raise InputError(f"{done.stderr or ''}`bazel {command}` failed{where}; {see}")
    return done
