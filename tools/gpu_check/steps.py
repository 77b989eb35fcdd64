"""Takes the steps in turn. One that fails does not keep the others from giving their figures."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchplan import __version__
from benchplan._base.errors import InputError
from benchplan._devices.probe import DeviceLost
from benchplan._sampling.host import describe_host
from gpu_check import devices, faults, timing
from gpu_check.setting import CheckFailed, Figures, Setting


def check(folder: Path, cpu: bool, quick: bool, nvcc: str) -> Figures:
    setting = Setting(folder, cpu, quick, nvcc)
    figures: Figures = {
        "benchplan": __version__,
        "python": sys.version.split()[0],
        "host": describe_host(),
        "on": "cpu" if cpu else "gpu",
        "quick": quick,
        "failed": {},
    }

    def take(step: Callable[..., Any], *arguments: object) -> Any:
        name, started, result = step.__name__, time.monotonic(), None
        figures[name] = {}
        try:
            result = step(setting, figures[name], *arguments)
        except (CheckFailed, InputError, DeviceLost, OSError, subprocess.TimeoutExpired) as error:
            figures["failed"][name] = str(error)
        figures[name]["seconds"] = round(time.monotonic() - started, 1)
        failure = figures["failed"].get(name)
        said = f"FAILED: {failure}" if failure else json.dumps(figures[name])
        print(f"{name}: {said}", flush=True)
        return result

    take(devices.discovery)
    if not figures["failed"]:
        take(devices.leases)
        for step in (faults.streams, faults.cuda_program, faults.ranks):
            take(step)
        if alone := take(timing.do_bench):
            take(timing.clock, alone)
        if report := take(timing.gate):
            take(timing.planted_slowdowns, report)
            take(devices.telemetry, report)
    return figures
