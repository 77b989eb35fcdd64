"""Sends an environment as large as PyTorch with CUDA to a worker of a real grid."""

from __future__ import annotations

import argparse
import os
import subprocess
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.scratch import remove
from tests.benchmarks.overhead_projects import serving
from tests.benchmarks.rows import Row
from tests.support.bazel import ROOT, Workspace

FILES, FILE_BYTES = 40, 10**8
_MIB = 2**20
_FLAGS = ["//ci:s/w/card", "--define=benchplan_platforms=all"]
_PLAN = """
PLATFORMS: {card: {devices: [0], pool: gpu}}
SUITES:
  s:
    platforms: {card: {pipelines: [ci]}}
    conda_env: ci/large.yml
    runner: python
    args: [ci/count.py]
    data: [ci/count.py]
    compare: no
    workloads: {w: {}}
"""
_COUNT = """
import ballast, pathlib
print(sum(path.stat().st_size for path in pathlib.Path(*ballast.__path__).glob("*.dat")))
"""


def parts(workspace: Workspace, args: argparse.Namespace) -> Iterator[Row]:
    build(workspace)
    yield send(workspace)


def build(workspace: Workspace) -> None:
    folder = workspace.root.parent
    workspace.env = {**workspace.env, "BENCHPLAN_CACHE": str(folder / "cache")}
    files = {"ci/count.py": _COUNT, ".bazelrc": (ROOT / ".bazelrc").read_text()}
    workspace.reset(_PLAN, files=files)
    wheel = _write_wheel(folder)
    with serving(wheel) as url:
        workspace.write({"ci/large.yml": f"dependencies: [python=3.12, pip: ['ballast @ {url}']]"})
        workspace.bazel("build", *_FLAGS)
    # Each copy takes 4 GB, and the grid is about to make four more.
    wheel.unlink()
    remove(folder / "cache")


def send(workspace: Workspace) -> Row:
    folder = workspace.root.parent
    grid = [str(ROOT / "tools/grid"), "--state", str(folder / "grid")]
    endpoint = subprocess.check_output([grid[0], "up", *grid[1:], "--port", "0"], text=True).strip()
    try:
        started = time.monotonic()
        workspace.test(*_FLAGS, "--config=remote", f"--remote_executor={endpoint}")
        seconds = time.monotonic() - started
    finally:
        subprocess.run([grid[0], "down", *grid[1:]], check=True)
    assert workspace.report("s/w/card")["host"]["worker"] == "gpu-0"
    arrived = int(workspace.printed("s/w/card"))
    sizes = [path.stat().st_size for path in (folder / "grid/blobs").rglob("*") if path.is_file()]
    return Row(
        f"Largest blob of an environment of {arrived / 1e9:.1f} GB, sent to a worker",
        f"{max(sizes) / _MIB:.0f} MiB",
        "",
        f"{sum(size > 100 * _MIB for size in sizes)} parts in {seconds:.0f} s",
        "at most 512 MiB",
        max(sizes) <= 512 * _MIB and arrived == FILES * FILE_BYTES,
    )


def _write_wheel(folder: Path) -> Path:
    """Its files cannot be compressed, so the archive is as large as the environment."""
    path, info = folder / "ballast-1-py3-none-any.whl", "ballast-1.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        for number in range(FILES):
            wheel.writestr(f"ballast/{number}.dat", os.urandom(FILE_BYTES))
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: ballast\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path
