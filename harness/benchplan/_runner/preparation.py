"""Gets a job ready to launch: its environment, its variables and its devices."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from benchplan._devices.claim import DEVICES_VARIABLE, claimed
from benchplan._devices.driver import with_driver
from benchplan._environments.layout import MANIFEST
from benchplan._environments.variables import activated, base_variables, source
from benchplan._environments.worker_python import survey
from benchplan._model.experiment import Experiment
from benchplan._model.health import Watch, no_watch
from benchplan._model.observation import SideName
from benchplan._model.own_series import PROCESS_MEMORY
from benchplan._model.side import SIDE_VARIABLE, command, fill, platform_variables
from benchplan._model.verdict import Finding
from benchplan._runner.job import SIDE_FOLDERS, Installation, Job, preparing
from benchplan._sampling.command import Command, Home
from benchplan._sampling.log import Log, Redactor
from benchplan._wheels import venv
from benchplan._wheels.venv import borrowed_folders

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
# Else JAX and TensorFlow take most of a card at their start, and the other side finds it full.
_SHARING_A_CARD = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
# Where torch.distributed and torchrun meet. Both would otherwise choose 29500 on each side.
_PORT_VARIABLES = ("MASTER_PORT", "PET_MASTER_PORT")
# Below those that Linux hands out by itself, so that none is taken between two launches.
_PORTS = range(20000, 29000)

# rules_python unpacks each wheel into a repository of its own.
_METADATA = r"[^/]+/site-packages/([^/-]+)-([^/-]+)\.dist-info/METADATA"

# The path of a socket has 107 bytes, of which Ray adds about 70.
_LONGEST = 35


class Stage(Struct, frozen=True):
    """One shard of a job, ready to launch.

    Attributes:
        shown_variables: Those that the plan or the lease set. The host's never reach a report.
        unfit: Why no verdict on these builds would mean anything. `shell` may still run them.
        code: Each side's files and folders that may hold its compiled code.
    """

    commands: dict[SideName, Command]
    shown_variables: dict[str, str]
    device: dict[str, str]
    packages: dict[SideName, dict[str, str]]
    watch: Watch
    warnings: list[Finding]
    unfit: list[str] = []
    code: dict[SideName, list[Path]] = {}


def passed_variables(experiment: Experiment) -> dict[str, str]:
    """The checkout's plan alone says what may leave the host, for both sides."""
    return {name: os.environ[name] for name in experiment.case.pass_env if name in os.environ}


@contextlib.contextmanager
def prepared(job: Job, shard: int, work: Path, log: Log) -> Iterator[Stage]:
    """Holds the case's lease for the block. Each side's results go into a folder in `work`."""
    experiment, request = job.experiment, job.request
    prefixes, trees, variables = _unpacked_environments(job), {}, {}
    for name in job.installed:
        with preparing(experiment, name):
            trees[name] = _installed_wheels(job, name, shard, prefixes[name])
            variables[name] = _side_variables(job, name, shard, prefixes[name], trees[name])
    # Where the plan's own budget leaves no headroom, waiting still gets half of the limit.
    budget = experiment.longest_seconds + _RESERVE_SECONDS
    patience = max(request.time_limit - budget, request.time_limit / 2)
    say = request.on_wait or log.say
    with (
        claimed(experiment.case, patience, say, experiment.criteria.timing) as claim,
        contextlib.ExitStack() as stack,
    ):
        variables = {name: _with_short_tmpdir(own, stack) for name, own in variables.items()}
        commands = {
            name: _command(job, name, shard, variables[name] | claim.variables, work, claim.cpus)
            for name in job.installed
        }
        shown = [*platform_variables(experiment.treatment, os.environ), *claim.variables]
        own = commands["treatment"].variables
        yield Stage(
            commands,
            {name: own[name] for name in [*shown, *experiment.treatment.build.env]},
            claim.description,
            {
                name: _package_versions(job, name, prefixes[name], trees[name])
                for name in job.installed
            },
            claim.watch,
            claim.warnings,
            # A card that is watched shows for itself whether it was used.
            [
                *(_cpu_builds(job, prefixes) if claim.watch is no_watch else ()),
                *_unoptimized_builds(job),
            ],
            {name: _code_of(job, name, trees[name]) for name in job.installed},
        )


def _unpacked_environments(job: Job) -> dict[SideName, Path | None]:
    """Returns each side's prefix."""
    archives = {name: files.environment for name, files in job.installed.items()}
    prefixes = {archive: _unpacked(archive, job.scratch) for archive in set(archives.values())}
    return {name: prefixes[archive] for name, archive in archives.items()}


def _unpacked(archive: Path | None, scratch: Path) -> Path | None:
    if archive is None:
        return None
    from benchplan._environments.store import acquire

    return acquire(archive, scratch)


def _installed_wheels(job: Job, name: SideName, shard: int, prefix: Path | None) -> Path | None:
    tree = job.installed[name].wheels
    if not (tree and prefix and venv.is_on_worker(prefix)):
        return tree
    from benchplan._wheels.install import install_waiting

    return install_waiting(tree, prefix, _side_folder(job, name, shard) / "wheels")


def _package_versions(
    job: Job, name: SideName, prefix: Path | None, wheels: Path | None
) -> dict[str, str]:
    side = job.experiment.sides[name]
    return {
        **(_environment_packages(prefix) if prefix else {}),
        **(json.loads((wheels / venv.MANIFEST).read_bytes()) if wheels else {}),
        **_hub_packages(side.build.runner, job.installed[name]),
    }


def _environment_packages(prefix: Path) -> dict[str, str]:
    if venv.is_on_worker(prefix):
        return survey(prefix).packages()
    versions: dict[str, str] = json.loads((prefix / MANIFEST).read_bytes())["packages"]
    return versions


def _code_of(job: Job, name: SideName, wheels: Path | None) -> list[Path]:
    side, files = job.experiment.sides[name], job.installed[name]
    paths = [wheels, files.program, files.root / side.cwd / side.build.runner, *files.libraries]
    for label in set(side.labels) & files.targets.keys() if files.runfiles else ():
        paths += [Path(files.runfiles or "", path) for path in files.targets[label].runfiles]
    if job.experiment.against_commit:  # Else both sides have all files, whichever they use.
        paths += side.files.values()
    return list(filter(None, paths))


def _cpu_builds(job: Job, prefixes: dict[SideName, Path | None]) -> list[str]:
    if not job.experiment.case.platform.gpu:
        return []
    return [
        f"the {name}'s PyTorch is built for the CPU alone; ask for a GPU build"
        for name, files in job.installed.items()
        if venv.is_cpu_build([files.wheels, prefixes[name]])
    ]


def _unoptimized_builds(job: Job) -> list[str]:
    labels = ", ".join(job.request.unoptimized)
    if not (labels and job.experiment.criteria.timing):
        return []
    return [f"this would time C++ compiled without optimization ({labels}); pass `-c opt`"]


def _side_folder(job: Job, name: SideName, shard: int) -> Path:
    return job.scratch / f"{SIDE_FOLDERS[name]}{shard}"


def _side_variables(
    job: Job, name: SideName, shard: int, prefix: Path | None, wheels: Path | None
) -> dict[str, str]:
    """Builds the side's virtual environment, and returns its variables.

    Each side has a home of its own, so that neither runs kernels that the other compiled.
    """
    experiment, files = job.experiment, job.installed[name]
    side = experiment.sides[name]
    folder = _side_folder(job, name, shard)
    (folder / "home").mkdir(parents=True)
    variables = {**base_variables(folder / "home"), "PATH": job.request.system_path}
    passed = passed_variables(experiment)
    variables.update({key: passed[key] for key in side.pass_env if key in passed})
    if side.setup:
        script, *arguments = side.setup
        redact = Redactor(passed.values()).text
        variables = source([str(files.root / script), *arguments], variables, redact)
    if prefix and side.environment:
        variables = activated(side.environment.provider, prefix, variables)
    if prefix or wheels or job.request.own_python:
        venv.make_venv(folder / "venv", prefix, wheels)
        variables["PATH"] = f"{folder}/venv/bin:{variables['PATH']}"
    if borrowed := borrowed_folders(wheels, prefix):
        variables = _with_libraries(variables, borrowed)
    is_plans = experiment.purpose == "plan"
    if is_plans and len({s.build.env.get("PYTHONPATH") for s in experiment.sides.values()}) > 1:
        # The plan tells the sides apart by it, so the wheels must not come first.
        variables["_BENCHPLAN_KEEP_PYTHONPATH"] = "1"
    return {
        **variables,
        **({"RUNFILES_DIR": str(files.runfiles)} if files.runfiles else {}),
        **platform_variables(side, os.environ),
        # A workload that is told it is the control may run the plan's, and not its own build.
        SIDE_VARIABLE: "0" if name == "control" and is_plans else "1",
    }


def _with_libraries(variables: dict[str, str], first: list[Path]) -> dict[str, str]:
    folders = [*map(str, first), variables.get("LD_LIBRARY_PATH")]
    return {**variables, "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def _beside_the_other(experiment: Experiment, name: SideName) -> dict[str, str]:
    """Returns the defaults under which both sides can be alive at once."""
    if not (experiment.control and experiment.can_take_turns):
        return {}
    own = _PORTS[name == "control" :: 2]
    start = int.from_bytes(os.urandom(2), "big") % len(own)
    port = next(filter(_is_free, itertools.chain(own[start:], own[:start])), own[start])
    sharing = _SHARING_A_CARD if experiment.case.platform.gpu else {}
    return {**dict.fromkeys(_PORT_VARIABLES, str(port)), **sharing}


def _is_free(port: int) -> bool:
    import socket  # Most cases never need it.

    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", port))
        return True
    return False


def _command(
    job: Job, name: SideName, shard: int, variables: dict[str, str], work: Path, cpus: list[int]
) -> Command:
    experiment, files = job.experiment, job.installed[name]
    case, side = experiment.case, experiment.sides[name]
    results, device = work / SIDE_FOLDERS[name], variables.get(DEVICES_VARIABLE, "")
    threads = dict.fromkeys(_THREAD_COUNTS, str(len(cpus))) if cpus else {}
    declared = {key: fill(value, str(results), device) for key, value in side.build.env.items()}
    private = _side_folder(job, name, shard) / "launch"
    home = _side_folder(job, name, shard) / "home"
    (home / ".kernels").mkdir(exist_ok=True)
    cache = private if experiment.sampling.fresh_caches else home / ".kernels"
    caches = dict.fromkeys(_KERNEL_CACHES, str(cache))
    if cache != private and "CUDA_CACHE_PATH" not in variables:
        del caches["CUDA_CACHE_PATH"]  # It is in HOME, and a CPU case sees no variable of CUDA's.
    variables = {
        **_beside_the_other(experiment, name),
        **variables,
        **threads,
        **caches,
        **declared,
    }
    if experiment.converses:
        from benchplan._runner.bench_supply import bench_variables

        python_path = variables.get("PYTHONPATH")
        variables.update(bench_variables(experiment, job.scratch, private, results, python_path))
    if files.libraries:
        variables = _with_libraries(variables, files.libraries)
    if case.platform.gpu:
        variables = with_driver(variables, os.environ)
    argv = [*command(case, side.build, shard, str(results), device), *job.request.extra_args]
    cwd = files.root / side.cwd
    return Command(
        argv,
        files.program,
        variables,
        cwd,
        results,
        private,
        device,
        cpus,
        job.request.watched,
        from_stub=PROCESS_MEMORY in experiment.own_series,
        home=Home(home, frozenset(home.rglob("*"))),
    )


def _hub_packages(runner: str, files: Installation) -> dict[str, str]:
    """Returns each one's version; nothing for any other runner."""
    if not (target := files.targets.get(runner)):
        return {}
    found = filter(None, map(re.compile(_METADATA).fullmatch, sorted(target.runfiles)))
    return {match[1].replace("_", "-"): match[2] for match in found}


def _with_short_tmpdir(variables: dict[str, str], stack: contextlib.ExitStack) -> dict[str, str]:
    """A link stands in for a long one, so the files stay on the disk that the host chose."""
    if len(os.fsencode(variables.get("TMPDIR", ""))) <= _LONGEST:
        return variables
    try:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="benchplan-", dir="/tmp"))
        os.symlink(variables["TMPDIR"], f"{folder}/tmp")
    except OSError:
        return variables
    return {**variables, "TMPDIR": f"{folder}/tmp"}
