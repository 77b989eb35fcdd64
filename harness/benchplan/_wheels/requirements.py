"""Checks that a set of wheels can work in an environment. Nothing is ever fetched for them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from email.message import Message

from packaging import tags
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from benchplan._base.errors import InputError

_RUNNERS_PYTHON = (
    " (this is the runner's Python: choose the case's own with `python` and `requirements`, "
    "or under Bazel the runner's with --repo_env=BENCHPLAN_PYTHON=PATH)"
)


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
