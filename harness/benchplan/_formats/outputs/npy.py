"""Finds the arrays in NumPy's .npy and .npz files. Nothing is unpickled."""

from __future__ import annotations

import contextlib
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from benchplan._formats.outputs.stored import (
    PICKLE,
    READ_ERRORS,
    ArrayError,
    StoredArray,
    dtype_named,
    refusal,
)

_HEADERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
    # It differs only in the names of fields, which an array of numbers does not have.
    (3, 0): np.lib.format.read_array_header_2_0,
}
_UNNAMED_TYPE = (
    "numpy.save does not record which 8-bit float this is; "
    "write it with `bench.output`, or as .safetensors"
)


def read_npy(path: Path) -> StoredArray:
    try:
        with path.open("rb") as stream:
            return _array(path, stream, path.stat().st_size, None)
    except (ValueError, OSError) as error:
        cause = f"not a whole array of numbers ({error})"
        raise refusal(path, cause, "write it with numpy.save") from None


def read_npz(path: Path, stack: contextlib.ExitStack) -> list[tuple[str, StoredArray]]:
    """The arrays can be read until `stack` is closed."""
    arrays = []
    try:
        archive = stack.enter_context(zipfile.ZipFile(path))
        for member in archive.infolist():
            if member.filename.endswith(".pkl"):  # As torch.save writes.
                raise ValueError(PICKLE)
            with archive.open(member) as stream:
                array = _array(path, stream, member.file_size, (archive, member))
            arrays.append((member.filename.removesuffix(".npy"), array))
    except (ValueError, *READ_ERRORS) as error:
        cause = f"not a whole archive of arrays ({error})"
        raise refusal(path, cause, "write it with numpy.savez") from None
    return arrays


def _array(
    path: Path, stream: IO[Any], size: int, member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None
) -> StoredArray:
    try:
        shape, fortran, dtype = _HEADERS[np.lib.format.read_magic(stream)](stream)
    except Exception as error:  # NumPy's header parser raises a wide range of types.
        if "'<f1'" in str(error):  # What it wrote for float8_e5m2.
            raise ArrayError(path, _UNNAMED_TYPE) from None
        raise ValueError(f"{error!s:.200}") from None
    if dtype == "V1":
        raise ArrayError(path, _UNNAMED_TYPE)
    if dtype.hasobject:
        raise ValueError(PICKLE)
    if dtype == "V2":  # It records only the size, and no other type of number has this one.
        dtype = dtype_named("bfloat16")
    elif dtype.kind not in "biufc":
        raise ValueError(f"it holds values of type {dtype}")
    array = StoredArray(path, dtype, shape, stream.tell(), fortran, member)
    if array.offset + array.bytes > size:
        raise ValueError(f"it is cut off after {size:,} of {array.offset + array.bytes:,} bytes")
    return array
