"""Times one operator, and has its results checked: benchmark.py OPERATOR DTYPE SHAPE."""

import sys

import kernels
import torch

from benchplan import bench

OPERATOR, DTYPE, SHAPE = sys.argv[1:]
ROWS, COLUMNS = map(int, SHAPE.split("x"))


def randn(*shape):
    return torch.randn(*shape, dtype=getattr(torch, DTYPE))


def exact_softmax(x):
    return torch.softmax(x.double(), -1)


def exact_rms_norm(x, weight):
    scales = torch.rsqrt(x.double().square().mean(-1) + 1e-6)
    return x * scales[:, None] * weight, scales


def exact_swiglu(gate, up):
    return torch.nn.functional.silu(gate.double()) * up


MATRIX, ROW = (ROWS, COLUMNS), (COLUMNS,)
reference, shapes = {
    "softmax": (exact_softmax, [MATRIX]),
    "rms_norm": (exact_rms_norm, [MATRIX, ROW]),
    "swiglu": (exact_swiglu, [MATRIX, MATRIX]),
}[OPERATOR]

torch.manual_seed(0)
bench.time(
    OPERATOR,
    getattr(kernels, OPERATOR),
    setup=lambda: tuple(randn(*shape) for shape in shapes),
    reference=reference,
    bytes=(shapes.count(MATRIX) + 1) * randn(*MATRIX).nbytes,
)
