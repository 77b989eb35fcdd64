"""Runs batches under torch.profiler, when `benchplan explain` asks for that."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from benchplan.bench._channel import Fields
from benchplan.bench._pacing import Batch, RunBatch

# Names the folder for SUMMARIES, which has a line for each batch, and for the series' traces.
VARIABLE = "BENCHPLAN_TORCH_PROFILE"
SUMMARIES = "operators.jsonl"

_BATCH = "benchplan batch"
_MICROSECOND = 1e-6


def profiled(series: Fields, run: RunBatch) -> RunBatch:
    """Only a batch that has untimed calls is profiled; the runner finds its pace with others."""
    folder = os.environ.get(VARIABLE)
    if folder is None:
        return run
    trace = os.path.join(folder, f"trace-{len(os.listdir(folder))}.json")

    def run_profiled(untimed: int, timed: int, *checked: int) -> Batch:
        torch: Any = sys.modules.get("torch")
        if not (torch and untimed):
            return run(untimed, timed, *checked)
        run(0, untimed)
        with torch.profiler.profile() as profile, torch.profiler.record_function(_BATCH):
            batch = run(0, timed)
        profile.export_chrome_trace(trace)
        parts = [_part(event, timed) for event in profile.key_averages()]
        summary = {**series, "trace": os.path.basename(trace), "parts": parts}
        with open(os.path.join(folder, SUMMARIES), "a") as stream:
            print(json.dumps(summary), file=stream)
        return batch

    return run_profiled


def _part(event: Any, calls: int) -> Fields:
    on_device = event.device_type.name != "CPU"
    microseconds = event.self_cpu_time_total
    if on_device:
        # PyTorch 2.4 renamed it.
        renamed = hasattr(event, "self_device_time_total")
        microseconds = event.self_device_time_total if renamed else event.self_cuda_time_total
    return {
        "name": "" if event.key == _BATCH else event.key,
        "on_device": on_device,
        "seconds": microseconds * _MICROSECOND / calls,
        "calls": event.count / calls,
    }
