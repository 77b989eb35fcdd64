"""Registers the C++ kernels as the operators `torch.ops.kernels.*`.

They are called through a C interface, so the build needs none of PyTorch's headers.
"""

import ctypes
from pathlib import Path

import torch
from torch import Tensor

_KERNELS = ctypes.CDLL(str(Path(__file__).with_name("libkernels.so")))
_DTYPES = {torch.float32: "float32", torch.bfloat16: "bfloat16"}


def _launch(name: str, x: Tensor, *others: Tensor) -> None:
    if x.dtype not in _DTYPES or x.ndim != 2 or not x.shape[1]:
        raise ValueError(f"{name} takes a float32 or bfloat16 matrix, not {x.dtype} {x.shape}")
    if not all(tensor.is_contiguous() for tensor in (x, *others)):
        raise ValueError(f"{name} takes only contiguous tensors")
    pointers = [ctypes.c_void_p(tensor.data_ptr()) for tensor in (x, *others)]
    getattr(_KERNELS, f"{name}_{_DTYPES[x.dtype]}")(*pointers, *map(ctypes.c_int64, x.shape))


def _softmax(x: Tensor) -> Tensor:
    y = torch.empty_like(x)
    _launch("softmax", x, y)
    return y


def _rms_norm(x: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    if (weight.dtype, weight.shape) != (x.dtype, x.shape[1:]):
        raise ValueError("rms_norm takes one weight for each column, of the matrix's dtype")
    y, scales = torch.empty_like(x), torch.empty(len(x), dtype=torch.float32)
    _launch("rms_norm", x, weight, y, scales)
    return y, scales


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    if (up.dtype, up.shape) != (gate.dtype, gate.shape):
        raise ValueError("swiglu takes two matrices of one dtype and shape")
    y = torch.empty_like(gate)
    _launch("swiglu", gate, up, y)
    return y


_LIBRARY = torch.library.Library("kernels", "DEF")
for _schema, _function in {
    "softmax(Tensor x) -> Tensor": _softmax,
    "rms_norm(Tensor x, Tensor weight) -> (Tensor, Tensor)": _rms_norm,
    "swiglu(Tensor gate, Tensor up) -> Tensor": _swiglu,
}.items():
    _LIBRARY.impl(_LIBRARY.define(_schema), _function, "CPU")

softmax = torch.ops.kernels.softmax
rms_norm = torch.ops.kernels.rms_norm
swiglu = torch.ops.kernels.swiglu
