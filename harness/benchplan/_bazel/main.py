"""Where bazel/private/launch.py and the repository rules enter the runner's interpreter."""

from __future__ import annotations

import importlib
import os
import sys
from typing import NoReturn

from benchplan._base.errors import guarded


def main() -> NoReturn:
    """The first argument is `MODULE.FUNCTION` in this package; the function gets the others."""
    module, _, function = sys.argv[1].partition(".")
    entry = getattr(importlib.import_module(f"benchplan._bazel.{module}"), function)
    code = guarded(lambda: int(entry(sys.argv[2:]) or 0))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # Taking the interpreter apart would add 10 ms to a trivial case.
