"""Examines what every platform needs of a machine."""

from __future__ import annotations

import contextlib
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._devices.leases import FOLDER_VARIABLE, first_free, lease_folder
from benchplan._environments.cache import cache_root
from benchplan._workflows.doctor.diagnosis import Diagnosis

# Bazel's, under --incompatible_strict_action_env.
STRICT_PATH = "/bin:/usr/bin:/usr/local/bin"
CONTAINER_FILES = ["/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"]
GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
_NOISE_SAMPLES, _NOISE_ADDITIONS = 30, 300_000
# The default tolerance.
_NOISY = 0.05


def examine_machine() -> list[Diagnosis]:
    return [_python(), *_leases(), _cache(), *_noise()]


def _python() -> Diagnosis:
    if found := shutil.which("python3", path=STRICT_PATH):
        return Diagnosis("ok", f"{found} can start Bazel's tests")
    return Diagnosis(
        "warning",
        f"there is no python3 in {STRICT_PATH}, where Bazel looks under --config=remote and "
        "--incompatible_strict_action_env; link one into /usr/local/bin",
    )


def _leases() -> Iterator[Diagnosis]:
    try:
        folder, key = lease_folder(), f"doctor-{os.urandom(4).hex()}"
        with first_free([key]) as first, first_free([key]) as second:
            exclusive = first and not second
    except (InputError, OSError) as error:
        yield Diagnosis("problem", str(error))
        return
    with contextlib.suppress(OSError):
        (folder / key).unlink()
    if not exclusive:
        remedy = f"name a folder on a local disk in {FOLDER_VARIABLE}"
        yield Diagnosis("problem", f"locks do not hold in {folder}; {remedy}")
    elif FOLDER_VARIABLE not in os.environ and any(map(os.path.exists, CONTAINER_FILES)):
        yield Diagnosis(
            "warning",
            f"leases in {folder} hold only inside this container; if another uses the same cards "
            f"or CPUs, mount one folder in both and name it in {FOLDER_VARIABLE}",
        )
    else:
        yield Diagnosis("ok", f"leases hold in {folder}")


def _cache() -> Diagnosis:
    root = cache_root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        return Diagnosis(
            "warning",
            f"{root} cannot be written ({error.strerror}). That is as it should be in a local "
            "sandbox; on a worker, name a lasting folder in BENCHPLAN_CACHE",
        )
    free = shutil.disk_usage(root).free / 1e9
    return Diagnosis("ok", f"environments are kept in {root}, which has {free:.0f} GB free")


def _noise() -> Iterator[Diagnosis]:
    low, median, high = statistics.quantiles([_spin() for _ in range(_NOISE_SAMPLES)], n=4)
    spread, load = (high - low) / median, os.getloadavg()[0]
    message = f"the time of a fixed loop varies by {spread:.1%}, at a load of {load:.1f}"
    if spread > _NOISY:
        remedy = "verdicts will take more pairs, and `benchplan calibrate` says how many"
        yield Diagnosis("warning", f"{message}; {remedy}")
    else:
        yield Diagnosis("ok", message)
    with contextlib.suppress(OSError):
        if (governor := GOVERNOR.read_text().strip()) != "performance":
            remedy = "`cpupower frequency-set -g performance` steadies its clock"
            yield Diagnosis("warning", f"the CPU's governor is {governor}; {remedy}")


def _spin() -> float:
    started = time.perf_counter()
    sum(range(_NOISE_ADDITIONS))
    return time.perf_counter() - started
