"""Where bazel/private/launch.py and the repository rules enter the runner's interpreter."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from typing import NoReturn

from benchplan._base.errors import guarded
from benchplan._bazel import zip_importer


def main() -> NoReturn:
    """The first argument is `MODULE.FUNCTION` in this package; the function gets the others."""
    module, _, function = sys.argv[1].partition(".")
    zip_importer.install(sys.argv[0])
    gc.disable()  # Imports leave no garbage, and looking for it takes 2 ms.
    entry = getattr(importlib.import_module(f"benchplan._bazel.{module}"), function)
    gc.freeze()
    gc.enable()
    code = guarded(lambda: int(entry(sys.argv[2:]) or 0))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # Taking the interpreter apart would add 10 ms to a trivial case.
