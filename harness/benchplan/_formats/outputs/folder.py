"""Gives each array in a folder of outputs its name."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple

from benchplan._formats.outputs.npy import read_npy, read_npz
from benchplan._formats.outputs.safetensors import read_safetensors
from benchplan._formats.outputs.stored import PICKLE, ArrayError, StoredArray
from benchplan._model.outputs import output_key
from benchplan._model.series import MAX_SERIES

SUFFIXES = (".npy", ".npz", ".safetensors")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth")


class Output(NamedTuple):
    """`file` is its path inside the folder."""

    name: str
    file: str
    array: StoredArray


Outputs = dict[Hashable, Output]


def files_in(folder: Path) -> list[str]:
    """Returns their paths inside it. Hidden ones belong to a file manager, or are unfinished."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        found += [Path(parent, name) for name in files + links if not name.startswith(".")]
    return sorted(path.relative_to(folder).as_posix() for path in found)


def is_array_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES + _PICKLES)


def read_outputs(folder: Path | None, stack: contextlib.ExitStack) -> Outputs:
    """Reads only the headers. The arrays can be read until `stack` is closed."""
    if folder is None:
        return {}
    found = []
    for file in filter(is_array_file, files_in(folder)):
        found += [Output(name, file, array) for name, array in _arrays(folder, file, stack)]
        if len(found) > MAX_SERIES:
            raise ArrayError(folder, f"more than {MAX_SERIES:,} outputs; split the workload")
    counts = Counter(output_key(output.name) for output in found)
    outputs: Outputs = {}
    for output in found:
        if counts[output_key(output.name)] > 1:
            output = output._replace(name=f"{output.name} [file={output.file}]")
        if outputs.setdefault(output_key(output.name), output) is not output:
            raise ArrayError(output.array.path, f"it holds {output.name} twice; rename one")
    return outputs


def _arrays(folder: Path, file: str, stack: contextlib.ExitStack) -> list[tuple[str, StoredArray]]:
    path = folder / file
    stem, _, suffix = file.rpartition(".")
    if not path.is_file():
        raise ArrayError(path, "it is no regular file, or a link to none; write the array there")
    if suffix.lower() == "npy":
        return [(stem, read_npy(path))]
    if suffix.lower() == "npz":
        return read_npz(path, stack)
    if suffix.lower() == "safetensors":
        return read_safetensors(path)
    raise ArrayError(path, f"{PICKLE}; write it with `bench.output`, or as {' or '.join(SUFFIXES)}")
