"""Adapts a workload's benchmark tool as it is imported. The runner makes this its `sitecustomize`.

A Python that ignores or replaces PYTHONPATH never comes here, and gives the tool's own timing.
"""

from __future__ import annotations

import _thread
import contextlib
import functools
import importlib.machinery
import importlib.util
import marshal
import os
import sys
from types import CodeType
from typing import Any, Callable

DRIVER_VARIABLE, MODE_VARIABLE = "BENCHPLAN_ADAPT", "BENCHPLAN_ADAPT_FOR"
# Without one of these modes, the tool does the timing.
TURNS, PROFILE = "turns", "profile"
# Beside the pipes. If it is there, it lists the only tests to run, as JSON. The adapter makes
# the second file if there were others.
WANTED, LEFT_OUT = "wanted.json", "left-out"
# Beside them too. If this pipe is there, the suite's own code waits until the runner opens it.
HELD = "held"
# In the runner's copy of this file, which all launches of a case share.
_BYTECODE = os.path.join(os.path.dirname(__file__), "__pycache__")


def _adapt_pytest(config: Any) -> None:
    """PYTEST_PLUGINS would break every run of pytest that cannot import us."""
    config.default_plugins += ("benchplan.bench._pytest",)


def compiled_once(key: object, make: Callable[[], CodeType]) -> CodeType:
    """Keeps code for later launches, as a workload may write no bytecode beside its sources.

    `key` is all that the code depends on.
    """
    digest = importlib.util.source_hash(repr((key, sys.flags.optimize)).encode()).hex()
    path = os.path.join(_BYTECODE, digest)
    with contextlib.suppress(FileNotFoundError), open(path, "rb") as stream:
        code: CodeType = marshal.loads(stream.read())
        return code
    code, partial = make(), f"{path}.{os.getpid()}.{_thread.get_ident()}"
    with contextlib.suppress(OSError):
        with open(partial, "wb") as stream:
            marshal.dump(code, stream)
        os.replace(partial, path)
    return code


def _keep_bytecode() -> None:
    loader: Any = importlib.machinery.SourceFileLoader
    compile_source = loader.source_to_code

    def source_to_code(self: Any, data: Any, *args: Any, **kwargs: Any) -> CodeType:
        make = functools.partial(compile_source, self, data, *args, **kwargs)
        return compiled_once((data, args, kwargs), make) if isinstance(data, bytes) else make()

    loader.source_to_code = source_to_code


def _adapt_triton(testing: Any) -> None:
    from benchplan.bench import _triton

    _triton.adapt(testing, os.environ[MODE_VARIABLE])


# For each driver that a format may name, a module of the tool, and what to do with it.
_ADAPTERS = {
    "pytest": ("_pytest.config", _adapt_pytest),
    "do_bench": ("triton.testing", _adapt_triton),
}


def _install() -> None:
    """Also runs the `sitecustomize` that ours hides."""
    if DRIVER_VARIABLE in os.environ:
        _keep_bytecode()
        sys.meta_path.insert(0, _Finder(*_ADAPTERS[os.environ[DRIVER_VARIABLE]]))
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


class _Finder:
    """It is also the loader of the one module that it finds."""

    def __init__(self, tool: str, adapt: Callable[[Any], None]) -> None:
        self._tool, self._adapt = tool, adapt
        self._loader: Any = None

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != self._tool or DRIVER_VARIABLE not in os.environ:
            return None
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec: Any = next(filter(None, specs), None)
        if spec:
            self._loader, spec.loader = spec.loader, self
        return spec

    def create_module(self, spec: Any) -> Any:
        return self._loader.create_module(spec)

    def exec_module(self, module: Any) -> None:
        del os.environ[DRIVER_VARIABLE]  # The processes that a suite starts are left alone.
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._adapt(module)


if __name__ == "sitecustomize":
    _install()
