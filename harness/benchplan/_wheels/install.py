"""Installs wheels into a tree that becomes a virtual environment wherever it is put."""

from __future__ import annotations

import configparser
import json
import os
import shutil
import subprocess
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.message import Message
from email.parser import HeaderParser
from importlib import resources
from pathlib import Path

import installer
from installer.destinations import SchemeDictionaryDestination
from installer.exceptions import InstallerError
from installer.sources import WheelFile
from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from benchplan._base.archives import require_inside
from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._environments.bytecode import compile_tree, use_python_on_path
from benchplan._environments.distributions import distributions_in, python_distributions
from benchplan._environments.worker_python import survey
from benchplan._wheels.venv import MANIFEST, WAITING, base_python, is_on_worker, record_search_paths

_QUERY = "import sys, json; print(json.dumps([sys.version_info[:3], getattr(sys, 'abiflags', '')]))"
_PRECEDENCE_MODULE = "_benchplan_precedence"
# Python runs .pth files in order of name, and a wheel's own may already import its modules.
_PRECEDENCE_PTH = "00-benchplan-precedence.pth"
# The installer reports a malformed entry point by an assertion.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    InstallerError,
    KeyError,
    ValueError,
    AssertionError,
    configparser.Error,
)

# Last by name, so that the worker's packages come after all that the wheels' own files add.
_WORKERS_PACKAGES = "zz-benchplan-worker.pth"

_RUNNERS_PYTHON = (
    " (this is the runner's Python: choose the case's own with `python` and `requirements`, "
    "or under Bazel the runner's with --repo_env=BENCHPLAN_PYTHON=PATH)"
)


def install(wheels: list[Path], prefix: Path | None, tree: Path) -> None:
    """Installs in order, for the environment at `prefix`; a later wheel's files win.

    For a Python on the worker they are only put into `tree`, to wait for `on_worker`.
    """
    if is_on_worker(prefix):
        for number, wheel in enumerate(wheels):
            (tree / WAITING / str(number)).mkdir(parents=True)
            shutil.copyfile(wheel, tree / WAITING / str(number) / wheel.name)
        return
    python, has_packages = base_python(prefix)
    answer = subprocess.check_output([python, "-E", "-S", "-B", "-c", _QUERY], env={}, cwd="/")
    provided = python_distributions(prefix) if prefix and has_packages else []
    version, abi_flags = json.loads(answer)
    target = Python(version, abi_flags, is_runners=not has_packages)
    _install_for(wheels, python, target, provided, tree)


def _install_for(
    wheels: list[Path], python: Path, target: Python, provided: list[Message], tree: Path
) -> None:
    """`target` describes the program `python`, which already has the packages `provided`."""
    if target.version[0] < 3:
        raise InputError("wheels need Python 3; give the case another Python")
    site = tree / target.site_packages
    metadata = {}
    # As with pip, a later wheel of the same project replaces the earlier one whole.
    last = {canonicalize_name(wheel.name.partition("-")[0]): wheel for wheel in wheels}
    for wheel in (wheel for wheel in wheels if wheel in last.values()):
        try:
            metadata[wheel.name] = _install_one(wheel, tree, site)
        except _DAMAGE as error:
            raise InputError(f"{wheel.name}: not a valid wheel ({error}); rebuild it") from None
    check_requirements(metadata, provided, target)
    for script in tree.glob("bin/*"):
        if script.is_file():
            script.write_bytes(use_python_on_path(script.read_bytes()))
            script.chmod(0o755)
    if target.version[:2] >= [3, 7]:
        _give_precedence(site)
    record_search_paths(tree, site)
    compile_tree(python, site)
    write_json(tree / MANIFEST, {fields["Name"]: fields["Version"] for fields in metadata.values()})


def _give_precedence(site: Path) -> None:
    site.mkdir(parents=True, exist_ok=True)
    source = resources.files("benchplan._wheels") / "precedence.py"
    (site / f"{_PRECEDENCE_MODULE}.py").write_bytes(source.read_bytes())
    (site / _PRECEDENCE_PTH).write_text(
        f"import {_PRECEDENCE_MODULE}; {_PRECEDENCE_MODULE}.enforce()\n"
    )


def _install_one(wheel: Path, tree: Path, site: Path) -> Message:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.namelist():
            require_inside(wheel.name, member)
        source = WheelFile(archive)
        folders = {
            "purelib": site,
            "platlib": site,
            "scripts": tree / "bin",
            "headers": tree / "include" / source.distribution,
            "data": tree,
        }
        destination = SchemeDictionaryDestination(
            {scheme: str(folder.absolute()) for scheme, folder in folders.items()},
            interpreter="python",
            script_kind="posix",
            overwrite_existing=True,
        )
        installer.install(source, destination, {"INSTALLER": b"benchplan\n"})
        fields = HeaderParser().parsestr(source.read_dist_info("METADATA"))
        if not (fields["Name"] and fields["Version"]):
            raise ValueError("its METADATA has no Name or no Version")
        return fields


def install_waiting(waiting: Path, prefix: Path, tree: Path) -> Path:
    """Returns `tree`, holding the wheels that `install` left in `waiting`."""
    worker = survey(prefix)
    target = Python(worker.version, worker.abi_flags)
    wheels = sorted(waiting.glob(f"{WAITING}/*/*"), key=lambda wheel: int(wheel.parent.name))
    _install_for(wheels, worker.path, target, distributions_in(worker.sites), tree)
    # Not pyvenv.cfg's setting, which would pass over a virtual environment's own packages.
    lines = [f"import site; site.addsitedir({site!a})\n" for site in worker.sites]
    (tree / target.site_packages / _WORKERS_PACKAGES).write_text("".join(lines))
    return tree


@dataclass(frozen=True)
class Python:
    """An interpreter, by its `sys.version_info[:3]` and `sys.abiflags`."""

    version: list[int]
    abi_flags: str = ""
    is_runners: bool = False

    def __str__(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def site_packages(self) -> str:
        free_threaded = "t" * ("t" in self.abi_flags)
        return f"lib/python{self.version[0]}.{self.version[1]}{free_threaded}/site-packages"


def check_requirements(
    wheels: Mapping[str, Message], provided: list[Message], python: Python
) -> None:
    """`wheels` maps file names to metadata; `provided` is the environment's own metadata."""
    installed: dict[str, Message] = {
        canonicalize_name(fields["Name"]): fields for fields in [*provided, *wheels.values()]
    }
    problems = []
    for name, metadata in wheels.items():
        try:
            found = [*_misfits(name, metadata, python), *_unmet(metadata, installed, python)]
        except ValueError as error:
            found = [f"has metadata that cannot be read ({error}); rebuild it"]
        problems += [f"{name} {text}" for text in dict.fromkeys(found)]
    if problems:
        raise InputError("\n".join(problems))


def _misfits(name: str, metadata: Message, python: Python) -> Iterator[str]:
    how = _RUNNERS_PYTHON if python.is_runners else ""
    if not _fits(parse_wheel_filename(name)[3], python):
        yield f"is not built for Python {python} on Linux {os.uname().machine}; change either{how}"
    needed = metadata.get("Requires-Python", "")
    if not SpecifierSet(needed).contains(str(python)):
        yield f"requires Python {needed}, not {python}; give the case another Python{how}"


def _unmet(wheel: Message, installed: dict[str, Message], python: Python) -> Iterator[str]:
    """Follows `name[extra]` into what the extra adds, and no further: the solver did the rest."""
    markers = dict.fromkeys(("python_full_version", "implementation_version"), str(python))
    markers["python_version"] = str(python).rpartition(".")[0]

    def applies(requirement: Requirement, extra: str) -> bool:
        return not requirement.marker or requirement.marker.evaluate({**markers, "extra": extra})

    pending = [(wheel, "")]
    for metadata, extra in pending:
        for requirement in map(Requirement, metadata.get_all("Requires-Dist", [])):
            if not applies(requirement, extra) or (extra and applies(requirement, "")):
                continue
            found = installed.get(canonicalize_name(requirement.name))
            wanted = f"requires {requirement.name}{requirement.specifier}"
            wanted += f" for {metadata['Name']}[{extra}]" if extra else ""
            if found is None:
                yield f"{wanted}, which is not installed; add it to the environment or `wheels`"
            elif not requirement.specifier.contains(found["Version"], prereleases=True):
                yield f"{wanted}, but {found['Version']} is installed; change its pin"
            else:
                extras = [(found, name) for name in sorted(requirement.extras)]
                pending += [pair for pair in extras if pair not in pending]


def _fits(wheel_tags: frozenset[tags.Tag], python: Python) -> bool:
    version, machine = python.version[:2], os.uname().machine
    short = f"cp{version[0]}{version[1]}"
    # Any manylinux will do: the glibc that counts is the worker's, not this machine's.
    named = {tag.platform for tag in wheel_tags if tag.platform.startswith("manylinux")}
    platforms = [f"linux_{machine}", *(name for name in named if name.endswith(machine))]
    supported = {
        *tags.cpython_tags(version, [short + python.abi_flags], platforms),
        *tags.compatible_tags(version, short, platforms),
    }
    return not supported.isdisjoint(wheel_tags)
