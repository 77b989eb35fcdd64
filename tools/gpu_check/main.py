"""Checks discovery, leases, telemetry and timing on a real card, and writes one file of figures.

Run it with a Python that has PyTorch and Triton. It needs no network, conda or Bazel.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
# What the runner imports for these cases, by distribution. tools/lib/requirements.txt pins them.
_LIBRARIES = {
    "msgspec": "msgspec",
    "nvidia-ml-py": "pynvml",
    "packaging": "packaging",
    "PyYAML": "yaml",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/gpu-check", description=__doc__)
    parser.add_argument("--wheels", type=Path, metavar="DIR", help="what --fetch filled")
    parser.add_argument("--out", type=Path, default=Path("gpu-check.json"), metavar="FILE")
    parser.add_argument("--cpu", action="store_true", help="take the same steps without a card")
    parser.add_argument("--quick", action="store_true", help="too few pairs to catch a slowdown")
    parser.add_argument(
        "--fetch",
        type=Path,
        metavar="DIR",
        help="only download the wheels into DIR",
    )
    parser.add_argument(
        "--python-version",
        default="3.12",
        metavar="X.Y",
        help="for --fetch (default: 3.12)",
    )
    args = parser.parse_args()
    if args.fetch:
        return _fetch(args.fetch, args.python_version)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as name:
        folder = Path(name)
        if missing := _make_importable(args.wheels, folder / "libraries"):
            parser.error(f"cannot import {missing}; fill a folder with --fetch, and pass --wheels")
        from gpu_check.steps import check

        figures = check(folder, args.cpu, args.quick)
    args.out.write_text(json.dumps(figures, indent=1) + "\n")
    print(f"Wrote {args.out}")
    return int(bool(figures["failed"]))


def _fetch(folder: Path, python_version: str) -> int:
    pins = (ROOT / "tools/lib/requirements.txt").read_text().splitlines()
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--dest", str(folder), "--python-version", python_version]
    command += [f"--platform=manylinux{glibc}_{os.uname().machine}" for glibc in ("2014", "_2_28")]
    return subprocess.call([*command, *(p for p in pins if p.partition("==")[0] in _LIBRARIES)])


def _make_importable(wheels: Path | None, target: Path) -> str:
    """Unpacks the wheels, which needs no pip. Returns the libraries that are still missing."""
    target.mkdir()
    for wheel in wheels.glob("*.whl") if wheels else ():
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(target)
    paths = [str(ROOT / "harness"), str(target)]
    sys.path[:0] = paths
    os.environ["PYTHONPATH"] = ":".join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    missing = []
    for distribution, module in _LIBRARIES.items():
        try:
            __import__(module)
        except ImportError:
            missing.append(distribution)
    return ", ".join(missing)
