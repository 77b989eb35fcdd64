"""Compares two .npy files, a block at a time, so that their size does not matter."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from benchplan._base.errors import InputError
from benchplan._model.observation import Mismatch, OutputReference, OutputSummary

MAX_OUTPUT_BYTES = 64 * 2**30
_ABSOLUTE_TOLERANCE = 2e-5
_HIGH_PRECISION, _LOW_PRECISION = 1e-4, 0.2
_BLOCK = 2**20
_WHOLE_NUMBERS = "biu"

Array = NDArray[Any]
_Order = Literal["C", "F"]


def open_array(path: Path) -> Array:
    """Maps the file. Pickled content is refused, never loaded."""
    try:
        if path.stat().st_size > MAX_OUTPUT_BYTES:
            raise ValueError(f"over the limit of {MAX_OUTPUT_BYTES:,} bytes")
        array: Array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind not in "biufc":
            raise ValueError(f"it holds values of type {array.dtype}")
    except Exception as error:  # NumPy's header parser raises a wide range of types.
        message = f"not a whole array of numbers ({error}); write it with numpy.save"
        raise InputError.at(path, None, message) from None
    return array


def summarize_output(
    path: Path, reference: Path | None, against: OutputReference, precision: str
) -> OutputSummary:
    if not path.exists():
        message = f"the workload wrote no {path.name}; write it, or set `precision: untested`"
        return OutputSummary(against, problem=message)
    try:
        current = open_array(path)
    except InputError as error:
        return OutputSummary(against, problem=str(error))
    if reference is None:
        return OutputSummary(against, current.shape)
    try:
        wanted = open_array(reference)
    except InputError as error:
        return OutputSummary(against, current.shape, reference_problem=str(error))
    found = mismatch(wanted, current, precision) if wanted.shape == current.shape else None
    return OutputSummary(against, current.shape, reference_shape=wanted.shape, mismatch=found)


def mismatch(wanted: Array, current: Array, precision: str) -> Mismatch | None:
    """Holds `current` to |wanted - current| <= atol + rtol * |current|. NaN never passes.

    Integers and booleans must be equal, unless `precision` is low.
    """
    kinds = (wanted.dtype.kind, current.dtype.kind)
    exact = precision != "low" and any(kind in _WHOLE_NUMBERS for kind in kinds)
    relative = _LOW_PRECISION if precision == "low" else _HIGH_PRECISION
    rule = "exactly" if exact else f"at {'low' if precision == 'low' else 'high'} precision"
    order: _Order = "F" if np.isfortran(current) else "C"
    wrong = seen = 0
    first = None
    for left, right in zip(_blocks(wanted, order), _blocks(current, order), strict=True):
        bad = left != right if exact else _far_apart(left, right, relative)
        if first is None and bad.any():
            offset = int(bad.argmax())
            first = seen + offset, f"{left[offset]!s}", f"{right[offset]!s}"
        wrong += int(bad.sum())
        seen += len(right)
    if first is None:
        return None
    position, expected, got = first
    index = [int(axis) for axis in np.unravel_index(position, current.shape, order)]
    return Mismatch(wrong, f"{expected} at {index}, {rule}", got)


def _far_apart(wanted: Array, current: Array, relative: float) -> Array:
    wide = np.result_type(wanted.dtype, current.dtype, np.float64)
    with np.errstate(all="ignore"):
        close = np.isclose(wanted.astype(wide), current.astype(wide), relative, _ABSOLUTE_TOLERANCE)
    return np.asarray(~close)


def _blocks(array: Array, order: _Order) -> Iterator[Array]:
    oriented = array.T if order == "F" else array
    for start in range(0, array.size, _BLOCK):
        if isinstance(array, np.memmap) and oriented.flags.c_contiguous and array.filename:
            # Read rather than touch the mapping, whose pages would stay resident.
            offset = array.offset + start * array.itemsize
            count = min(_BLOCK, array.size - start)
            yield np.fromfile(array.filename, array.dtype, count, offset=offset)
        else:
            yield oriented.flat[start : start + _BLOCK]
