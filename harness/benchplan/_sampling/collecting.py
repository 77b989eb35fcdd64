"""Gathers the files that `result_files` names, and only those that this launch wrote."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
import signal
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.locks import exclusive
from benchplan._model.report import COLLECTED_FOLDER
from benchplan._model.side import fill

_SET_ASIDE = r"(?s)\.(.+)\.\d+\.earlier"


@contextlib.contextmanager
def only_new(templates: list[str], cwd: Path, results: Path, device: str) -> Iterator[None]:
    """Collects under `results` the files matching the glob `templates` that the block makes.

    Those that were there before are set aside meanwhile, as benchmarks append to old results.
    """
    patterns = [fill(text, glob.escape(str(results)), glob.escape(device)) for text in templates]

    with contextlib.ExitStack() as stack:
        if cwd.is_dir() and any(not text.startswith("{results}") for text in templates):
            # Another run in this folder would write the same files.
            stack.enter_context(exclusive(cwd))
        _recover(patterns, cwd)
        if earlier := _matches(patterns, cwd):
            stack.enter_context(_set_aside(earlier))
        try:
            yield
        finally:
            _move(_matches(patterns, cwd), results / COLLECTED_FOLDER, [results, cwd])


def _matches(patterns: list[str], cwd: Path) -> list[Path]:
    names = {name for p in patterns for name in glob.glob(p, root_dir=cwd, recursive=True)}
    return sorted(cwd / name for name in names if (cwd / name).is_file())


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


@contextlib.contextmanager
def _set_aside(paths: list[Path]) -> Iterator[None]:
    """Hides files for the block. If we are killed, a child that outlives us brings them back.

    The launch's guardian inherits our end of the pipe, so the child waits for the workload too.
    """
    hidden = {path: path.with_name(f".{path.name}.{os.getpid()}.earlier") for path in paths}

    def restore() -> None:
        for path, aside in hidden.items():
            with contextlib.suppress(FileNotFoundError):  # The workload cleared its folder.
                aside.rename(path)

    theirs, ours = os.pipe()
    if (child := os.fork()) == 0:
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            os.close(ours)
            os.read(theirs, 1)
            restore()
        finally:
            os._exit(0)
    try:
        os.setpgid(child, child)
        for path, aside in hidden.items():
            path.rename(aside)
        yield
    finally:
        restore()
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(theirs)
        os.close(ours)


def _recover(patterns: list[str], cwd: Path) -> None:
    """Brings back what was still set aside when a whole machine or container was stopped."""
    folders = [text if text.endswith("**") else os.path.dirname(text) for text in patterns]
    for aside in _matches([os.path.join(folder, ".*.earlier") for folder in folders], cwd):
        if found := re.fullmatch(_SET_ASIDE, aside.name):
            path = aside.with_name(found[1])
            if path.exists():
                message = f"a run that was killed set the earlier one aside as {aside.name}"
                raise InputError.at(path, None, f"{message}; keep one of the two")
            aside.rename(path)
