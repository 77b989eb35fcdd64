"""The tensors that each kernel is measured on."""

from __future__ import annotations

import math

import numpy as np

from minikernels.backend import Tensor

_BATCH = -1

SHAPES: dict[str, list[tuple[int, ...]]] = {
    "attention": [(_BATCH, 80, 32)] * 3,
    "conv2d": [(_BATCH, 18, 18, 16), (3, 3, 16, 32)],
    "matmul": [(_BATCH, 128, 128), (128, 128)],
}


def arguments(kernel: str, batch_size: int) -> list[Tensor]:
    return [
        noise(tuple(batch_size if size == _BATCH else size for size in shape), seed)
        for seed, shape in enumerate(SHAPES[kernel], start=1)
    ]


def noise(shape: tuple[int, ...], seed: int) -> Tensor:
    """Values in [-0.5, 0.5), the same everywhere: NumPy's generators may change between versions.

    Each is a hash of its index, cut to the 24 bits that a float32 holds exactly.
    """
    bits = np.arange(math.prod(shape), dtype=np.uint32) + np.uint32(seed << 24)
    for _ in range(3):
        bits = (bits ^ (bits >> np.uint32(15))) * np.uint32(2654435761)
    fractions = (bits >> np.uint32(8)).astype(np.float32) / np.float32(1 << 24)
    return (fractions - np.float32(0.5)).reshape(shape)
