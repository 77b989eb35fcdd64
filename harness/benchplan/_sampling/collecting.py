"""Gathers the files that `result_files` names, and only those that this launch wrote."""

from __future__ import annotations

import contextlib
import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.locks import exclusive
from benchplan._model.invocation import fill
from benchplan._model.report import COLLECTED_FOLDER


@contextlib.contextmanager
def only_new(templates: list[str], cwd: Path, results: Path, device: str) -> Iterator[None]:
    """Collects under `results` the files matching the glob `templates` that the block makes.

    Those that were there before are set aside meanwhile, as benchmarks append to old results.
    """
    patterns = [fill(text, glob.escape(str(results)), glob.escape(device)) for text in templates]

    def matches() -> list[Path]:
        names = {name for p in patterns for name in glob.glob(p, root_dir=cwd, recursive=True)}
        return sorted(cwd / name for name in names if (cwd / name).is_file())

    with contextlib.ExitStack() as stack:
        if cwd.is_dir() and any(not text.startswith("{results}") for text in templates):
            # Another run in this folder would write the same files.
            stack.enter_context(exclusive(cwd))
        for path in matches():
            hidden = path.rename(path.with_name(f".{path.name}.{os.getpid()}.earlier"))
            stack.callback(_restore, hidden, path)
        try:
            yield
        finally:
            _move(matches(), results / COLLECTED_FOLDER, [results, cwd])


def _move(paths: list[Path], folder: Path, bases: list[Path]) -> None:
    """Keeps the folders that tell the files apart, as those may name their configurations."""
    homes = [_home(path, bases) for path in paths]
    for number, (path, home) in enumerate(zip(paths, homes, strict=True)):
        own = folder / home.relative_to(os.path.commonpath(homes))
        own.mkdir(parents=True, exist_ok=True)
        taken = (own / path.name).exists()
        shutil.move(path, own / (f"{number}-{path.name}" if taken else path.name))


def _home(path: Path, bases: list[Path]) -> Path:
    """Returns the file's folder as a path that is the same in every launch, and stays inside."""
    base = next((base for base in bases if path.is_relative_to(base)), Path(path.anchor))
    return Path(*(part for part in path.parent.relative_to(base).parts if part != ".."))


def _restore(hidden: Path, path: Path) -> None:
    with contextlib.suppress(FileNotFoundError):  # The workload cleared its folder.
        hidden.rename(path)
