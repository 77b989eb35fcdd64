"""The kernels as whole-array NumPy operations."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minikernels import Tensor


class Vectorised:
    def conv2d(self, images: Tensor, filters: Tensor) -> Tensor:
        windows = sliding_window_view(images, filters.shape[:3], axis=(1, 2, 3))
        return np.tensordot(windows[:, :, :, 0], filters, axes=3)

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        return left @ right

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        scores = queries @ keys.transpose(0, 2, 1) / np.float32(queries.shape[2] ** 0.5)
        weights = np.exp(scores - scores.max(axis=2, keepdims=True))
        return np.asarray(weights @ values / weights.sum(axis=2, keepdims=True), np.float32)
