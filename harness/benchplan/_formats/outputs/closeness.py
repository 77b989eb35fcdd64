"""How near an output must be to its reference, and how near it is."""

from __future__ import annotations

from typing import Any

import numpy as np

from benchplan._formats.outputs.blocks import paired_blocks
from benchplan._formats.outputs.stored import Array, StoredArray, is_whole
from benchplan._model.outputs import Closeness, Difference, Element

# rtol and atol, as in torch.testing.assert_close. Other types must be equal.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "complex64": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex128": (1e-7, 1e-7),
    "float128": (1e-7, 1e-7),
}


def is_wider(reference: np.dtype[Any], output: np.dtype[Any]) -> bool:
    def generality(dtype: np.dtype[Any]) -> int:
        return 0 if is_whole(dtype) else 2 if dtype.kind == "c" else 1

    return reference.itemsize > output.itemsize and generality(reference) >= generality(output)


def difference(wanted: StoredArray, got: StoredArray, allowed: Closeness) -> Difference:
    """Holds each element to |got - wanted| <= atol + rtol * |wanted|. NaN equals NaN."""
    rtol, atol = _default_tolerances(got.dtype, wanted.dtype)
    rtol = rtol if allowed.rtol is None else allowed.rtol
    atol = atol if allowed.atol is None else allowed.atol
    found = Difference(rtol, atol, allowed.mismatch)
    wide, furthest = _wide_type(wanted.dtype, got.dtype), -1.0
    with np.errstate(all="ignore"):
        for block in paired_blocks(wanted, got):
            left, right = block.wanted.astype(wide), block.got.astype(wide)
            _note_magnitudes(found, left, right)
            if np.array_equal(left, right):
                continue
            wrong = np.flatnonzero(~np.isclose(right, left, rtol, atol, equal_nan=True))
            if not wrong.size:
                continue
            found.count += wrong.size
            found.new_nonfinite += int(np.count_nonzero(~np.isfinite(right[wrong])))
            gaps = np.nan_to_num(np.abs(right[wrong] - left[wrong]), nan=np.inf, posinf=np.inf)
            if gaps.max() > furthest:
                furthest, position = gaps.max(), int(wrong[gaps.argmax()])
                values = str(block.wanted[position]), str(block.got[position])
                found.worst = Element(block.index_of(position), *values)
    return found


def count_nan(array: StoredArray) -> int:
    return sum(int(np.isnan(block.got).sum()) for block in paired_blocks(array, array))


def _default_tolerances(output: np.dtype[Any], reference: np.dtype[Any]) -> tuple[float, float]:
    if output.name.startswith("float8") and reference.name != output.name:
        import ml_dtypes

        # It cannot equal a wider number, so it may be off by what rounding to it costs.
        limits = ml_dtypes.finfo(output)  # type: ignore[no-untyped-call]
        return float(limits.eps) / 2, float(limits.smallest_subnormal) / 2
    return _TOLERANCES.get(output.name, (0.0, 0.0))


def _wide_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """Returns one that holds every value of each exactly, as float64 does not for int64."""
    needed = [
        np.dtype(np.longdouble) if is_whole(dtype) else dtype
        for dtype in dtypes
        if dtype.itemsize >= 8
    ]
    return np.result_type(np.float64, *needed)


def _note_magnitudes(found: Difference, wanted: Array, got: Array) -> None:
    largest = np.abs(wanted).max(initial=0, where=np.isfinite(wanted))
    found.largest = max(found.largest, float(largest))
    found.has_numbers = found.has_numbers or not np.isnan(wanted).all()
    found.has_nonzero = found.has_nonzero or bool(got[np.isfinite(got)].any())
