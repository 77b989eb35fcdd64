"""Times one operator, and hands its results to the runner: benchmark.py OPERATOR DTYPE SHAPE."""

import sys

import kernels
import torch

from benchplan import bench


def softmax(x):
    bench.time("softmax", lambda: kernels.softmax(x), bytes=2 * x.nbytes)
    bench.output("softmax", kernels.softmax(x), reference=torch.softmax(x.double(), -1))


def rms_norm(x):
    weight = torch.randn_like(x[0])
    bench.time("rms_norm", lambda: kernels.rms_norm(x, weight), bytes=2 * x.nbytes)
    y, scales = kernels.rms_norm(x, weight)
    exact_scales = torch.rsqrt(x.double().square().mean(-1) + 1e-6)
    bench.output("rms_norm", y, reference=x * exact_scales[:, None] * weight)
    bench.output("scales", scales, reference=exact_scales)


def swiglu(gate):
    up = torch.randn_like(gate)
    bench.time("swiglu", lambda: kernels.swiglu(gate, up), bytes=3 * gate.nbytes)
    exact = torch.nn.functional.silu(gate.double()) * up
    bench.output("swiglu", kernels.swiglu(gate, up), reference=exact)


OPERATORS = {"softmax": softmax, "rms_norm": rms_norm, "swiglu": swiglu}

if __name__ == "__main__":
    operator, dtype, shape = sys.argv[1:]
    torch.manual_seed(0)
    OPERATORS[operator](torch.randn(*map(int, shape.split("x")), dtype=getattr(torch, dtype)))
