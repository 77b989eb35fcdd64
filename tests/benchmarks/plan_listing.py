"""Times `benchplan list` on plans of 10,000 cases, start-up included.

Exits 1 beyond 2 s, or if the plan with a matrix is slower than the one that is written out.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CASES = 10_000
TARGET_SECONDS = 2.0
RUNS = 5


def plan_text(workloads: int, platforms: int, batch_sizes: int, matrix: bool = False) -> str:
    """With `matrix`, two axes take the place of the batch sizes."""
    names = [f"cpu{number}" for number in range(platforms)]
    sizes = f"params: {{nightly: {{batch_sizes: {list(range(1, batch_sizes + 1))}}}}}"
    axes = f"matrix: {{n: {list(range(1, batch_sizes // 2 + 1))}, dtype: [float32, bfloat16]}}"
    size = "{n}:{dtype}" if matrix else "{batch_size}"
    lines = [
        "VARIANTS: {linux: {arch: manylinux1_x86_64}}",
        "PLATFORMS:",
        *(f"  {name}: {{variant: linux}}" for name in names),
        "SUITES:",
        "  infer:",
        "    platforms:",
        *(f"      {name}: {{pipelines: [nightly]}}" for name in names),
        f"    {axes if matrix else sizes}",
        "    runner: bench",
        "    wheels: ['kernels-{version}-py3-none-{arch}.whl']",
        f"    prepend_args: [--results, '{{results}}', --size, '{size}']",
        "    workloads:",
    ]
    for number in range(workloads):
        lines += [
            f"      model{number}:",
            f"        args: ['{{workload}}', --seed, {number}]",
            "        precision: low",
            "        timeout: 5",
        ]
    return "\n".join(lines) + "\n"


def seconds_to_list(plan: Path, *flags: str) -> float:
    command = [sys.executable, "-m", "benchplan", "list", str(plan), *flags]
    start = time.perf_counter()
    output = subprocess.run(command, check=True, capture_output=True).stdout
    elapsed = time.perf_counter() - start
    if output.count(b"infer") != CASES:
        raise SystemExit(f"{plan} did not list {CASES} cases")
    return elapsed


def main() -> int:
    texts = {
        "10,000 workloads": plan_text(CASES, 1, 1),
        "250 workloads, 10 platforms, 4 batch sizes": plan_text(250, 10, 4),
        "250 workloads, 10 platforms, a matrix of 2 by 2": plan_text(250, 10, 4, matrix=True),
    }
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        plans = [Path(folder, f"plan{number}.yml") for number in range(len(texts))]
        for plan, text in zip(plans, texts.values(), strict=True):
            plan.write_text(text)
        for flags in ([], ["--json"]):
            # In turn, so that a change in the machine's load meets them all.
            runs = [[seconds_to_list(plan, *flags) for plan in plans] for _ in range(RUNS)]
            medians = [statistics.median(column) for column in zip(*runs, strict=True)]
            for name, median in zip(texts, medians, strict=True):
                share = median / medians[0]
                print(f"{name:50} list {' '.join(flags):6}  {median:.2f} s  {share:.2f}x the first")
            missed |= max(medians) > TARGET_SECONDS or medians[-1] > medians[0]
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
