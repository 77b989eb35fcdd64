"""Lock files: every package of an environment, by name, version and hash."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from benchplan._base.atomic import write_json
from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._base.text import read_json
from benchplan._environments import cache, own_python
from benchplan._environments.build import padded_prefix
from benchplan._environments.providers import PROVIDERS
from benchplan._environments.recipe import RELOCK, Recipe
from benchplan._model.case import Case, Environment
from benchplan._model.codec import StoredFormat, decode, encode

_ANY_PYTHON, _RUNNERS_PYTHON = "default", "runner-"
# The architecture that an entry's key leaves out.
_USUAL_MACHINE = "x86_64"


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
    hashes: list[str] = []


class _Entry(Struct):
    source: str
    machine: str
    conda: list[_CondaPin]
    pip: list[_PipPin]


class _Lock(Struct):
    environments: dict[str, _Entry]


_LOCK = StoredFormat(_Lock)
# A lock's entries, by Python and machine.
_Entries = dict[tuple[str, str], _Entry]


def lock_path(file: Path) -> Path:
    return file.with_name(f"{file.stem}.lock.json")


def environments_by_file(cases: list[Case]) -> dict[str, list[Environment]]:
    """Returns the environments that can be built here: for each file, one for each Python."""
    found: dict[str, list[Environment]] = {}
    for used in sorted({c.environment for c in cases if c.environment and c.platform.is_linux}):
        if not PROVIDERS[used.provider].on_worker:
            found.setdefault(used.file, []).append(used)
    return found


def recipe_for(environment: Environment, root: Path = Path()) -> Recipe:
    """Returns the recipe, with the pins of its lock if it has one. Its key is the same in any root.

    A lock that does not fit raises InputError, since to pass it over would unpin every package.
    """
    recipe, source = _request(environment, root)
    path = lock_path(Path(environment.file))
    if not (PROVIDERS[environment.provider].needs_lock(recipe) and (root / path).exists()):
        return recipe
    entries, place = _read(path, root), _place(environment, recipe)
    entry = entries.get(place)
    if entry and entry.source == source:
        return replace(recipe, pins={"conda": encode(entry.conda), "pip": encode(entry.pip)})
    problem = f"out of date for {environment.file}"
    if not entry:
        held = " and ".join(map(_in_words, entries)) or "nothing"
        problem += f": it holds {held}, not {_in_words(place)}"
    raise InputError.at(path, 1, f"{problem}; {RELOCK}")


def write_lock(environments: list[Environment]) -> list[str]:
    """Solves one file afresh, for each of its Pythons on this machine. Returns what to say.

    What other machines locked is kept.
    """
    path = lock_path(Path(environments[0].file))
    solved: _Entries = {}
    for environment in environments:
        recipe, source = _request(environment, Path())
        entry = {"source": source, "machine": recipe.machine, **_solve(environment, recipe)}
        if PROVIDERS[environment.provider].needs_lock(recipe):
            solved[_place(environment, recipe)] = decode(entry, _Entry)
    if not solved:
        return [f"{environments[0].file} has a hash for every package, and needs no other lock"]
    earlier: _Entries = {}
    said = [f"Wrote {path}"]
    try:
        earlier = _read(path, Path()) if path.exists() else {}
    except InputError:
        said.append(f"{path} could not be read, so it now holds this machine's entries alone")
    kept, notes = _others_entries(earlier, solved)
    entries = {_key(place): entry for place, entry in sorted({**kept, **solved}.items())}
    write_json(path, _LOCK.encode(_Lock(entries)))
    return [*said, *notes]


def _others_entries(earlier: _Entries, solved: _Entries) -> tuple[_Entries, list[str]]:
    """Returns the entries that are not this machine's to replace, and what to say of them."""
    kept, notes = {}, []
    sources = {entry.source for entry in solved.values()}
    machines = {machine for _, machine in solved}
    has_runners = any(python.startswith(_RUNNERS_PYTHON) for python, _ in solved)
    for place, entry in earlier.items():
        python, machine = place
        if place in solved:
            continue
        if machine in machines and not (has_runners and python.startswith(_RUNNERS_PYTHON)):
            notes.append(f"Removed {_in_words(place)}, which the plan no longer uses")
            continue
        kept[place] = entry
        if entry.source not in sources:
            notes.append(f"Kept {_in_words(place)}, which is out of date; lock it there too")
    return kept, notes


def _solve(environment: Environment, recipe: Recipe) -> dict[str, object]:
    root = cache.cache_root()
    root.mkdir(parents=True, exist_ok=True)
    work = root / cache.SOLVING
    with exclusive(work.with_suffix(".lock")), padded_prefix(work) as prefix:
        try:
            return PROVIDERS[environment.provider].lock(recipe, prefix, root)
        except InputError as error:
            raise InputError.at(environment.file, None, str(error)) from None


def _request(environment: Environment, root: Path) -> tuple[Recipe, str]:
    provider = PROVIDERS[environment.provider]
    recipe, source = provider.request(environment, root)
    return replace(recipe, provider=environment.provider), source


def _place(environment: Environment, recipe: Recipe) -> tuple[str, str]:
    if recipe.interpreter:
        return _RUNNERS_PYTHON + own_python.minor_version(), recipe.machine
    return environment.python or _ANY_PYTHON, recipe.machine


def _key(place: tuple[str, str]) -> str:
    python, machine = place
    return python if machine == _USUAL_MACHINE else f"{python}/{machine}"


def _in_words(place: tuple[str, str]) -> str:
    python, machine = place
    if python == _ANY_PYTHON:
        return machine
    if python.startswith(_RUNNERS_PYTHON):
        return f"a runner with Python {python.removeprefix(_RUNNERS_PYTHON)} on {machine}"
    return f"Python {python} on {machine}"


def _read(path: Path, root: Path) -> _Entries:
    try:
        entries = _LOCK.decode(read_json(root / path)).environments
    except InputError as error:
        raise InputError(str(error).removeprefix(f"{root}/")) from None
    except ValueError as error:
        message = f"not a lock that this release reads ({error}); delete it and lock again"
        raise InputError.at(path, 1, message) from None
    return {(key.partition("/")[0], entry.machine): entry for key, entry in entries.items()}
