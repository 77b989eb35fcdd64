"""A kernel in Triton, beside PyTorch's own."""

from typing import Any

import torch
import triton
import triton.language as tl

_BLOCK = 1024


@triton.jit
def _add(left, right, total, count, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    inside = places < count
    value = tl.load(left + places, mask=inside) + tl.load(right + places, mask=inside)
    tl.store(total + places, value, mask=inside)


def add(left: Any, right: Any) -> Any:
    total = torch.empty_like(left)
    _add[(triton.cdiv(total.numel(), _BLOCK),)](left, right, total, total.numel(), block=_BLOCK)
    return total
