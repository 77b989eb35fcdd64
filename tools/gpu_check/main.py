"""Checks discovery, leases, telemetry and timing on a real card, and writes one file of figures.

Run it with a Python that has PyTorch and Triton. It needs g++, and no network, conda or Bazel.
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
    parser.add_argument("--cpu", action="store_true", help="use the CPU and a stand-in for a card")
    parser.add_argument("--quick", action="store_true", help="plant fewer and larger slowdowns")
    parser.add_argument("--nvcc", metavar="FILE", help="use this one, and do not fetch ours")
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
        return _fetch(args.fetch, args.python_version, with_nvcc=not args.nvcc)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as name:
        folder = Path(name)
        if missing := _make_importable(args.wheels, folder / "libraries"):
            parser.error(f"cannot import {missing}; fill a folder with --fetch, and pass --wheels")
        from gpu_check.steps import check

        nvcc = args.nvcc or str(folder / "libraries/nvidia/cu13/bin/nvcc")
        figures = check(folder, args.cpu, args.quick, nvcc)
    args.out.write_text(json.dumps(figures, indent=1) + "\n")
    print(f"Wrote {args.out}")
    return int(bool(figures["failed"]))


def _fetch(folder: Path, python_version: str, with_nvcc: bool) -> int:
    pins = (ROOT / "tools/lib/requirements.txt").read_text().splitlines()
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += ["--dest", str(folder), "--python-version", python_version]
    command += [f"--platform=manylinux{glibc}_{os.uname().machine}" for glibc in ("2014", "_2_28")]
    code = subprocess.call([*command, *(p for p in pins if p.partition("==")[0] in _LIBRARIES)])
    if code or not with_nvcc:
        return code
    return subprocess.call([*command, "--no-deps", "--requirement", ROOT / "tools/lib/nvcc.txt"])


def _make_importable(wheels: Path | None, target: Path) -> str:
    """Unpacks the wheels, which needs no pip. Returns the libraries that are still missing."""
    target.mkdir()
    for wheel in wheels.glob("*.whl") if wheels else ():
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                os.chmod(archive.extract(member, target), 0o755)  # ZipFile drops the modes.
    paths = [str(ROOT / "harness"), str(ROOT / "tools"), str(target)]
    sys.path[:0] = paths
    os.environ["PYTHONPATH"] = ":".join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    missing = []
    for distribution, module in _LIBRARIES.items():
        try:
            __import__(module)
        except ImportError:
            missing.append(distribution)
    return ", ".join(missing)
