"""Writes one array as a .safetensors file."""

from __future__ import annotations

import json
from typing import BinaryIO, Iterable, NamedTuple

LENGTH_BYTES = 8
# By NumPy's and PyTorch's name. C128 is our own addition.
CODES = {
    "bool": "BOOL",
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2": "F8_E5M2",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
    "complex64": "C64",
    "complex128": "C128",
}


class Tensor(NamedTuple):
    """`chunks` are its `bytes`, little-endian and in C order. They can be taken only once."""

    dtype: str
    shape: list[int]
    bytes: int
    chunks: Iterable[memoryview]


def write(stream: BinaryIO, name: str, tensor: Tensor) -> None:
    entry = {"dtype": CODES[tensor.dtype], "shape": tensor.shape, "data_offsets": [0, tensor.bytes]}
    header = json.dumps({name: entry}).encode()
    header += b" " * (-len(header) % LENGTH_BYTES)  # Other readers want the data aligned.
    stream.write(len(header).to_bytes(LENGTH_BYTES, "little") + header)
    for chunk in tensor.chunks:
        stream.write(chunk)
