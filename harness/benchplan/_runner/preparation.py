"""Gets a job ready to launch: its environment, its variables and its devices."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from benchplan._environments.layout import MANIFEST
from benchplan._environments.variables import activate, base_variables, source
from benchplan._model.invocation import platform_variables
from benchplan._model.report import Report
from benchplan._runner.job import Job, Side
from benchplan._sampling.log import Log
from benchplan._wheels import venv

# What is kept back from Bazel's time limit, for judging and writing the report.
_RESERVE_SECONDS = 30


def unpacked_environment(job: Job) -> Path | None:
    if job.environment is None:
        return None
    from benchplan._environments.store import acquire

    return acquire(job.environment, job.scratch)


def package_versions(prefix: Path | None, side: Side) -> dict[str, str]:
    versions = json.loads((prefix / MANIFEST).read_bytes())["packages"] if prefix else {}
    wheels = json.loads((side.wheels / venv.MANIFEST).read_bytes()) if side.wheels else {}
    return {**versions, **wheels}


def passed_variables(job: Job) -> dict[str, str]:
    return {name: os.environ[name] for name in job.case.pass_env if name in os.environ}


def side_variables(job: Job, side: Side, prefix: Path | None, folder: Path) -> dict[str, str]:
    """Builds the side's virtual environment in `folder`, and returns its variables.

    Each side has a home of its own, so that neither runs kernels that the other compiled.
    """
    (folder / "home").mkdir(parents=True)
    variables = {**base_variables(folder / "home"), "PATH": job.system_path}
    variables.update(passed_variables(job))
    if script := job.case.platform.setup:
        variables = source([str(job.treatment.root / script[0]), *script[1:]], variables)
    if prefix:
        variables = activate(prefix, variables)
    if prefix or side.wheels or job.own_python:
        venv.make_venv(folder / "venv", prefix, side.wheels)
        variables["PATH"] = f"{folder}/venv/bin:{variables['PATH']}"
    return {
        **variables,
        **side.variables,
        **platform_variables(job.case, os.environ),
        "AIBENCH_TREATMENT_GROUP": str(int(side is job.treatment)),
    }


@contextlib.contextmanager
def leased(job: Job, report: Report, log: Log) -> Iterator[dict[str, str]]:
    """Holds the case's devices, or the CPU if it is timed. Yields the variables that name them."""
    case = job.case
    if not (case.platform.gpu or case.criteria.timing):
        yield {}
        return
    from benchplan._devices.leases import lease
    from benchplan._devices.pool import find_devices, inherited_masks

    # Where the plan's own budget leaves no headroom, waiting still gets a quarter of the limit.
    budget = case.timeout_minutes * 60 * (case.retry + 1) + _RESERVE_SECONDS
    patience = max(job.time_limit - budget, job.time_limit / 4)
    if not case.platform.gpu:
        with lease(["cpu"], 1, patience, lambda: log.say("waiting for another timed test to end")):
            yield {}
        return
    path = f"{job.system_path}:{os.environ.get('PATH', '')}"
    pool = find_devices(case.platform, case.device_count, os.environ, path)
    keys = [device.key for device in pool.devices]
    with lease(keys, case.device_count, patience, lambda: log.say("waiting for a device")) as held:
        devices = [device for device in pool.devices if device.key in held]
        ids = pool.setting(devices)
        report.device = {"ids": ids, "name": devices[0].name, "driver": devices[0].driver}
        # nvidia-smi and the leases number cards by bus; CUDA's default order is by speed.
        order = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if pool.variable.startswith("CUDA") else {}
        order.update(platform_variables(case, os.environ))
        yield {**order, **inherited_masks(os.environ), pool.variable: ids, "BENCHPLAN_DEVICES": ids}
