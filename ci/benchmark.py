"""Times and checks one kernel of minikernels: benchmark.py KERNEL BACKEND DEVICE_TYPE."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchplan import bench
from minikernels.opencl import OpenCL
from minikernels.vectorised import Vectorised

Array = NDArray[Any]


def attention(queries: Array, keys: Array, values: Array) -> Any:
    weights = np.exp(np.einsum("nqf,nkf->nqk", queries, keys) / queries.shape[2] ** 0.5)
    return np.einsum("nqk,nkf->nqf", weights / weights.sum(axis=2, keepdims=True), values)


def conv2d(images: Array, filters: Array) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(images, filters.shape[:2], axis=(1, 2))
    return np.einsum("nyxihw,hwio->nyxo", windows, filters)


def matmul(left: Array, right: Array) -> Any:
    return np.einsum("nri,ic->nrc", left, right)


# Each kernel's definition, and the shapes of its arguments.
KERNELS: dict[str, tuple[Any, list[tuple[int, ...]]]] = {
    "attention": (attention, [(2, 80, 32)] * 3),
    "conv2d": (conv2d, [(2, 18, 18, 16), (3, 3, 16, 32)]),
    "matmul": (matmul, [(2, 128, 128), (128, 128)]),
}


def main(kernel: str, backend: str, device_type: str) -> None:
    definition, shapes = KERNELS[kernel]
    kernels = OpenCL(device_type) if backend == "opencl" else Vectorised()
    random = np.random.default_rng(0)
    bench.time(
        kernel,
        getattr(kernels, kernel),
        setup=lambda: tuple(random.random(shape, np.float32) - 0.5 for shape in shapes),
        reference=lambda *tensors: definition(*(item.astype(np.float64) for item in tensors)),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
