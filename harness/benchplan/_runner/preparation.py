"""Gets a job ready to launch: its environment, its variables and its devices."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from benchplan._devices.claim import DEVICES_VARIABLE, claimed
from benchplan._devices.nvml.location import with_driver
from benchplan._environments.provider import PROVIDERS
from benchplan._environments.variables import base_variables, source
from benchplan._model.case import Case
from benchplan._model.health import Watch
from benchplan._model.invocation import SIDE_VARIABLE, command, fill, platform_variables
from benchplan._model.observation import SideName
from benchplan._model.own_series import PROCESS_MEMORY
from benchplan._model.verdict import Finding
from benchplan._runner.hub_packages import hub_packages
from benchplan._runner.job import SIDE_FOLDERS, Job
from benchplan._runner.short_tmpdir import with_short_tmpdir
from benchplan._sampling.command import Command
from benchplan._sampling.log import Log
from benchplan._wheels import venv
from benchplan._wheels.borrowed import borrowed_folders

# What is kept back from Bazel's time limit, for judging and writing the report.
_RESERVE_SECONDS = 30
# Where compilers and autotuners keep their choices. The last is for a workload's own.
_KERNEL_CACHES = (
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "NUMBA_CACHE_DIR",
    "POCL_CACHE_DIR",
    "MIOPEN_USER_DB_PATH",
    "BENCHPLAN_KERNEL_CACHE",
)
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS")


class Stage(Struct, frozen=True):
    """One shard of a job, ready to launch.

    Attributes:
        shown_variables: Those that the plan or the lease set. The host's never reach a report.
    """

    commands: dict[SideName, Command]
    shown_variables: dict[str, str]
    device: dict[str, str]
    packages: dict[SideName, dict[str, str]]
    watch: Watch
    warnings: list[Finding]


def passed_variables(case: Case) -> dict[str, str]:
    return {name: os.environ[name] for name in case.pass_env if name in os.environ}


@contextlib.contextmanager
def prepared(job: Job, shard: int, work: Path, log: Log) -> Iterator[Stage]:
    """Holds the case's lease for the block. Each side's results go into a folder in `work`."""
    case, request = job.case, job.request
    prefixes = _unpacked_environments(job)
    trees = {name: _installed_wheels(job, name, shard, prefixes[name]) for name in job.sides}
    variables = {
        name: _side_variables(job, name, shard, prefixes[name], trees[name]) for name in job.sides
    }
    # Where the plan's own budget leaves no headroom, waiting still gets half of the limit.
    budget = case.longest_seconds + _RESERVE_SECONDS
    patience = max(request.time_limit - budget, request.time_limit / 2)
    with claimed(case, patience, log.say) as claim, contextlib.ExitStack() as stack:
        variables = {name: with_short_tmpdir(own, stack) for name, own in variables.items()}
        commands = {
            name: _command(job, name, shard, variables[name] | claim.variables, work, claim.cpus)
            for name in job.sides
        }
        shown = [*platform_variables(case.platform, os.environ), *claim.variables]
        own = commands["treatment"].variables
        yield Stage(
            commands,
            {name: own[name] for name in [*shown, *case.treatment.env]},
            claim.description,
            {name: _package_versions(job, name, prefixes[name], trees[name]) for name in job.sides},
            claim.watch,
            [*claim.warnings, *_cpu_builds(job, prefixes), *_unoptimized_builds(job)],
        )


def _unpacked_environments(job: Job) -> dict[SideName, Path | None]:
    """Returns each side's prefix."""
    archives = {name: job.environment_of(name)[1] for name in job.sides}
    prefixes = {archive: _unpacked(archive, job.scratch) for archive in set(archives.values())}
    return {name: prefixes[archive] for name, archive in archives.items()}


def _unpacked(archive: Path | None, scratch: Path) -> Path | None:
    if archive is None:
        return None
    from benchplan._environments.store import acquire

    return acquire(archive, scratch)


def _installed_wheels(job: Job, name: SideName, shard: int, prefix: Path | None) -> Path | None:
    tree = job.sides[name].files.wheels
    if not (tree and prefix and venv.is_on_worker(prefix)):
        return tree
    from benchplan._wheels.on_worker import install_waiting

    return install_waiting(tree, prefix, _side_folder(job, name, shard) / "wheels")


def _package_versions(
    job: Job, name: SideName, prefix: Path | None, wheels: Path | None
) -> dict[str, str]:
    environment, _ = job.environment_of(name)
    return {
        **(PROVIDERS.get(environment.provider).packages(prefix) if environment and prefix else {}),
        **(json.loads((wheels / venv.MANIFEST).read_bytes()) if wheels else {}),
        **hub_packages(job.sides[name]),
    }


def _cpu_builds(job: Job, prefixes: dict[SideName, Path | None]) -> list[Finding]:
    if not job.case.platform.gpu:
        return []
    from benchplan._environments.torch_build import is_cpu_build

    return [
        Finding(
            "note",
            "device",
            f"the {name}'s PyTorch is built for the CPU alone; ask for a GPU build",
        )
        for name, side in job.sides.items()
        if is_cpu_build([side.files.wheels, prefixes[name]])
    ]


def _unoptimized_builds(job: Job) -> list[Finding]:
    labels = ", ".join(job.request.unoptimized)
    if not (labels and job.case.criteria.timing):
        return []
    message = f"this times C++ compiled without optimization ({labels}); pass `-c opt`"
    return [Finding("note", "build", message)]


def _side_folder(job: Job, name: SideName, shard: int) -> Path:
    return job.scratch / f"{SIDE_FOLDERS[name]}{shard}"


def _side_variables(
    job: Job, name: SideName, shard: int, prefix: Path | None, wheels: Path | None
) -> dict[str, str]:
    """Builds the side's virtual environment, and returns its variables.

    Each side has a home of its own, so that neither runs kernels that the other compiled.
    """
    case, files = job.case, job.sides[name].files
    folder = _side_folder(job, name, shard)
    (folder / "home").mkdir(parents=True)
    variables = {**base_variables(folder / "home"), "PATH": job.request.system_path}
    variables.update(passed_variables(case))
    if case.platform.setup:
        script, *arguments = case.platform.setup
        variables = source([str(job.sides["treatment"].files.root / script), *arguments], variables)
    environment, _ = job.environment_of(name)
    if prefix and environment:
        variables = PROVIDERS.get(environment.provider).activate(prefix, variables)
    if prefix or wheels or job.request.own_python:
        venv.make_venv(folder / "venv", prefix, wheels)
        variables["PATH"] = f"{folder}/venv/bin:{variables['PATH']}"
    if borrowed := borrowed_folders(wheels, prefix):
        variables = _with_libraries(variables, borrowed)
    if len({side.build.env.get("PYTHONPATH") for side in job.sides.values()}) > 1:
        # The plan tells the sides apart by it, so the wheels must not come first.
        variables["_BENCHPLAN_KEEP_PYTHONPATH"] = "1"
    return {
        **variables,
        **({"RUNFILES_DIR": str(files.runfiles)} if files.runfiles else {}),
        **platform_variables(case.platform, os.environ),
        SIDE_VARIABLE: "1" if name == "treatment" else "0",
    }


def _with_libraries(variables: dict[str, str], first: list[Path]) -> dict[str, str]:
    folders = [*map(str, first), variables.get("LD_LIBRARY_PATH")]
    return {**variables, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def _command(
    job: Job, name: SideName, shard: int, variables: dict[str, str], work: Path, cpus: list[int]
) -> Command:
    case, side = job.case, job.sides[name]
    results, device = work / SIDE_FOLDERS[name], variables.get(DEVICES_VARIABLE, "")
    threads = dict.fromkeys(_THREAD_COUNTS, str(len(cpus))) if cpus else {}
    declared = {key: fill(value, str(results), device) for key, value in side.build.env.items()}
    private = _side_folder(job, name, shard) / "launch"
    caches = _KERNEL_CACHES if case.sampling.fresh_caches else ()
    fresh = {variable: str(private) for variable in caches}
    variables = {**variables, **threads, **fresh, **declared}
    if case.sampling.conversing:
        from benchplan._runner.bench_supply import bench_variables

        python_path = variables.get("PYTHONPATH")
        variables.update(bench_variables(job.scratch, private, results, python_path))
    if side.libraries:
        variables = _with_libraries(variables, side.libraries)
    if case.platform.gpu:
        variables = with_driver(variables, os.environ)
    argv = [*command(case, side.build, shard, str(results), device), *job.request.extra_args]
    cwd = side.files.root / case.cwd
    return Command(
        argv,
        side.program,
        variables,
        cwd,
        results,
        private,
        device,
        cpus,
        job.request.watched,
        from_stub=PROCESS_MEMORY in case.own_series,
    )
