"""Content digests, as hexadecimal SHA-256."""

from __future__ import annotations

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import IO


def file_digest(path: Path) -> str:
    with path.open("rb") as stream:
        return stream_digest(stream)


def stream_digest(stream: IO[bytes]) -> str:
    import hashlib  # It loads OpenSSL, and a trivial case hashes nothing.

    digest = hashlib.sha256()
    while block := stream.read(2**20):
        digest.update(block)
    return digest.hexdigest()


def runfiles_digest(files: Mapping[str, Path]) -> str:
    """Returns that of a Bazel target: of its files and folders, by their locations in runfiles."""
    found = {}
    for location, path in files.items():
        for file in path.rglob("*") if path.is_dir() else [path]:
            # Bazel adds empty ones to some trees only.
            if file.is_file() and (file.name != "__init__.py" or file.stat().st_size):
                found[str(location / file.relative_to(path))] = file_digest(file)
    return value_digest(found)


def value_digest(value: object) -> str:
    return stream_digest(io.BytesIO(json.dumps(value, sort_keys=True).encode()))
