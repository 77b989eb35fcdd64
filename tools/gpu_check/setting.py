"""The plan that the steps share, and the time that they have."""

from __future__ import annotations

import importlib.util
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchplan._base.errors import InputError
from benchplan._model.case import Case
from benchplan._model.report import REPORT_FILE, Report
from benchplan._plan.loader import load_plan

Figures = dict[str, Any]

_LIMIT_SECONDS = 465
_WORKLOAD = Path(__file__).with_name("workload.py")
# It uses no card. Its span shows whether two cases held one lease at once.
_SPAN = "date +%s.%N; echo ${{BENCHPLAN_DEVICES:-cpu}}; sleep 0.5; date +%s.%N"
_HOST_VARIABLES = ("LD_LIBRARY_PATH", "LIBRARY_PATH", "CUDA_HOME", "CC", "TRITON_LIBCUDA_PATH")


class CheckFailed(Exception):
    """A step found something wrong."""


class Setting:
    """`trials` has the planted slowdown, in per cent, of each series of one kernel."""

    def __init__(self, folder: Path, cpu: bool, quick: bool) -> None:
        self.folder, self.cpu, self.quick = folder, cpu, quick
        self.trials = [0, 5, 10] if quick else [0] * 6 + [5, 5, 10, 10]
        self.kernels = ["softmax"] if quick else ["matmul", "softmax", "add"]
        self._deadline = time.monotonic() + _LIMIT_SECONDS

    @property
    def seconds_left(self) -> float:
        return max(1.0, self._deadline - time.monotonic())

    def workload(self, mode: str) -> list[str]:
        chosen = json.dumps({"kernels": self.kernels, "series": self.trials})
        return [sys.executable, str(_WORKLOAD), mode, "cpu" if self.cpu else "cuda", chosen]

    def case(self, name: str) -> Case:
        cases = load_plan(self._write_plan(), self.folder).cases
        return next(case for case in cases if case.id.workload == name)

    def start(self, name: str, out: str) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "benchplan", "run", str(self._write_plan())]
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

    def _write_plan(self) -> Path:
        path = self.folder / "plan.yml"
        if path.exists():
            return path
        program, *arguments = self.workload("bench")
        # The runner hides the user's own site-packages, and the host's variables.
        found = filter(None, map(importlib.util.find_spec, ("torch", "triton")))
        sites = {str(Path(spec.origin).parents[1]) for spec in found if spec.origin}
        variables = {name: os.environ[name] for name in _HOST_VARIABLES if name in os.environ}
        variables["PYTHONPATH"] = ":".join(sorted(sites))
        gate = {
            "runner": program,
            "args": [_literal(word) for word in arguments],
            "env": {name: _literal(value) for name, value in variables.items()},
            "format": "bench",
            "control": {},
            "timeout": 5,
            **({"max_pairs": 2} if self.quick else {}),
        }
        span = {"runner": "sh", "args": ["-c", _SPAN], "format": "walltime", "compare": "timing"}
        suite = {"platforms": {"here": {}}, "workloads": {"gate": gate, "span": span}}
        platform = {"accelerator": "none" if self.cpu else "nvidia"}
        path.write_text(json.dumps({"PLATFORMS": {"here": platform}, "SUITES": {"check": suite}}))
        return path


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
