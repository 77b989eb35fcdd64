"""The plans that the steps run, and the time that they have."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._devices.pool import find_pool
from benchplan._model.case import Case
from benchplan._model.report import REPORT_FILE, Report
from benchplan._plan.loader import load_plan

Figures = dict[str, Any]

_LIMIT_SECONDS = 465
_TOOLS = str(Path(__file__).parents[1])
_WORKLOAD = Path(__file__).with_name("workload.py")
# It uses no card. Its span shows whether two cases held one lease at once.
_SPAN = "date +%s.%N; echo ${{BENCHPLAN_DEVICES:-cpu}}; sleep 0.5; date +%s.%N"
# A figure that varied would have each case launched many times, for a baseline.
_FIGURE = """echo '{{"execution_duration": 1}}' > "$0/result.json\""""
_HOST_VARIABLES = (
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LIBRARY_PATH",
    "CUDA_HOME",
    "CC",
    "TRITON_LIBCUDA_PATH",
)
# No one case may take the time of those that follow.
_CASE_MINUTES = 3
# Each halving of the rate takes a pair more to prove a slowdown, and each launch imports PyTorch.
_RULES = {"false_alarm_rate": 0.2}
# So coarse that the fewest pairs decide, even on a busy machine.
_QUICK_RULES = {"tolerance": "30%", "false_alarm_rate": 0.5}


class CheckFailed(Exception):
    """A step found something wrong."""


class Setting:
    """`trials` has the planted slowdown, in per cent, of each series of one kernel."""

    def __init__(self, folder: Path, cpu: bool, quick: bool, nvcc: str = "nvcc") -> None:
        self.folder, self.cpu, self.quick, self.nvcc = folder, cpu, quick, nvcc
        self.trials = [0, 200] if quick else [0] * 6 + [5, 5, 10, 10]
        self.kernels = ["softmax"] if quick else ["matmul", "softmax", "add"]
        self._deadline = time.monotonic() + _LIMIT_SECONDS
        script = ["-c", f"{_FIGURE}; {_SPAN}", "{results}"]
        self._write_plan("span", {"runner": "sh", "args": script, "compare": "timing"})
        self._write_plan("gate", self._timed(self.workload("bench"), {}))

    @property
    def seconds_left(self) -> float:
        return max(1.0, self._deadline - time.monotonic())

    @property
    def cards(self) -> int:
        """How many a workload of `run` gets: two, if there are that many."""
        if self.cpu:
            return 0
        return min(2, len(find_pool(self.case("span").platform, 1, os.environ).devices))

    def workload(self, mode: str) -> list[str]:
        chosen = json.dumps({"kernels": self.kernels, "series": self.trials})
        return [sys.executable, str(_WORKLOAD), mode, "cpu" if self.cpu else "cuda", chosen]

    def case(self, name: str) -> Case:
        return load_plan(self.folder / f"{name}.yml", self.folder).cases[0]

    def run(self, name: str, command: list[str], variables: Mapping[str, str] = {}) -> Report:
        """Compares a bench workload's treatment with its control."""
        cards = {"device_count": self.cards} if self.cards else {}
        self._write_plan(name, {**self._timed(command, variables), **cards})
        return self.finish(self.start(name, f"{name}-out"), f"{name}-out")

    def start(self, name: str, out: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "benchplan", "run", f"{name}.yml"]
        command += [f"check/{name}/here", "--out", out]
        return subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)

    def finish(self, process: subprocess.Popen[bytes], out: str) -> Report:
        try:
            process.wait(self.seconds_left)
        except subprocess.TimeoutExpired:
            process.terminate()  # It still writes its report.
            process.wait()
        for file in (self.folder / out).rglob(REPORT_FILE):
            return Report.from_json(json.loads(file.read_bytes()))
        raise InputError(f"benchplan run exited with {process.returncode}, and left no report")

    def _timed(self, command: list[str], own: Mapping[str, str]) -> dict[str, object]:
        # The runner hides the user's own site-packages, and the host's variables.
        found = filter(None, map(importlib.util.find_spec, ("torch", "triton")))
        sites = {str(Path(spec.origin).parents[1]) for spec in found if spec.origin}
        variables = {name: os.environ[name] for name in _HOST_VARIABLES if name in os.environ}
        variables |= {"PYTHONPATH": ":".join([_TOOLS, *sorted(sites)]), **own}
        return {
            "runner": command[0],
            "args": [_literal(word) for word in command[1:]],
            "env": {name: _literal(value) for name, value in variables.items()},
            "format": "bench",
            "control": {},
            "timeout": _CASE_MINUTES,
            **(_QUICK_RULES if self.quick else _RULES),
        }

    def _write_plan(self, name: str, workload: Mapping[str, object]) -> None:
        suite = {"platforms": {"here": {}}, "workloads": {name: workload}}
        platform = {"accelerator": "none" if self.cpu else "nvidia"}
        plan = {"PLATFORMS": {"here": platform}, "SUITES": {"check": suite}}
        (self.folder / f"{name}.yml").write_text(json.dumps(plan))


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
