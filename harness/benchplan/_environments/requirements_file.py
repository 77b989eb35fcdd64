"""Reads what `requirements` names: a requirements file, a pylock.toml or a uv project."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchplan._base.digests import file_digest, value_digest
from benchplan._base.errors import InputError
from benchplan._base.text import read_text
from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.workspace import Workspace, watch_entry
from benchplan._environments.pip_lines import ARCHIVES, FROZEN_PATH, REMOTE, Requirements
from benchplan._environments.recipe import RELOCK, Recipe

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

# Names in `Recipe.local`. Local wheels are gathered in one folder, wherever they came from.
PROJECT, PYLOCK, WHEELS = "pyproject.toml", "pylock.toml", "wheels"

_PYLOCK_NAME = re.compile(r"pylock(\.[^.]+)?\.toml")
_LOCAL_ARCHIVE = re.compile(
    r"(?P<name>[\w.\[\], -]+@ ?)?(?:file:(?://)?)?"
    r"(?P<path>[^;]+?\.(?:whl|zip|tar\.gz|tgz|tar\.bz2))"
    r"(?P<rest>\[[\w, -]*\])?(?P<tail> ?;.*| --.*)?"
)
_INDEX_OPTIONS = ("-i", "--index-url", "--extra-index-url", "--trusted-host")
_VALUED_OPTIONS = (*_INDEX_OPTIONS, "--no-binary", "--only-binary")
_SWITCHES = ("--no-index", "--pre", "--require-hashes", "--prefer-binary")
_BEFORE_OPTION = re.compile(r" (?=--?[a-z])")
_MAX_LOCK_BYTES = 64 * 2**20
_SOURCE_FOLDER = "is a source folder; build a wheel and name it in 'wheels'"
_OTHER_KIND = (
    "'requirements' takes a requirements.txt, a pylock.toml, or the pyproject.toml of a uv "
    "project; a conda file goes in 'conda_env'"
)


def read_requirements(file: Path, diagnostics: Diagnostics, workspace: Workspace) -> Recipe:
    """Reports the file's mistakes. Returns its packages, with local files still to be digested."""
    watched = workspace.watched
    watched.add(file)
    diagnostics = diagnostics.about(file)
    try:
        if file.name == PROJECT:
            return _project(file, diagnostics, watched)
        if _PYLOCK_NAME.fullmatch(file.name):
            return _pylock(file, diagnostics, watched)
    except InputError as error:
        diagnostics.adopt(error)
        return Recipe()
    if file.suffix in (".yml", ".yaml", ".toml", ".lock", ".json") and not _is_bazel_lock(file):
        diagnostics.error(1, _OTHER_KIND)
        return Recipe()
    lines = _Lines(diagnostics, workspace)
    lines.read(file)
    return Recipe(pip=lines.lines, constraints=lines.constraints, origins=lines.origins)


def local_digests(recipe: Recipe) -> dict[str, str]:
    """Returns `Recipe.local` whole. Wheels may be large, so only a key's maker reads them."""
    unread = {name: path for name, path in recipe.origins.items() if name not in recipe.local}
    return {**recipe.local, **{name: file_digest(Path(path)) for name, path in unread.items()}}


def pins_itself(recipe: Recipe) -> bool:
    """Whether the team's own file gives a hash for every package."""
    return PROJECT in recipe.origins or PYLOCK in recipe.origins or has_hashes(recipe.pip)


def has_hashes(lines: list[str]) -> bool:
    return any(" --hash" in line or line == "--require-hashes" for line in lines)


def _is_bazel_lock(file: Path) -> bool:
    return file.suffix == ".lock" and "requirements" in file.name


class _Lines(Requirements):
    """Also takes constraints, local wheels and folders of them.

    Attributes:
        origins: As in `Recipe`.
    """

    def __init__(self, diagnostics: Diagnostics, workspace: Workspace) -> None:
        super().__init__(diagnostics, workspace.watched)
        self._root = workspace.root
        self.constraints: list[str] = []
        self.origins: dict[str, str] = {}

    def add_option(self, text: str, name: str, value: str, folder: Path) -> None:
        if len(options := _BEFORE_OPTION.split(text)) > 1:
            for option in options:
                self.add_line(option, folder)
        elif name in ("-c", "--constraint"):
            self._add_constraints(value, folder)
        elif name in ("-f", "--find-links"):
            self._add_links(text, value, folder)
        elif name in ("-e", "--editable"):
            raise ValueError(_SOURCE_FOLDER)
        elif name in _SWITCHES and value:
            raise ValueError(f"has {quoted(value)} after {name}; put it on a line of its own")
        elif name in (*_VALUED_OPTIONS, *_SWITCHES):
            self.lines.append(text)
        else:
            raise ValueError("is not an option of a requirements file; remove it")

    def add_requirement(self, text: str, folder: Path) -> None:
        for option in _BEFORE_OPTION.split(text)[1:]:
            if not option.startswith("--hash"):
                raise ValueError(f"has {quoted(option)} after a package; give it a line of its own")
        local = _LOCAL_ARCHIVE.fullmatch(text)
        is_frozen = local and FROZEN_PATH.match(text) and not os.path.exists(local["path"])
        if not local or "://" in local["path"] or is_frozen:
            super().add_requirement(text, folder)
            return
        name = self._gather(self._locate(local["path"], folder))
        self.lines.append(
            f"{local['name'] or ''}./{name}{local['rest'] or ''}{local['tail'] or ''}"
        )

    def _add_constraints(self, name: str, folder: Path) -> None:
        requirements, self.lines = self.lines, self.constraints
        try:
            self.include(name, folder)
        finally:
            self.lines = requirements

    def _add_links(self, text: str, location: str, folder: Path) -> None:
        if REMOTE.match(location):
            self.lines.append(text)
            return
        wheels = self._locate(re.sub("^file:(//)?", "", location.strip("'\"")), folder)
        if not wheels.is_dir():
            raise ValueError("is not a folder of wheels")
        self.watched.add(wheels)
        for path in sorted(wheels.iterdir()):
            if path.name.endswith(ARCHIVES) and path.is_file():
                self._gather(path)
        self.lines.append(f"--find-links {WHEELS}")

    def _locate(self, name: str, folder: Path) -> Path:
        """Looks beside the file and then in the root, where pip would have been run."""
        for path in (folder / name, self._root / name):
            watch_entry(path, self.watched)
            if path.exists():
                return path
        raise ValueError("names nothing; give its path from this file's folder")

    def _gather(self, path: Path) -> str:
        name, origin = f"{WHEELS}/{path.name}", os.path.realpath(path)
        if self.origins.setdefault(name, origin) != origin:
            raise ValueError(f"has a second file named {quoted(path.name)}; remove one")
        self.watched.add(path)
        return name


def _pylock(file: Path, diagnostics: Diagnostics, watched: set[Path]) -> Recipe:
    lock = _read_toml(file)
    if "lock-version" not in lock:
        diagnostics.error(1, "has no lock-version; write it with `uv export -o pylock.toml`")
    origins = {PYLOCK: os.path.abspath(file)}
    for table in _tables(lock.get("packages")):
        if "directory" in table:
            message = f"{quoted(str(table.get('name')))} {_SOURCE_FOLDER}"
            diagnostics.error(1, f"{message}, and export with --no-emit-project")
        elif str(table.get("path")).endswith(ARCHIVES):
            origins.update(_local_file(file.parent / table["path"], diagnostics, watched))
    return Recipe(local={PYLOCK: value_digest(repr(lock))}, origins=origins)


def _project(file: Path, diagnostics: Diagnostics, watched: set[Path]) -> Recipe:
    settings = _read_toml(file)
    project, tools = (_table(settings, key) for key in ("project", "tool"))
    # Other tools' settings change no package.
    meaning = [project.get(key) for key in ("requires-python", "dependencies")]
    meaning += [project.get("optional-dependencies"), settings.get("dependency-groups")]
    meaning.append(tools.get("uv"))
    origins = {PROJECT: os.path.abspath(file)}
    lock_file = file.with_name("uv.lock")
    watched.update([file.parent, lock_file])
    if not lock_file.exists():
        diagnostics.warning(1, f"no uv.lock lies beside it; {RELOCK}")
        return Recipe(local={PROJECT: value_digest(repr(meaning))}, origins=origins)
    lock = _read_toml(lock_file)
    members = _table(lock, "manifest").get("members", [])
    for package in _tables(lock.get("package")):
        source = _table(package, "source")
        folder = source.get("directory") or source.get("editable")
        if folder and folder != "." and package.get("name") not in members:
            diagnostics.error(1, f"{quoted(str(package.get('name')))} {_SOURCE_FOLDER}")
        for path in _paths_of(package, file.parent):
            origins.update(_local_file(path, diagnostics, watched))
    return Recipe(local={PROJECT: value_digest(repr([meaning, lock]))}, origins=origins)


def _paths_of(package: dict[str, Any], project: Path) -> Iterator[Path]:
    """Yields the local archives that a package of a uv.lock is installed from."""
    source = _table(package, "source")
    if "path" in source:
        yield project / str(source["path"])
    for table in _tables([package.get("wheels"), package.get("sdist")]):
        if "path" in table and "registry" in source:
            yield project / str(source["registry"]) / str(table["path"])


def _local_file(path: Path, diagnostics: Diagnostics, watched: set[Path]) -> dict[str, str]:
    watch_entry(path, watched)
    if not path.is_file():
        diagnostics.warning(
            1, f"{quoted(diagnostics.shown(path))} is missing; add it, or lock again"
        )
        return {}
    watched.add(path)
    return {f"{WHEELS}/{path.name}": os.path.realpath(path)}


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, _MAX_LOCK_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else 1
        raise InputError.at(file, line, f"not valid TOML ({error}); correct it") from None


def _table(parent: dict[str, Any], key: str) -> dict[str, Any]:
    """A value of another type is left for uv to refuse."""
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _tables(value: object) -> Iterator[dict[str, Any]]:
    """Yields every table in `value`, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _tables(item)
