"""Gets the bytes of any framework's array, a chunk at a time, so that no second copy is made."""

from __future__ import annotations

import math
import sys
from array import array as packed
from typing import Any, Iterator

from benchplan.bench._safetensors import CODES, Tensor

_CHUNK_ELEMENTS = 2**20


def as_tensor(what: str, array: Any) -> Tensor:
    """Raises TypeError, naming `what`, for anything but one array of numbers."""
    if array is None or callable(array) or isinstance(array, (tuple, dict, str)):
        raise TypeError(f"{what} must be one array, not {type(array).__name__}; give each a call")
    if _is_torch(array):
        tensor = _from_torch(sys.modules["torch"], array)
    else:
        tensor = _from_python(array) if _is_numbers(array) else _from_numpy(array)
    if tensor.dtype not in CODES:
        raise TypeError(f"{what} has the dtype {tensor.dtype}; give one of {', '.join(CODES)}")
    return tensor


def is_array(items: Any) -> bool:
    """Whether a list or tuple is one array. A tuple of NumPy's numbers keeps the dtype of each."""
    if isinstance(items, list):
        return all(issubclass(kind, _number_types()) for kind in _types_in(items))
    return _is_numbers(items)


def _number_types() -> tuple[type, ...]:
    return int, float, complex, getattr(sys.modules.get("numpy"), "generic", int)


def _is_numbers(given: Any) -> bool:
    """Whether it is one of Python's own numbers, or a flat list or tuple of them."""
    return _types_in(given) <= {bool, int, float}


def share_memory(one: Any, other: Any) -> bool:
    """Whether writing to one could change the other."""
    if one is other:
        return not isinstance(one, _number_types())
    one, other = _viewed(one), _viewed(other)
    spans = _span(one), _span(other)
    if not (spans[0] and spans[1]):
        return False
    if not (_is_torch(one) or _is_torch(other)):  # NumPy can tell two columns apart.
        return bool(sys.modules["numpy"].shares_memory(one, other))
    return max(span.start for span in spans) < min(span.stop for span in spans)


def _viewed(array: Any) -> Any:
    """Gives Python's own buffers an address."""
    numpy = sys.modules.get("numpy")
    is_buffer = isinstance(array, (memoryview, bytearray, packed))
    return numpy.asarray(array) if numpy and is_buffer else array


def _span(array: Any) -> range:
    """Returns the addresses from its first element to its last; none if they are not known."""
    numpy = sys.modules.get("numpy")
    if _is_torch(array) and array.layout == sys.modules["torch"].strided:
        start, size = array.data_ptr(), array.element_size()
        strides = [size * stride for stride in array.stride()]
    elif numpy and isinstance(array, numpy.ndarray):
        start, size, strides = array.__array_interface__["data"][0], array.itemsize, array.strides
    else:
        return range(0)
    if 0 in array.shape:
        return range(0)
    ends = [(array.shape[axis] - 1) * stride for axis, stride in enumerate(strides)]
    return range(start + sum(min(n, 0) for n in ends), start + sum(max(n, 0) for n in ends) + size)


def _is_torch(array: Any) -> bool:
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def _types_in(given: Any) -> set[type]:
    return set(map(type, given)) if isinstance(given, (list, tuple)) else {type(given)}


def _from_python(given: Any) -> Tensor:
    """Gives what NumPy would, to a script that has none."""
    types, is_list = _types_in(given), isinstance(given, list)
    dtype, code = ("int64", "q") if types and float not in types else ("float64", "d")
    if types == {bool}:
        dtype, code = "bool", "B"
    data = memoryview(packed(code, given if is_list else [given])).cast("B")
    return Tensor(dtype, [len(given)] if is_list else [], len(data), [data])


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
