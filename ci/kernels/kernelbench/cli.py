"""Times one kernel on one back end, and writes its outputs to result.npy."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchplan import bench
from kernelbench import inputs, released
from minikernels import backend

# Keeps a golden under 10 KB at any batch size.
_KEPT_OUTPUTS = 1000


def main(argv: Sequence[str] | None = None) -> None:
    args = _parse(argv)
    outputs = args.results / "result.npy"
    args.results.mkdir(parents=True, exist_ok=True)
    outputs.unlink(missing_ok=True)
    load = released.load if args.released else backend.load
    function = getattr(load(args.backend, args.device_type), args.kernel)
    tensors = inputs.arguments(args.kernel, args.batch_size)
    bench.time(args.kernel, lambda: function(*tensors), items=args.batch_size)
    out = function(*tensors)
    np.save(outputs, out.ravel()[np.arange(_KEPT_OUTPUTS) * (out.size - 1) // (_KEPT_OUTPUTS - 1)])


def _parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="kernelbench", description=__doc__)
    parser.add_argument("kernel", choices=inputs.SHAPES, help="what to time")
    parser.add_argument("--backend", choices=backend.NAMES, required=True, help="implementation")
    parser.add_argument(
        "--device-type", choices=backend.DEVICE_TYPES, default="cpu", help="default: cpu"
    )
    parser.add_argument("--released", action="store_true", help="use the last release's kernels")
    parser.add_argument("--batch-size", type=int, required=True, help="examples per call")
    parser.add_argument("--results", type=Path, required=True, help="folder to write to")
    args = parser.parse_args(argv)
    if args.batch_size < 1:
        parser.error(f"--batch-size must be 1 or more, not {args.batch_size}")
    return args
