"""Gives a workload `benchplan.bench`: our own copy, the same for both sides."""

from __future__ import annotations

import importlib.util
import marshal
import pkgutil
import shutil
import sys
from pathlib import Path
from typing import Any

from benchplan import __version__, bench
from benchplan._model.experiment import Experiment
from benchplan.bench import _adapting
from benchplan.bench._channel import RESULTS_VARIABLE, VARIABLE

# A benchplan that is installed in the workload's environment still gives its other modules.
_PARENT = f"""\
import os, sys
__version__ = {__version__!r}
__path__ += [os.path.join(folder, __name__) for folder in sys.path]
"""
# The flags of a .pyc file that is never held against its source, and room for that source's hash.
_UNCHECKED = (1).to_bytes(4, "little") + bytes(8)


def bench_variables(
    experiment: Experiment, scratch: Path, pipes: Path, results: Path, python_path: str | None
) -> dict[str, str]:
    folder = scratch / "python"
    if not folder.exists():
        _copy_package(folder / "benchplan")
    adapting: dict[str, str] = {}
    if experiment.is_adapted:
        (folder / "__pycache__").mkdir(exist_ok=True)
        shutil.copyfile(folder / "benchplan/bench/_adapting.py", folder / "sitecustomize.py")
        adapting[_adapting.DRIVER_VARIABLE] = experiment.sampling.driver
        adapting[_adapting.MODE_VARIABLE] = _adapting.TURNS if experiment.takes_turns else ""
    return {
        **adapting,
        VARIABLE: str(pipes),
        RESULTS_VARIABLE: str(results),
        "PYTHONPATH": ":".join(filter(None, [str(folder), python_path])),
    }


def _copy_package(parent: Path) -> None:
    """Our bytecode goes along, so that a Python of our version need not compile in each launch."""
    (parent / "bench/__pycache__").mkdir(parents=True)
    (parent / "__init__.py").write_text(_PARENT)
    for name in ["__init__", *(module.name for module in pkgutil.iter_modules(bench.__path__))]:
        spec: Any = importlib.util.find_spec(f"{bench.__name__}.{name}")
        copy = parent / "bench" / f"{name}.py"
        copy.write_bytes(spec.loader.get_data(spec.origin.removesuffix("c")))
        header = importlib.util.MAGIC_NUMBER + _UNCHECKED
        compiled = copy.parent / f"__pycache__/{name}.{sys.implementation.cache_tag}.pyc"
        compiled.write_bytes(header + marshal.dumps(spec.loader.get_code(spec.name)))
