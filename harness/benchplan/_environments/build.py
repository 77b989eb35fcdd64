"""Turns a recipe into an archive, once for each user of a machine."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchplan._base.atomic import write_json
from benchplan._base.digests import file_digest
from benchplan._base.errors import InputError
from benchplan._base.markup import say
from benchplan._base.scratch import remove
from benchplan._environments import cache, store
from benchplan._environments.archive import copy_in_parts, pack
from benchplan._environments.bytecode import compile_tree
from benchplan._environments.distributions import python_distributions
from benchplan._environments.layout import ARCHIVE, DIGEST, MANIFEST, PREFIX_LENGTH
from benchplan._environments.recipe import Recipe

# A path with this in it stays out of ~/.conda/environments.txt; mamba has no setting for that.
_UNREGISTERED = "placehold_pl"
# Installers paste the prefix into scripts unquoted, so it holds only plain characters.
_PLAIN_PATH = re.compile(r"[\w/.+-]{1,200}", re.ASCII)

# Like `Provider.build`, and it also compiles what it installs.
Install = Callable[[Recipe, Path, Path], dict[str, str]]


def archived(recipe: Recipe, title: str, fallback: Path, install: Install | None = None) -> Path:
    """Returns a folder holding ARCHIVE and DIGEST: in the cache if possible, else in `fallback`."""
    build = install or _install_with_provider

    def build_under(root: Path) -> Path:
        entry = root / cache.ARCHIVES / recipe.key()[:20]
        return store.hold(entry, lambda folder: _build(recipe, build, title, folder, root), root)

    try:
        try:
            return build_under(Path(os.path.realpath(cache.cache_root())))
        except OSError as error:
            say(f"building without the cache ({error})")
            return build_under(Path(os.path.realpath(fallback)))
    except InputError as error:
        raise InputError(f"{title}: {error}") from None


def export(recipe: Recipe, title: str, folder: Path, install: Install | None = None) -> Path:
    """Puts the archive and an unpacked copy into a Bazel repository. Returns the copy's prefix."""
    with tempfile.TemporaryDirectory(dir=folder) as fallback:
        return _export(archived(recipe, title, Path(fallback), install), folder)


@contextlib.contextmanager
def padded_prefix(parent: Path) -> Iterator[Path]:
    """Yields a path of PREFIX_LENGTH bytes, in `parent` if that suits. Removes both afterwards."""
    parent.mkdir(parents=True, exist_ok=True)
    choices = (os.path.realpath(path) for path in (str(parent), tempfile.gettempdir()))
    base = next((path for path in choices if _PLAIN_PATH.fullmatch(path)), "/tmp")
    try:
        with tempfile.TemporaryDirectory(dir=base, prefix="benchplan-") as work:
            yield Path(f"{work}/{_UNREGISTERED}".ljust(PREFIX_LENGTH, "p"))
    finally:
        with contextlib.suppress(OSError):
            remove(parent)


def _export(source: Path, folder: Path) -> Path:
    # Not hard links: damage to the cache must not reach Bazel's copy.
    copy_in_parts(source / ARCHIVE, folder / ARCHIVE)
    shutil.copyfile(source / DIGEST, folder / DIGEST)
    return store.unpack_beside(folder)


def _build(recipe: Recipe, install: Install, title: str, folder: Path, root: Path) -> None:
    folder.mkdir()
    # Not inside the entry: the installer of a killed build may still be writing.
    with padded_prefix(folder.with_suffix(cache.WORK)) as prefix:
        _progress(title, "installing packages (first use only)")
        packages = install(recipe, prefix, root)
        packages.update({m["Name"]: m["Version"] for m in python_distributions(prefix)})
        write_json(prefix / MANIFEST, {"packages": packages, "variables": recipe.variables})
        _progress(title, "packing")
        pack(prefix, folder / ARCHIVE)
    (folder / DIGEST).write_text(file_digest(folder / ARCHIVE))


def _install_with_provider(recipe: Recipe, prefix: Path, root: Path) -> dict[str, str]:
    # `bootstrap` imports this module before there is any library but the standard one.
    from benchplan._environments.providers import PROVIDERS

    packages = PROVIDERS[recipe.provider].build(recipe, prefix, root)
    python = prefix / "bin/python"
    if python.exists():
        for library in {path.resolve() for path in prefix.glob("lib/python[23].*/")}:
            compile_tree(python, library)
    return packages


def _progress(title: str, step: str) -> None:
    say(f"{title}: {step}")
