"""Reads text files as people save them: with a BOM, in UTF-16, with any line ending."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import Any, TextIO

from benchplan._base.errors import InputError

MAX_JSON_BYTES = 64 * 2**20


def open_output(path: Path) -> TextIO:
    """Opens what a workload printed: UTF-8, in which bytes that do not decode become U+FFFD."""
    return io.TextIOWrapper(_open(path), "utf-8", errors="replace")


def open_text(path: Path) -> TextIO:
    """Opens a saved log of any size for streaming. Bytes that do not decode become U+FFFD."""
    stream = _open(path)
    # Three bytes show a byte-order mark, and are too few for stray NULs to pass for UTF-16.
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(3)[:3]), errors="replace")


def read_text(path: Path, max_bytes: int) -> str:
    """Reads a whole file, with `\\n` line endings. Bytes that do not decode are an error."""
    try:
        with path.open("rb") as stream:
            too_large = path.stat().st_size > max_bytes
            data = b"" if too_large else stream.read(max_bytes + 1)
    except OSError as error:
        raise _unreadable(path, error) from None
    if too_large or len(data) > max_bytes:
        raise InputError.at(path, 1, f"larger than the limit of {max_bytes:,} bytes; split it")
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError.at(path, line, "not valid Unicode text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, max_bytes: int = MAX_JSON_BYTES) -> Any:
    text = read_text(path, max_bytes)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        message = f"not valid JSON ({error.msg}); it may be cut off, so write it again"
        raise InputError.at(path, error.lineno, message) from None
    except (RecursionError, ValueError):
        message = "JSON with nesting or numbers beyond the limits; simplify it"
        raise InputError.at(path, 1, message) from None


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError.at(path, None, f"cannot be read ({error.strerror}); check the path")
