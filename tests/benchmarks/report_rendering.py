"""Measures `benchplan report` on 5,000 cases: python -m tests.benchmarks.report_rendering"""

from __future__ import annotations

import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchplan._model.case_id import CaseId
from benchplan._model.report import REPORT_FILE, Report
from benchplan._model.series import Series
from benchplan._model.verdict import Comparison, Finding

WORKLOADS = 250
PLATFORMS = [
    f"keras-{engine}-ocl-gpu{device}" for engine in ("plaid", "stripe") for device in range(10)
]
PAIRS = 20
MAX_SECONDS = 10
MAX_MEGABYTES = 500


def synthetic_reports(workloads: int, platforms: list[str], slow_share: float) -> Iterator[Report]:
    """Yields cases timed against a control, with samples, logs and environments."""
    chance = random.Random(0)
    for number in range(workloads):
        size = 10 ** chance.uniform(-3, -1)
        for platform in platforms:
            slow = chance.random() < slow_share
            control_time = size * chance.uniform(0.5, 2)
            slowdown = chance.uniform(1.15, 1.6) if slow else chance.uniform(0.97, 1.02)
            control = [control_time * chance.gauss(1, 0.02) for _ in range(PAIRS)]
            values = [control_time * slowdown * chance.gauss(1, 0.02) for _ in range(PAIRS)]
            current, reference = statistics.median(values), statistics.median(control)
            label = f"//ci:infer/model{number:03}/{platform}"
            message = f"{slowdown - 1:.0%} slower than the control; the tolerance is 5%"
            comparison = Comparison("time", "slower" if slow else "same", {}, "s", current)
            comparison.reference, comparison.control_values = reference, control
            comparison.slowdown, comparison.pairs = slowdown, PAIRS
            comparison.interval = [slowdown * 0.96, slowdown * 1.04]
            yield Report(
                CaseId("infer", f"model{number:03}", platform),
                status="FAIL" if slow else "PASS",
                label=label,
                started="2024-05-17T09:30:00+00:00",
                elapsed=chance.uniform(5, 60),
                findings=[Finding("failure", "performance", message)] if slow else [],
                ratio=1 / slowdown,
                interval=[0.96 / slowdown, 1.04 / slowdown],
                efficiency=size / current,
                compile_duration=chance.uniform(1, 30),
                execution_duration=current,
                reference_duration=reference,
                false_alarm_rate=1e-5,
                series=[Series("time", {}, "s", values, {"p50": current}, PAIRS)],
                comparisons=[comparison],
                command=["plaidbench", "--examples", "1024", "keras", f"model{number:03}"],
                env={"PLAIDML_EXPERIMENTAL": "0", "PLAIDML_USE_STRIPE": "1"},
                reproduce=f"bazel run {label}",
                log_tail="".join(f"launch {n}: {value} s\n" for n, value in enumerate(values)),
                host={"hostname": "worker-1", "system": "Linux", "cores": "16"},
                packages={f"package{n}": "1.0.0" for n in range(40)},
            )


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        results, out = Path(name, "results"), Path(name, "out")
        for report in synthetic_reports(WORKLOADS, PLATFORMS, slow_share=0.05):
            (results / report.folder).mkdir(parents=True)
            (results / report.folder / REPORT_FILE).write_text(json.dumps(report.to_json()))
        command = [sys.executable, "-m", "benchplan", "report", str(results), "--out", str(out)]
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        seconds = time.perf_counter() - start
        cases = sum(json.loads((out / "results.json").read_text())["counts"].values())
        page = (out / "report.html").stat().st_size / 1e6
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = usage.ru_maxrss * 1024 / 1e6
    print(
        f"{cases:,} cases: {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), "
        f"{megabytes:.0f} MB at the peak, a page of {page:.0f} MB"
    )
    return int(seconds > MAX_SECONDS or megabytes > MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main())
