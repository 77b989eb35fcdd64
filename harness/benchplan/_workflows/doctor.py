"""The checks of `doctor`: whether this machine and its devices can run a plan."""

from __future__ import annotations

import contextlib
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from benchplan._base.errors import InputError
from benchplan._base.markup import printable_lines
from benchplan._devices.claim import cards_in_sight
from benchplan._devices.driver import driver_folders
from benchplan._devices.leases import FOLDER_VARIABLE, first_free, lease_folder
from benchplan._devices.pool import Pool, find_pool
from benchplan._devices.probe import POWER_CAP, DeviceLost
from benchplan._devices.vendors import VENDORS, Device
from benchplan._environments.cache import cache_root
from benchplan._environments.gpu_stack import GpuStack, gpu_stack
from benchplan._model.case import Case, Platform
from benchplan._sampling.host import describe_host

# Bazel's, under --incompatible_strict_action_env.
STRICT_PATH = "/bin:/usr/bin:/usr/local/bin"
CONTAINER_FILES = ["/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io"]
GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
_NOISE_SAMPLES, _NOISE_ADDITIONS = 30, 300_000
# The default tolerance.
_NOISY = 0.05

_WHERE_THE_DRIVER_IS = {
    "nvidia": "libnvidia-ml.so.1 was not found; install the driver, start the container with a "
    "GPU, or put the driver's folder on LD_LIBRARY_PATH",
    "amd": "/dev/kfd cannot be opened; install amdgpu, and let this user or container open it",
    "intel": "no /dev/dri/renderD* of Intel's can be opened; let this user or container open one",
}


class Diagnosis(NamedTuple):
    """A `problem` keeps tests from running. A `warning` only makes their results worse."""

    level: Literal["ok", "warning", "problem"]
    message: str


def has_problem(sections: Mapping[str, list[Diagnosis]]) -> bool:
    return any(item.level == "problem" for items in sections.values() for item in items)


def as_text(sections: Mapping[str, list[Diagnosis]]) -> str:
    lines = []
    for title, items in sections.items():
        lines += [title, *(f"  {item.level + ':':<8} {item.message}" for item in items)]
    return printable_lines(lines)


class Needs(Struct, frozen=True):
    """`device_count` is the most that one case leases."""

    platform: Platform
    device_count: int = 1
    stacks: list[GpuStack] = []


def needs_of(cases: Iterable[Case]) -> dict[str, Needs]:
    """Returns them by the platform's name."""
    by_platform: dict[str, list[Case]] = {}
    for case in cases:
        by_platform.setdefault(case.platform.name, []).append(case)
    return {name: _needs(own) for name, own in by_platform.items()}


def _needs(cases: list[Case]) -> Needs:
    platform = cases[0].platform
    environments = {case.environment for case in cases if case.environment and platform.gpu}
    count = max(case.device_count for case in cases)
    return Needs(platform, count, [gpu_stack(item) for item in sorted(environments)])


def examine(platforms: list[Needs]) -> dict[str, list[Diagnosis]]:
    """Returns the findings under their headings."""
    sections = {f"Machine {describe_host()['worker']}": _examine_machine()}
    if not platforms:
        sections["Devices"] = _examine_devices()
    for needs in platforms:
        sections[f"Platform {needs.platform.name}"] = _examine_platform(needs)
    return sections


def _examine_machine() -> list[Diagnosis]:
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


def _examine_devices() -> list[Diagnosis]:
    """Without a plan, it is no problem to have none."""
    found = []
    for vendor in VENDORS:
        if not vendor.is_installed(os.environ):
            continue
        if vendor.can_list:
            platform = Platform(vendor.accelerator, gpu=True, accelerator=vendor.accelerator)
            found += _examine_platform(Needs(platform))
        else:
            found.append(Diagnosis("ok", f"the driver for `{vendor.accelerator}` is there"))
    return found or [Diagnosis("ok", "there is no GPU driver, so only CPU platforms can run here")]


def _examine_platform(needs: Needs) -> list[Diagnosis]:
    platform = needs.platform
    if not platform.is_linux:
        return [Diagnosis("ok", f"it is for {platform.system}, so its tests are skipped")]
    if not platform.gpu:
        if not platform.accelerator and cards_in_sight(os.environ):
            remedy = "give it `accelerator: none`"
            return [Diagnosis("warning", f"its workloads can see this machine's cards; {remedy}")]
        return [Diagnosis("ok", "it needs no device")]
    found = [
        Diagnosis("problem", f"{stack.file} has a CPU build of PyTorch; ask for a GPU build")
        for stack in needs.stacks
        if stack.cpu_torch
    ]
    for vendor in VENDORS:
        named = platform.accelerator and vendor.accelerator == platform.accelerator
        if named and not vendor.is_installed(os.environ):
            return [Diagnosis("problem", _WHERE_THE_DRIVER_IS[vendor.accelerator]), *found]
    try:
        pool = find_pool(platform, needs.device_count, os.environ)
    except InputError as error:
        return [Diagnosis("problem", str(error)), *found]
    if not pool.devices[0].uuid:
        message = f"devices {pool.vendor.joined(pool.devices)} are leased, but are unverified"
        if platform.accelerator:
            return [Diagnosis("ok", message), *found]
        return [Diagnosis("warning", f"{message}; give the platform an `accelerator`"), *found]
    return [*_driver(pool, needs.stacks), *_cards(pool), *found]


def _driver(pool: Pool, stacks: list[GpuStack]) -> Iterator[Diagnosis]:
    from benchplan._devices.nvml import list_cards

    listing = list_cards(pool.host)
    newest = "{}.{}".format(*listing.cuda) if listing.cuda else "of an unknown version"
    yield Diagnosis("ok", f"driver {listing.driver} runs CUDA {newest}")
    yield from (Diagnosis("warning", f"{line}; it is passed over") for line in listing.unusable)
    # NVIDIA's forward compatibility package lifts the driver's limit.
    lifted = any("compat" in folder.split("/") for folder in driver_folders(pool.host))
    for stack in stacks:
        if not (stack.cuda and listing.cuda):
            continue
        has = f"{stack.file} has CUDA {'.'.join(map(str, stack.cuda))}"
        remedy = f"upgrade the driver, or pin the environment to CUDA {newest}"
        if stack.cuda <= list(listing.cuda) or lifted:
            yield Diagnosis("ok", has)
        elif stack.cuda[0] > listing.cuda[0]:
            yield Diagnosis("problem", f"{has}, which this driver cannot run; {remedy}")
        else:
            yield Diagnosis("warning", f"{has}, so kernels that ship as PTX may fail; {remedy}")


def _cards(pool: Pool) -> Iterator[Diagnosis]:
    if len(names := {device.name for device in pool.devices}) > 1:
        remedy = "stored times hold for one kind only, so give each kind a platform"
        yield Diagnosis("warning", f"its cards differ ({', '.join(sorted(names))}); {remedy}")
    for device in pool.devices:
        try:
            yield from _card(pool, device)
        except DeviceLost as error:
            yield Diagnosis("problem", f"device {device.id} does not answer ({error})")


def _card(pool: Pool, device: Device) -> Iterator[Diagnosis]:
    probe = pool.vendor.probe(device, pool.host)
    assert probe
    gauges, counters, name = probe.gauges(), probe.counters(), f"device {device.id}"
    figures = {
        "clocks": gauges.sm_clock_mhz,
        "temperature": gauges.temperature_celsius,
        "memory": gauges.memory_bytes,
        "processes": gauges.processes,
        "time throttled": counters.throttled_seconds or None,
        "energy": counters.energy_joules,
        "ECC errors": counters.ecc_errors,
    }
    missing = ", ".join(figure for figure, value in figures.items() if value is None)
    lacks = f"; it does not report {missing}" if missing else ""
    yield Diagnosis("ok", f"{name} is {device.name}, {device.uuid}{lacks}")
    if gauges.processes:
        pids = ", ".join(map(str, sorted(gauges.processes)))
        yield Diagnosis("warning", f"{name} is in use by process {pids}; end it if it is no test")
    if reasons := " and ".join(sorted(gauges.throttled_by - {POWER_CAP})):
        yield Diagnosis("warning", f"{name} is throttled by {reasons}; check its cooling and power")
    if counters.ecc_errors:
        count = counters.ecc_errors
        yield Diagnosis("warning", f"{name} has had {count} uncorrected ECC errors; reset it")
