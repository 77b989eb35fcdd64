"""Additions to files: all of them are made, or none, and no existing byte changes."""

from __future__ import annotations

import contextlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

from benchplan._base.errors import InputError


@dataclass
class Changes:
    """`additions` has the text for the end of each file; empty text means that it is kept."""

    additions: dict[Path, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def existing_text(path: Path) -> str:
    """Returns a file's text, or nothing if there is no file. Bazel lets any byte through."""
    data = _existing_bytes(path)
    if not json.detect_encoding(data).startswith("utf-8"):
        raise InputError.at(path, 1, "Bazel cannot read UTF-16 or UTF-32; save it as UTF-8")
    return data.decode("utf-8-sig", "replace")


def apply(additions: dict[Path, str]) -> None:
    """Appends in place, which keeps a file's mode, its owner and the links to it."""
    tails = {path: _tail(_existing_bytes(path), text) for path, text in additions.items() if text}
    for path in tails:
        _require_writable(path)
    with contextlib.ExitStack() as undo:
        for path, tail in tails.items():
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            if path.exists():
                undo.callback(os.truncate, path, path.stat().st_size)
            else:
                undo.callback(path.unlink, missing_ok=True)
            with path.open("ab") as stream:
                stream.write(tail)
        undo.pop_all()


def _existing_bytes(path: Path) -> bytes:
    if not os.path.lexists(path):
        return b""
    if not path.is_file():
        raise InputError.at(path, None, "is not a file; move it away and run this again")
    return path.read_bytes()


def _tail(before: bytes, text: str) -> bytes:
    newline = b"\r\n" if before.count(b"\r\n") * 2 > before.count(b"\n") else b"\n"
    line_ends = before[len(before.rstrip(b"\r\n")) :].count(b"\n")
    gap = newline * (2 - line_ends) if before else b""
    return gap + os.fsencode(text).replace(b"\n", newline)


def _require_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
    if nearest != path and not nearest.is_dir():
        raise InputError.at(nearest, None, "is not a folder; move it away, or choose another")
    if not os.access(nearest, os.W_OK):
        raise InputError.at(nearest, None, "is not writable; change that and run this again")
