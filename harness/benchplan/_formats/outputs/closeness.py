"""How near an output must be to its reference, and how near it is."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from benchplan._formats.outputs.arrays import Array, StoredArray, dtype_named, is_whole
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
# Those suit values near 1. Below this magnitude, the default atol shrinks in proportion.
_SMALL = 0.1
# PlaidML's, for result.npy: rtol at `precision: low`, rtol otherwise, and atol.
_LOW_PRECISION, _HIGH_PRECISION, _PLAIDML_ATOL = 0.2, 1e-4, 2e-5

# Elements. The temporaries of so many stay in the CPU's cache.
_BLOCK = 2**16
# Where the files' orders differ, each is read in runs of about so many elements.
_RUN = 1024


def is_wider(reference: np.dtype[Any], output: np.dtype[Any]) -> bool:
    def generality(dtype: np.dtype[Any]) -> int:
        return 0 if is_whole(dtype) else 2 if dtype.kind == "c" else 1

    return reference.itemsize > output.itemsize and generality(reference) >= generality(output)


def is_narrowed(before: str, now: str) -> bool:
    """Whether an output's new dtype may have loosened its own tolerance."""
    return before != now and not is_wider(dtype_named(now), dtype_named(before))


def difference(wanted: StoredArray, got: StoredArray, allowed: Closeness) -> Difference:
    """Holds each element to |got - wanted| <= atol + rtol * |wanted|. NaN equals NaN."""
    rtol, default_atol = _default_tolerances(got.dtype, wanted.dtype)
    rtol = rtol if allowed.rtol is None else allowed.rtol
    found = Difference(rtol, allowed.atol or 0.0, allowed.mismatch)
    wide, furthest = _wide_type(wanted.dtype, got.dtype), -1.0
    # It takes another pass over the reference, which most outputs can do without.
    least_atol = functools.cache(lambda: _least_atol(wanted, got.dtype, rtol, default_atol))
    with np.errstate(all="ignore"):
        for block in paired_blocks(wanted, got):
            left, right = block.wanted.astype(wide), block.got.astype(wide)
            _note_magnitudes(found, left, right)
            if np.array_equal(left, right):
                continue
            wrong = np.flatnonzero(~np.isclose(right, left, rtol, allowed.atol or 0, True))
            left, right = left[wrong], right[wrong]
            gaps = np.nan_to_num(np.abs(right - left), nan=np.inf, posinf=np.inf)
            atols = np.full(wrong.size, allowed.atol or 0.0)
            if allowed.atol is None and default_atol and wrong.size:
                sizes = np.nan_to_num(np.abs(left), posinf=0)
                atols = np.clip(default_atol * sizes / _SMALL, least_atol(), default_atol)
                gaps[gaps <= atols + rtol * sizes] = -1
            found.count += int(np.count_nonzero(gaps >= 0))
            found.new_nonfinite += int(np.count_nonzero(~np.isfinite(right)))
            if gaps.max(initial=-1) > furthest:
                at = int(gaps.argmax())
                furthest, found.atol = gaps[at], float(atols[at])
                found.worst = block.element(int(wrong[at]))
    return found


def plaidml_difference(wanted: StoredArray, got: StoredArray, precision: str) -> Difference:
    """Holds each element to |wanted - got| <= atol + rtol * |got|. NaN never passes.

    Integers and booleans must be equal, unless `precision` is low.
    """
    found = Difference(_LOW_PRECISION if precision == "low" else _HIGH_PRECISION, _PLAIDML_ATOL, 0)
    if precision != "low" and (is_whole(wanted.dtype) or is_whole(got.dtype)):
        found.rtol = found.atol = 0.0
    wide, furthest = _wide_type(wanted.dtype, got.dtype), -1.0
    with np.errstate(all="ignore"):
        for block in paired_blocks(wanted, got):
            left, right = block.wanted.astype(wide), block.got.astype(wide)
            wrong = np.flatnonzero(~np.isclose(left, right, found.rtol, found.atol))
            gaps = np.nan_to_num(np.abs(right[wrong] - left[wrong]), nan=np.inf, posinf=np.inf)
            found.count += wrong.size
            if gaps.max(initial=-1) > furthest:
                furthest, found.worst = gaps.max(), block.element(int(wrong[gaps.argmax()]))
    found.has_numbers = bool(found.count) or has_finite(wanted)
    return found


def has_nan(array: StoredArray) -> bool:
    return any(np.isnan(block.got).any() for block in paired_blocks(array, array))


def has_finite(array: StoredArray) -> bool:
    return any(np.isfinite(block.got).any() for block in paired_blocks(array, array))


def _least_atol(wanted: StoredArray, output: np.dtype[Any], rtol: float, atol: float) -> float:
    """An element near zero may be what is left of terms as large as the typical one."""
    total, count = 0.0, 0
    for block in paired_blocks(wanted, wanted):
        sizes = np.abs(block.wanted.astype(_wide_type(wanted.dtype)))
        # A few huge values, such as those of a mask, must not stand for all.
        sizes = np.minimum(sizes[np.isfinite(sizes) & (sizes > 0)], 1)
        total, count = total + float(sizes.sum()), count + sizes.size
    if not count or output.name.startswith("float8"):
        return atol
    rounding = float(np.finfo(np.float16).smallest_subnormal) if output.name == "float16" else 0
    return min(atol, max(rounding, max(atol / _SMALL, rtol) * total / count))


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
    found.has_numbers = found.has_numbers or bool(np.isfinite(wanted).any())
    found.has_nonzero = found.has_nonzero or bool(got[np.isfinite(got)].any())


class Block(NamedTuple):
    """Corresponding elements of both arrays, flat.

    They are those from `start` on, in that `order`, of the box with this `corner` and `shape`.
    """

    wanted: Array
    got: Array
    corner: Sequence[int]
    shape: Sequence[int]
    order: Literal["C", "F"] = "C"
    start: int = 0

    def element(self, position: int) -> Element:
        inside = np.unravel_index(self.start + position, self.shape, self.order)
        index = [first + int(step) for first, step in zip(self.corner, inside, strict=True)]
        return Element(index, str(self.wanted[position]), str(self.got[position]))


def paired_blocks(wanted: StoredArray, got: StoredArray) -> Iterator[Block]:
    return _in_sequence(wanted, got) if wanted.fortran == got.fortran else _in_boxes(wanted, got)


def _in_sequence(wanted: StoredArray, got: StoredArray) -> Iterator[Block]:
    corner = [0] * len(got.shape)
    with wanted.opened() as left, got.opened() as right:
        for start in range(0, got.size, _BLOCK):
            count = min(_BLOCK, got.size - start)
            elements = wanted.read(left, count), got.read(right, count)
            yield Block(*elements, corner, got.shape, "F" if got.fortran else "C", start)


def _in_boxes(wanted: StoredArray, got: StoredArray) -> Iterator[Block]:
    shape = got.shape
    box = list(map(max, _leading_run(shape), _leading_run(shape[::-1])[::-1]))
    starts = [range(0, length, step) for length, step in zip(shape, box, strict=True)]
    with _seekable(wanted) as left, _seekable(got) as right:
        for corner in itertools.product(*starts):
            sides = [
                min(step, length - first)
                for step, length, first in zip(box, shape, corner, strict=True)
            ]
            boxes = _box(wanted, left, corner, sides), _box(got, right, corner, sides)
            yield Block(boxes[0].ravel(), boxes[1].ravel(), corner, sides)


def _leading_run(shape: Sequence[int]) -> list[int]:
    """Returns the sides of a box that holds one run along the first axes."""
    sides: list[int] = []
    for length in shape:
        sides.append(max(1, min(length, _RUN // math.prod(sides))))
    return sides


def _box(array: StoredArray, stream: IO[Any], corner: Sequence[int], sides: Sequence[int]) -> Array:
    shape = array.shape
    if array.fortran:  # The file holds the transposed array, in C order.
        shape, corner, sides = shape[::-1], corner[::-1], sides[::-1]
    # From this axis on, the box's elements lie next to each other.
    joined = max((axis for axis, side in enumerate(sides) if side < shape[axis]), default=0)
    outer = [*sides[:joined], *[1] * (len(shape) - joined)]
    firsts = np.indices(outer).reshape(len(shape), -1) + np.reshape(corner, (-1, 1))
    run_bytes = math.prod(sides[joined:]) * array.dtype.itemsize
    runs = []
    with array.reading():
        for first in np.ravel_multi_index(tuple(firsts), shape).tolist():
            stream.seek(array.offset + first * array.dtype.itemsize)
            runs.append(stream.read(run_bytes))
        box = np.frombuffer(b"".join(runs), array.dtype).reshape(sides)
    return box.T if array.fortran else box


@contextlib.contextmanager
def _seekable(array: StoredArray) -> Iterator[IO[Any]]:
    """An archive's member is read from its start again for each step back, so it is copied."""
    with array.opened() as stream:
        if array.member is None:
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            copy.seek(array.offset)
            with array.reading():
                shutil.copyfileobj(stream, copy)
            yield copy
