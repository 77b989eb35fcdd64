"""Installs wheels over a Python that only the worker has, and so no build action can see."""

from __future__ import annotations

from pathlib import Path

from benchplan._environments.build import distributions_in
from benchplan._environments.worker_python import survey
from benchplan._wheels.install import install_for
from benchplan._wheels.requirements import Python
from benchplan._wheels.venv import WAITING

# Last by name, so that the worker's packages come after all that the wheels' own files add.
_WORKERS_PACKAGES = "zz-benchplan-worker.pth"


def install_waiting(waiting: Path, prefix: Path, tree: Path) -> Path:
    """Returns `tree`, holding the wheels that `install` left in `waiting`."""
    worker = survey(prefix)
    target = Python(worker.version, worker.abi_flags)
    wheels = sorted(waiting.glob(f"{WAITING}/*/*"), key=lambda wheel: int(wheel.parent.name))
    install_for(wheels, worker.path, target, distributions_in(worker.sites), tree)
    # Not pyvenv.cfg's setting, which would pass over a virtual environment's own packages.
    lines = [f"import site; site.addsitedir({site!a})\n" for site in worker.sites]
    (tree / target.site_packages / _WORKERS_PACKAGES).write_text("".join(lines))
    return tree
