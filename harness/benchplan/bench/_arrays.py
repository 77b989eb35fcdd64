"""Gets the bytes of any framework's array, a chunk at a time, so that no second copy is made."""

from __future__ import annotations

import math
import sys
from typing import Any, Iterator

from benchplan.bench._safetensors import CODES, Tensor

_CHUNK_ELEMENTS = 2**20


def as_tensor(what: str, array: Any) -> Tensor:
    """Raises TypeError, naming `what`, for anything but one array of numbers."""
    if array is None or callable(array) or isinstance(array, (tuple, dict, str)):
        raise TypeError(f"{what} must be one array, not {type(array).__name__}; give each a call")
    torch = sys.modules.get("torch")
    is_torch = torch is not None and isinstance(array, torch.Tensor)
    tensor = _from_torch(torch, array) if is_torch else _from_numpy(array)
    if tensor.dtype not in CODES:
        raise TypeError(f"{what} has the dtype {tensor.dtype}; give one of {', '.join(CODES)}")
    return tensor


def _from_torch(torch: Any, array: Any) -> Tensor:
    """Goes round NumPy, which may be absent, and has no bfloat16."""
    import ctypes

    array = array.detach() if array.layout == torch.strided else array.detach().to_dense()

    def chunks() -> Iterator[memoryview]:
        for piece in _pieces(array):
            # One copy resolves the device, the strides, and a lazy conjugate or negation.
            copy = torch.empty(piece.shape, dtype=piece.dtype, device="cpu").copy_(piece)
            yield memoryview(ctypes.string_at(copy.data_ptr(), copy.numel() * copy.element_size()))

    dtype = str(array.dtype).rpartition(".")[2]
    return Tensor(dtype, list(array.shape), array.numel() * array.element_size(), chunks())


def _from_numpy(given: Any) -> Tensor:
    """Also takes JAX's arrays, and whatever else NumPy can read."""
    import numpy

    array = numpy.asarray(given)
    native = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    chunks = (memoryview(numpy.asarray(piece, native).tobytes()) for piece in _pieces(array))
    return Tensor(array.dtype.name, list(array.shape), array.nbytes, chunks)


def _pieces(array: Any) -> Iterator[Any]:
    """Yields views that make up the array, in C order."""
    size = math.prod(array.shape)
    if size <= _CHUNK_ELEMENTS:
        yield array
        return
    length = array.shape[0]
    rows = _CHUNK_ELEMENTS // (size // length)
    for start in range(0, length, rows or 1):
        yield from [array[start : start + rows]] if rows else _pieces(array[start])
