"""Gives a workload `benchplan.bench`: our own copy, the same for both sides."""

from __future__ import annotations

import pkgutil
from pathlib import Path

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
_SITECUSTOMIZE = "from benchplan.bench import _adapting\n_adapting.install()\n"


def bench_variables(
    experiment: Experiment, scratch: Path, pipes: Path, results: Path, python_path: str | None
) -> dict[str, str]:
    folder = scratch / "python"
    if not folder.exists():
        _copy_package(folder / "benchplan")
    adapting: dict[str, str] = {}
    if experiment.is_adapted:
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)
        adapting[_adapting.DRIVER_VARIABLE] = experiment.sampling.driver
        adapting[_adapting.MODE_VARIABLE] = _adapting.TURNS if experiment.takes_turns else ""
    return {
        **adapting,
        VARIABLE: str(pipes),
        RESULTS_VARIABLE: str(results),
        "PYTHONPATH": ":".join(filter(None, [str(folder), python_path])),
    }


def _copy_package(parent: Path) -> None:
    (parent / "bench").mkdir(parents=True)
    (parent / "__init__.py").write_text(_PARENT)
    for name in ["__init__", *(module.name for module in pkgutil.iter_modules(bench.__path__))]:
        source = pkgutil.get_data(bench.__name__, f"{name}.py")
        assert source is not None
        (parent / "bench" / f"{name}.py").write_bytes(source)
