"""Writes that a kill or a full disk cannot leave half done."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from benchplan._base.errors import DISK_FULL

_ENCODER = json.JSONEncoder(indent=1, allow_nan=False)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a stream whose bytes replace `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        os.replace(partial, path)
    except OSError as error:
        if error.errno in DISK_FULL:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: Path, value: object) -> None:
    """Writes strict JSON: NaN and infinity raise `ValueError`."""
    with replacing(path) as stream:
        # In pieces, as the whole text would take several times the memory of its numbers.
        stream.writelines(map(str.encode, _ENCODER.iterencode(value)))
        stream.write(b"\n")
