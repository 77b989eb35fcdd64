"""Measures the time and memory that reading a huge observer log takes."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchplan._model.series import MAX_SAMPLES

_RECORD = 'PyTorchObserver {"type": "NET", "metric": "latency", "unit": "ms", "value": %d.5}\n'
NOISE = "step done; " * 9 + "\n"


def write_log(path: Path, size: int, samples: int, noise: str) -> None:
    filler = noise * (max(0, size // samples - len(_RECORD)) // len(noise))
    with path.open("w") as stream:
        for index in range(samples):
            stream.write(f"{filler}\n{_RECORD % (index % 997 + 1)}")


def measure(path: Path) -> dict[str, float]:
    """Peak resident memory is an upper bound on the heap."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "benchplan", "read", str(path), "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"benchplan read ended with status {status}")
    elapsed, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return {"seconds": elapsed, "cpu_seconds": cpu, "resident_mb": usage.ru_maxrss / 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000, help="size of each log")
    size = parser.parse_args().megabytes * 10**6
    logs = {
        "1,000 samples among short lines": (1000, NOISE),
        "1,000,000 samples, the limit": (MAX_SAMPLES, NOISE),
        "100 samples among 10 MB lines": (100, "."),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "workload.log")
        for title, (samples, noise) in logs.items():
            write_log(path, size, samples, noise)
            cost = "{seconds:5.1f} s, {cpu_seconds:5.1f} CPU s, {resident_mb:4.0f} MB peak"
            print(f"{title:32} {path.stat().st_size / 1e6:5.0f} MB:", cost.format(**measure(path)))


if __name__ == "__main__":
    main()
