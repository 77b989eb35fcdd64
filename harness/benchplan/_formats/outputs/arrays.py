"""Arrays that stay in their .npy, .npz or .safetensors files, and are read a block at a time.

That format's own library maps whole files into memory, and gives NumPy no 8-bit floats.
"""

from __future__ import annotations

import contextlib
import math
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchplan._base.errors import InputError
from benchplan._model.outputs import Layout, output_key
from benchplan._model.series import MAX_SERIES
from benchplan.bench._safetensors import CODES, LENGTH_BYTES

MAX_OUTPUT_BYTES = 64 * 2**30
_MAX_AXES = 32
PICKLE = "it is a pickle, which could run any code, and is never loaded"
# How files that are mistaken for arrays start.
_IMPOSTORS = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): PICKLE,
    (b"version https://git-lfs",): "it is only a pointer, until you run `git lfs pull`",
}
# An encrypted member of a ZIP file raises RuntimeError.
READ_ERRORS = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)

Array = NDArray[Any]

SUFFIXES = (".npy", ".npz", ".safetensors")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth")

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

MAX_HEADER_BYTES = 16 * 2**20
_METADATA = "__metadata__"
_DTYPES = {code: name for name, code in CODES.items()}


class ArrayError(InputError):
    def __init__(self, path: Path, message: str) -> None:
        super().__init__(f"{path}: {message}")
        self.path = path


class StoredArray(Struct, frozen=True):
    """Where an array's elements lie.

    Attributes:
        offset: Where they start in the file or, if there is one, in the archive's `member`.
        fortran: The first index varies fastest.
    """

    path: Path
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    fortran: bool = False
    member: tuple[zipfile.ZipFile, zipfile.ZipInfo] | None = None

    def __post_init__(self) -> None:
        if len(self.shape) > _MAX_AXES or min(self.shape, default=0) < 0:
            raise ValueError(f"no array has the shape {self.shape!s:.80}")
        if self.bytes > MAX_OUTPUT_BYTES:
            raise ValueError(f"it is over the limit of {MAX_OUTPUT_BYTES:,} bytes")

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def layout(self) -> Layout:
        return Layout(self.dtype.name, self.shape)

    @contextlib.contextmanager
    def opened(self) -> Iterator[IO[Any]]:
        """Yields a stream that stands at the first element."""
        with self.reading():
            stream = self.member[0].open(self.member[1]) if self.member else self.path.open("rb")
        with stream:
            with self.reading():
                if self.member:  # A seek would switch off the check of its CRC.
                    stream.read(self.offset)
                else:
                    stream.seek(self.offset)
            yield stream

    def read(self, stream: IO[Any], count: int) -> Array:
        with self.reading():
            return np.frombuffer(stream.read(count * self.dtype.itemsize), self.dtype, count)

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, *READ_ERRORS) as error:
            raise ArrayError(self.path, f"it cannot be read ({error}); write it again") from None


def dtype_named(name: str) -> np.dtype[Any]:
    if name.startswith(("bfloat", "float8")):
        import ml_dtypes

        number_type: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(number_type)
    return np.dtype(name)


def is_whole(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu"


def refusal(path: Path, cause: object, remedy: str) -> ArrayError:
    """Words why a file holds no array. If it is plainly something else, that is the cause."""
    with contextlib.suppress(OSError), path.open("rb") as stream:
        start = stream.read(64)
        cause = next((what for marks, what in _IMPOSTORS.items() if start.startswith(marks)), cause)
    return ArrayError(path, f"{cause}; {remedy}")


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
        return _read_npz(path, stack)
    if suffix.lower() == "safetensors":
        return _read_safetensors(path)
    raise ArrayError(path, f"{PICKLE}; write it with `bench.output`, or as {' or '.join(SUFFIXES)}")


def read_npy(path: Path) -> StoredArray:
    try:
        with path.open("rb") as stream:
            return _array(path, stream, path.stat().st_size, None)
    except (ValueError, OSError) as error:
        cause = f"not a whole array of numbers ({error})"
        raise refusal(path, cause, "write it with numpy.save") from None


def _read_npz(path: Path, stack: contextlib.ExitStack) -> list[tuple[str, StoredArray]]:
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


class _Entry(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def _read_safetensors(path: Path) -> list[tuple[str, StoredArray]]:
    try:
        return _tensors(path, path.stat().st_size)
    except (ValueError, OSError, RecursionError, msgspec.DecodeError) as error:
        remedy = "write it with `bench.output` or safetensors' `save_file`"
        raise refusal(path, f"not a whole safetensors file ({error})", remedy) from None


def _tensors(path: Path, size: int) -> list[tuple[str, StoredArray]]:
    header = _header(path, size)
    entries = {
        name: msgspec.json.decode(text, type=_Entry)
        for name, text in msgspec.json.decode(header, type=dict[str, msgspec.Raw]).items()
        if name != _METADATA
    }
    arrays = []
    start = position = LENGTH_BYTES + len(header)
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        if entry.dtype not in _DTYPES:
            raise ValueError(f"{name!r:.80} has the unknown dtype {entry.dtype!r:.40}")
        array = StoredArray(path, dtype_named(_DTYPES[entry.dtype]), entry.shape, position)
        # Bytes that belong to no tensor may be those of an output that the header has lost.
        if entry.data_offsets != (position - start, position - start + array.bytes):
            raise ValueError(f"the offsets of {name!r:.80} do not fit its shape and its neighbours")
        arrays.append((name, array))
        position += array.bytes
    if position != size:
        raise ValueError(f"it has {size:,} bytes, where its header describes {position:,}")
    return arrays


def _header(path: Path, size: int) -> bytes:
    with path.open("rb") as stream:
        start = stream.read(LENGTH_BYTES)
        length = int.from_bytes(start, "little")
        if length > MAX_HEADER_BYTES:
            if b"data.pkl" in stream.read(512):  # In the ZIP file that torch.save writes.
                raise ValueError(PICKLE)
            limit = f"over the limit of {MAX_HEADER_BYTES:,}"
            raise ValueError(f"its header claims {length:,} bytes, {limit}")
        if LENGTH_BYTES + length > size:
            raise ValueError(f"it is cut off after {size:,} bytes, inside its header")
        return stream.read(length)
