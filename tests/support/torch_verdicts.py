"""A workload: gives the runner seeded pairs of tensors, and stores what PyTorch says of each."""

import json
import math
import random

import torch
from torch.testing._comparison import default_tolerances

from benchplan import bench

FLOATS = [torch.float64, torch.float32, torch.float16, torch.bfloat16]
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]


def pair(dtype):
    """The errors cluster round the limit, at magnitudes on both sides of `atol`."""
    shape = random.choice([(), (1,), (5,), (2, 3)])
    wide = torch.complex128 if dtype.is_complex else torch.float64
    expected = torch.randn(shape, dtype=wide) * 10 ** random.uniform(-7, 2)
    rtol, atol = (0.03, 0) if dtype in FP8 else default_tolerances(dtype)
    size = random.choice([0, 0.5, 0.99, 1, 1.01, 2, random.uniform(0, 3)])
    actual = expected + size * (atol + rtol * expected.abs()) * torch.randn(shape).sign()
    for sides in ([actual], [expected], [actual, expected]):
        if random.random() < 0.08:
            value = random.choice(SPECIAL)
            for side in sides:
                side.view(-1)[0] = value
    if random.random() < 0.05:
        actual.zero_()
    is_wider = dtype in FLOATS[1:] and random.random() < 0.2
    return actual.to(dtype), expected if is_wider else expected.to(dtype)


def passes(actual, expected, **options):
    try:
        torch.testing.assert_close(actual, expected, **options)
    except AssertionError:
        return False
    return True


def is_close_for_its_size(actual, expected, dtype):
    """The docs' rule for the default `atol` of a small reference."""
    rtol, atol = default_tolerances(dtype)
    actual, expected = actual[expected.isfinite()], expected[expected.isfinite()]
    sizes = expected.abs()
    if not (atol and sizes.any()):
        return True
    typical = float(sizes[sizes > 0].clamp(max=1).mean())
    least = max(max(10 * atol, rtol) * typical, 2**-24 * (dtype == torch.float16))
    atols = (10 * atol * sizes).clamp(min=least).clamp(max=atol)
    return bool(((actual - expected).abs() <= atols + rtol * sizes).all())


def verdicts(actual, expected):
    """Returns PyTorch's own, then the one after each difference that the docs list."""
    dtype = actual.dtype
    found = {"plain": passes(actual, expected)}
    found["both NaN"] = passes(actual, expected, equal_nan=True)
    tolerances = dict(zip(("rtol", "atol"), default_tolerances(actual.dtype), strict=True))
    options = {"equal_nan": True, "check_dtype": False, **tolerances}
    found["wider reference"] = passes(actual, expected, **options)
    actual, expected = (
        side.to(torch.complex128 if side.is_complex() else torch.float64)
        for side in (actual, expected)
    )
    found["rounding"] = passes(actual, expected, **options)
    found["small"] = found["rounding"] and is_close_for_its_size(actual, expected, dtype)
    found["not finite"] = found["small"] and bool(expected.isfinite().any())
    has_values = [bool(side[side.isfinite()].any()) for side in (actual, expected)]
    found["all zeros"] = found["not finite"] and has_values != [False, True]
    return found


def give_awkward_tensors():
    x = torch.randn(3, 4, requires_grad=True)
    z = torch.randn(3, dtype=torch.complex64)
    plain = x.detach()
    for name, tensor, listed in [
        ("with a gradient", x * 1, plain),
        ("transposed", plain.T, plain.T.contiguous()),
        ("expanded", plain[0].expand(2, 4), plain[0].repeat(2, 1)),
        ("sparse", plain.to_sparse(), plain),
        ("conjugate", z.conj(), z.conj().resolve_conj()),
        ("integers", torch.arange(5)[1::2], torch.tensor([1, 3])),
        ("booleans", plain > 0, plain > 0),
    ]:
        bench.output(name, tensor, reference=listed.numpy().copy())


if __name__ == "__main__":
    random.seed(0)
    torch.manual_seed(0)
    give_awkward_tensors()
    said = {}
    for dtype in [*FLOATS, *FP8, torch.complex64]:
        for number in range(250):
            name, (actual, expected) = f"{dtype} {number}", pair(dtype)
            bench.output(name, actual, reference=expected)
            said[name] = verdicts(actual, expected)
    with open("verdicts.json", "w") as stream:
        json.dump(said, stream)
