"""Compares result.npy, the one output of PlaidML's format, by the rule of `precision`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from benchplan._formats.outputs.arrays import Array, ArrayError, StoredArray, is_whole, read_npy
from benchplan._formats.outputs.closeness import has_finite, paired_blocks
from benchplan._model.observation import Mismatch, OutputReference, OutputSummary

_ABSOLUTE_TOLERANCE = 2e-5
_HIGH_PRECISION, _LOW_PRECISION = 1e-4, 0.2


def summarize_output(
    path: Path, reference: Path | None, against: OutputReference, precision: str
) -> OutputSummary:
    if not path.exists():
        message = f"the workload wrote no {path.name}; write it, or set `precision: untested`"
        return OutputSummary(against, problem=message)
    try:
        current = read_npy(path)
    except ArrayError as error:
        return OutputSummary(against, problem=str(error))
    if reference is None:
        return OutputSummary(against, current.shape)
    try:
        wanted = read_npy(reference)
    except ArrayError as error:
        return OutputSummary(against, current.shape, reference_problem=str(error))
    found = _mismatch(wanted, current, precision) if wanted.shape == current.shape else None
    if wanted.size and not found and not has_finite(wanted):
        problem = f"{path.name} cannot be judged: the {against} has no finite element"
        return OutputSummary(against, current.shape, reference_problem=problem)
    return OutputSummary(against, current.shape, reference_shape=wanted.shape, mismatch=found)


def _mismatch(wanted: StoredArray, current: StoredArray, precision: str) -> Mismatch | None:
    """Holds `current` to |wanted - current| <= atol + rtol * |current|. NaN never passes.

    Integers and booleans must be equal, unless `precision` is low.
    """
    exact = precision != "low" and (is_whole(wanted.dtype) or is_whole(current.dtype))
    relative = _LOW_PRECISION if precision == "low" else _HIGH_PRECISION
    rule = "exactly" if exact else f"at {'low' if precision == 'low' else 'high'} precision"
    wrong, first = 0, None
    for block in paired_blocks(wanted, current):
        left, right = block.wanted, block.got
        bad = left != right if exact else _far_apart(left, right, relative)
        if first is None and bad.any():
            position = int(bad.argmax())
            expected = f"{left[position]!s} at {block.index_of(position)}, {rule}"
            first = expected, str(right[position])
        wrong += int(bad.sum())
    return Mismatch(wrong, *first) if first else None


def _far_apart(wanted: Array, current: Array, relative: float) -> Array:
    wide = np.result_type(np.float64, wanted.dtype, current.dtype)
    with np.errstate(all="ignore"):
        close = np.isclose(wanted.astype(wide), current.astype(wide), relative, _ABSOLUTE_TOLERANCE)
    return np.asarray(~close)
