"""An array that stays in its file, and is read a block at a time."""

from __future__ import annotations

import contextlib
import math
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from benchplan._base.errors import InputError
from benchplan._model.outputs import Layout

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
