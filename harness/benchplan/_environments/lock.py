"""Lock files: every package of an environment, by name, version and hash."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._base.text import read_json
from benchplan._environments import cache
from benchplan._environments.build import padded_prefix
from benchplan._environments.provider import PROVIDERS
from benchplan._environments.recipe import Recipe
from benchplan._model.case import Case, Environment
from benchplan._model.codec import StoredFormat, decode, encode

_ANY_PYTHON = "default"


class _CondaPin(Struct):
    name: str
    version: str
    build: str
    sha256: str


class _PipPin(Struct, omit_defaults=True):
    name: str
    version: str
    sha256: str = ""
    url: str = ""


class _Entry(Struct):
    source: str
    machine: str
    conda: list[_CondaPin]
    pip: list[_PipPin]


class _Lock(Struct):
    environments: dict[str, _Entry]


_LOCK = StoredFormat(_Lock)


def lock_path(file: Path) -> Path:
    return file.with_name(f"{file.stem}.lock.json")


def environments_by_file(cases: list[Case]) -> dict[str, list[Environment]]:
    """Returns the environments that can be built here: for each file, one for each Python."""
    found: dict[str, list[Environment]] = {}
    for used in sorted({c.environment for c in cases if c.environment and c.platform.is_linux}):
        found.setdefault(used.file, []).append(used)
    return found


def recipe_for(environment: Environment) -> tuple[Recipe, str]:
    """Returns the recipe, and a warning if a lock is there but does not fit the file any more."""
    recipe, source = _request(environment)
    path = lock_path(Path(environment.file))
    if not path.exists():
        return recipe, ""
    entry = _read(path).environments.get(environment.python or _ANY_PYTHON)
    if entry and (entry.source, entry.machine) == (source, os.uname().machine):
        return replace(recipe, pins={"conda": encode(entry.conda), "pip": encode(entry.pip)}), ""
    return recipe, (
        f"{path}:1: warning: out of date for {environment.file}, so it is not used; "
        "run `bazel run //PACKAGE:lock` or `benchplan lock PLAN`"
    )


def write_lock(environments: list[Environment]) -> Path:
    """Solves one file afresh, for each of its Python versions."""
    root = cache.cache_root()
    root.mkdir(parents=True, exist_ok=True)
    entries = {}
    for environment in environments:
        recipe, source = _request(environment)
        work = root / cache.SOLVING
        with exclusive(work.with_suffix(".lock")), padded_prefix(work) as prefix:
            try:
                pins = PROVIDERS.get(environment.provider).lock(recipe, prefix, root)
            except InputError as error:
                raise InputError.at(environment.file, None, str(error)) from None
        entry = {"source": source, "machine": os.uname().machine, **pins}
        entries[environment.python or _ANY_PYTHON] = decode(entry, _Entry)
    path = lock_path(Path(environments[0].file))
    write_json(path, _LOCK.encode(_Lock(entries)))
    return path


def _request(environment: Environment) -> tuple[Recipe, str]:
    provider = PROVIDERS.get(environment.provider)
    recipe, source = provider.request(Path(environment.file), environment.python)
    return replace(recipe, provider=environment.provider), source


def _read(path: Path) -> _Lock:
    try:
        return _LOCK.decode(read_json(path))
    except ValueError as error:
        message = f"not a lock that this release reads ({error}); delete it and lock again"
        raise InputError.at(path, 1, message) from None
