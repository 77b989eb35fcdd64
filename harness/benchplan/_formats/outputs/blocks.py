"""Reads two arrays of one shape side by side, in little memory whatever their size and order."""

from __future__ import annotations

import contextlib
import itertools
import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO, Any, Literal, NamedTuple

import numpy as np

from benchplan._formats.outputs.stored import Array, StoredArray

# Elements. The temporaries of so many stay in the CPU's cache.
_BLOCK = 2**16
# Where the files' orders differ, each is read in runs of about so many elements.
_RUN = 1024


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

    def index_of(self, position: int) -> list[int]:
        inside = np.unravel_index(self.start + position, self.shape, self.order)
        return [first + int(step) for first, step in zip(self.corner, inside, strict=True)]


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
