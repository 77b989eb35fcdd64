"""Flattens a `pip:` list or a requirements file into lines that mean the same on every machine."""

from __future__ import annotations

import os
import re
from pathlib import Path

from benchplan._base.errors import InputError
from benchplan._base.text import read_text
from benchplan._documents import document
from benchplan._documents.diagnostics import Diagnostics, quoted
from benchplan._documents.workspace import watch_entry

_COMMENT = re.compile(r"(^|\s)#.*")
_OPTION = re.compile(r"(--[\w-]+|-\w)[ =]?(.*)")
REMOTE = re.compile(r"(?!(\w+\+)?file:)[a-z][a-z0-9+]*://")
FROZEN_PATH = re.compile(r"[\w.-]+ ?@ ?file:///")
ARCHIVES = (".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2")
_LOCAL = "is editable or a local path, which no worker has; build a wheel and name it in 'wheels'"
_FROZEN = (
    "is a path on one machine, as `pip freeze` writes under conda; pin it like name==1.2, as "
    "`pip list --format=freeze` does, or build a wheel and name it in 'wheels'"
)


class Requirements:
    """Gathers `lines`, and the `files` that were included."""

    def __init__(self, diagnostics: Diagnostics, watched: set[Path]) -> None:
        self.lines: list[str] = []
        self.files: list[Path] = []
        self._diagnostics = diagnostics
        self.watched = watched
        self._open: list[str] = []
        self._seen: set[str] = set()

    def add(self, text: str, file: Path, line: int) -> None:
        text = " ".join(_COMMENT.sub("", text).split())
        try:
            self.add_line(text, file.parent)
        except ValueError as error:
            self._diagnostics.about(file).error(line, f"{quoted(text)} {error}")

    def add_line(self, text: str, folder: Path) -> None:
        """Like the methods that it calls, it raises ValueError with what is wrong."""
        option = _OPTION.fullmatch(text)
        if option and option[1] in ("-r", "--requirement"):
            self.include(option[2], folder)
        elif option:
            self.add_option(text, option[1], option[2], folder)
        elif text:
            self.add_requirement(text, folder)

    def add_option(self, text: str, name: str, value: str, folder: Path) -> None:
        _check_option(name, value)
        self.lines.append(text)

    def add_requirement(self, text: str, folder: Path) -> None:
        self.lines.append(_requirement(text))

    def include(self, name: str, folder: Path) -> None:
        if REMOTE.match(name):
            raise ValueError("can change unseen; keep a copy of that file in the workspace")
        path = folder / name.strip("'\"").removeprefix("file:")
        if not os.path.isfile(path):
            watch_entry(path, self.watched)
            raise ValueError("names no file; give its path from this file's folder")
        real = os.path.realpath(path)
        if real in self._open or len(self._open) >= document.MAX_DEPTH:
            raise ValueError("includes itself, or is nested too deeply; remove it")
        if real not in self._seen:
            self._seen.add(real)
            self.watched.add(path)
            self.files.append(path)
            self._open.append(real)
            self.read(path)
            self._open.pop()

    def read(self, path: Path) -> None:
        try:
            text = read_text(path, document.MAX_FILE_BYTES)
        except InputError as error:
            self._diagnostics.about(path).adopt(error)
            return
        pieces = []
        for number, line in enumerate([*text.split("\n"), ""], 1):
            line = _COMMENT.sub("", line).rstrip()
            pieces.append(line.removesuffix("\\"))
            if not line.endswith("\\"):
                self.add("".join(pieces), path, number + 1 - len(pieces))
                pieces = []


def _check_option(name: str, value: str) -> None:
    if name in ("-c", "--constraint"):
        raise ValueError("is not supported; pin the versions in the list, or lock the environment")
    if name in ("-e", "--editable") or (name in ("-f", "--find-links") and not REMOTE.match(value)):
        raise ValueError(_LOCAL)


def _requirement(text: str) -> str:
    """Returns the line in its standard spelling, so that spacing changes no key."""
    if REMOTE.match(text):
        return text
    if FROZEN_PATH.match(text):
        raise ValueError(_FROZEN)
    from packaging.requirements import InvalidRequirement, Requirement  # It is slow to load.

    specifier, dashes, options = text.partition(" --")
    try:
        requirement = Requirement(specifier)
    except (InvalidRequirement, RecursionError):
        local = specifier.startswith((".", "~", "file:")) or "/" in specifier
        message = _LOCAL if local else "is not a pip requirement; write it like name==1.2"
        raise ValueError(message) from None
    if requirement.name.endswith(ARCHIVES) or not REMOTE.match(requirement.url or "https://"):
        raise ValueError(_LOCAL)
    return f"{requirement}{dashes}{options}"
