"""Measures the time and memory that judging a huge output against its golden takes."""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from benchplan.bench._safetensors import Tensor
from benchplan.bench._safetensors import write as write_safetensors

_COLUMNS = 25_000
_LAYOUTS = [
    ("result.npy", False),
    ("result.npy", True),
    ("outputs/y.safetensors", False),
    ("outputs/y.npz", False),
    ("outputs/y.npz", True),
]
_PLAN = """
PLATFORMS: {cpu: {}}
SUITES: {s: {platforms: [cpu], runner: unused, compare: outputs, outputs: %s, workloads: [w]}}
"""
# NumPy reports its arrays to tracemalloc. VmHWM, unlike ru_maxrss, starts afresh at exec.
_JUDGE = """
import json, os, sys, tracemalloc
tracemalloc.start()
from benchplan._cli.main import main
os.chdir(sys.argv[1])
code = main(["judge", "plan.yml", "s/w/cpu", "--results", "new"])
resident = next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
json.dump([tracemalloc.get_traced_memory()[1], resident * 1024], sys.stderr)
sys.exit(code)
"""


def _lines(rows: int, fortran: bool) -> Iterator[memoryview]:
    """Each element is the sum of its indices, whichever way the file is laid out."""
    count, length = (_COLUMNS, rows) if fortran else (rows, _COLUMNS)
    line = np.arange(length, dtype="<f4")
    return ((line + index).data for index in range(count))


def _write_npy(stream: IO[bytes], rows: int, fortran: bool) -> None:
    header = {"descr": "<f4", "fortran_order": fortran, "shape": (rows, _COLUMNS)}
    np.lib.format.write_array_header_1_0(stream, header)
    stream.writelines(_lines(rows, fortran))


def _write_output(path: Path, rows: int, fortran: bool = False) -> None:
    path.parent.mkdir(parents=True)
    with path.open("wb") as stream:
        if path.suffix == ".npy":
            _write_npy(stream, rows, fortran)
        elif path.suffix == ".npz":
            with zipfile.ZipFile(stream, "w") as archive:  # noqa: SIM117
                with archive.open("y.npy", "w", force_zip64=True) as member:
                    _write_npy(member, rows, fortran)
        else:
            tensor = Tensor("float32", [rows, _COLUMNS], 4 * rows * _COLUMNS, _lines(rows, False))
            write_safetensors(stream, "y", tensor)


def measure(
    megabytes: int = 1000, file: str = "outputs/y.safetensors", fortran: bool = False
) -> dict[str, float]:
    """`fortran` stores the result in the other memory order than the golden."""
    rows, is_named = megabytes * 10**6 // (4 * _COLUMNS), file != "result.npy"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plan.yml").write_text(_PLAN % ("yes" if is_named else "no"))
        _write_output(Path(folder, "golden/s/w/cpu/BATCH_SIZE=0", file), rows)
        _write_output(Path(folder, "new", file), rows, fortran)
        Path(folder, "new/result.json").write_text("{}")
        started = time.perf_counter()
        command = [sys.executable, "-c", _JUDGE, folder]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
    if done.returncode:
        raise SystemExit(f"equal outputs did not pass:\n{done.stdout}{done.stderr}")
    heap, resident = json.loads(done.stderr)
    return {"heap_mb": heap / 1e6, "resident_mb": resident / 1e6, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="size of each array")
    megabytes = parser.parse_args().megabytes
    for file, fortran in _LAYOUTS:
        figures = measure(megabytes, file, fortran)
        title = f"{file}, Fortran against C order" if fortran else file
        print(
            f"{megabytes} MB, {title:40} {figures['seconds']:5.1f} s, "
            f"{figures['heap_mb']:4.0f} MB heap, {figures['resident_mb']:4.0f} MB resident"
        )


if __name__ == "__main__":
    main()
