"""The kernels in OpenCL C. A call includes the copies to and from the device."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl  # type: ignore[import-not-found]

from minikernels import Tensor

# A work item computes this many neighbours along the last axis, as one `float8`.
_LANES = 8

_SOURCE = """
kernel void conv2d(global const float *images, global const float *filters, global float *out,
                   int height, int width, int inputs, int tall, int wide) {
    const int group = get_global_id(0), groups = get_global_size(0);
    const int pixel = get_global_id(1), n = get_global_id(2);
    const int y = pixel / (width - wide + 1), x = pixel % (width - wide + 1);
    float8 sum = 0;
    for (int dy = 0; dy < tall; dy++) {
        global const float *row = images + ((n * height + y + dy) * width + x) * inputs;
        for (int i = 0; i < wide * inputs; i++)
            sum += row[i] * vload8((dy * wide * inputs + i) * groups + group, filters);
    }
    vstore8(sum, (n * get_global_size(1) + pixel) * groups + group, out);
}

kernel void matmul(global const float *left, global const float *right, global float *out,
                   int inner) {
    const int group = get_global_id(0), groups = get_global_size(0);
    const int row = get_global_id(2) * get_global_size(1) + get_global_id(1);
    float8 sum = 0;
    for (int i = 0; i < inner; i++)
        sum += left[row * inner + i] * vload8(i * groups + group, right);
    vstore8(sum, row * groups + group, out);
}

// The softmax is taken online, rescaling as the peak rises, so the scores are never stored.
kernel void attention(global const float *queries, global const float *keys,
                      global const float *values, global float *out) {
    const int group = get_global_id(0), groups = get_global_size(0);
    const int tokens = get_global_size(1), first = get_global_id(2) * tokens;
    const int query = first + get_global_id(1);
    const float scale = rsqrt(8.0f * groups);
    float peak = -INFINITY, total = 0;
    float8 sum = 0;
    for (int key = first; key < first + tokens; key++) {
        float8 products = 0;
        for (int i = 0; i < groups; i++)
            products += vload8(query * groups + i, queries) * vload8(key * groups + i, keys);
        const float score = scale * dot(products.lo + products.hi, (float4)1);
        if (score > peak) {
            const float shrink = exp(peak - score);
            sum *= shrink;
            total *= shrink;
            peak = score;
        }
        const float weight = exp(score - peak);
        sum += weight * vload8(key * groups + group, values);
        total += weight;
    }
    vstore8(sum / total, query * groups + group, out);
}
"""


class OpenCL:
    def __init__(self, device_type: str) -> None:
        self._context = cl.Context([_first_device(device_type)])
        self._queue = cl.CommandQueue(self._context)
        program = cl.Program(self._context, _SOURCE).build()
        self._kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}

    def conv2d(self, images: Tensor, filters: Tensor) -> Tensor:
        batch, height, width, inputs = images.shape
        tall, wide, _, outputs = filters.shape
        shape = (batch, height - tall + 1, width - wide + 1, outputs)
        return self._run("conv2d", shape, [images, filters], [height, width, inputs, tall, wide])

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        batch, rows, inner = left.shape
        return self._run("matmul", (batch, rows, right.shape[1]), [left, right], [inner])

    def attention(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return self._run("attention", queries.shape, [queries, keys, values], [])

    def _run(
        self, name: str, shape: tuple[int, ...], tensors: list[Tensor], sizes: list[int]
    ) -> Tensor:
        """Launches over (groups of lanes, the middle axes, batch)."""
        if shape[-1] % _LANES:
            raise ValueError(f"{name}: the last axis is {shape[-1]}, not a multiple of {_LANES}")
        out = np.empty(shape, np.float32)
        upload = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        sources = [
            cl.Buffer(self._context, upload, hostbuf=np.ascontiguousarray(tensor))
            for tensor in tensors
        ]
        target = cl.Buffer(self._context, cl.mem_flags.WRITE_ONLY, out.nbytes)
        grid = (shape[-1] // _LANES, int(np.prod(shape[1:-1])), shape[0])
        self._kernels[name](self._queue, grid, None, *sources, target, *map(np.int32, sizes))
        cl.enqueue_copy(self._queue, out, target)
        return out


def _first_device(device_type: str) -> Any:
    try:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error as error:
        raise RuntimeError(f"no OpenCL {device_type} device: {error}") from error
    for device in devices:
        if device.type & getattr(cl.device_type, device_type.upper()):
            return device
    found = ", ".join(device.name for device in devices) or "none"
    raise RuntimeError(f"no OpenCL {device_type} device; found: {found}")
