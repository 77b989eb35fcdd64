"""A workspace with a one-case plan whose workload is a shell script, and ways to run it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from benchplan._devices.pool import mask_variables
from benchplan._workflows.in_place import planned

_HOST_SETTINGS = ("BUILDKITE_", "PLAIDML_", "CUDA_", "SLURM_", *mask_variables())
_PATIENCE_SECONDS = 60


def duration(seconds):
    """Returns a script line that reports `seconds` in result.json."""
    return f'echo "{{\\"execution_duration\\": {seconds}}}" > "$1/result.json"\n'


def metric(value, name="latency", unit="ms"):
    """Returns a script line that prints an observer record of the series `NET <name>`."""
    record = json.dumps({"type": "NET", "metric": name, "unit": unit, "value": str(value)})
    return 'echo "PyTorchObserver {}"\n'.format(record.replace('"', '\\"'))


def wait_until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def kinds(report):
    return [(finding["severity"], finding["kind"]) for finding in report["findings"]]


class Bench:
    """Works in the current folder. The script gets the results folder as `$1`."""

    def __init__(self, benchplan):
        self.benchplan = benchplan
        self.started = []

    def plan(self, script="", *, name="w", platform="cpu", on_platform=None, **options):
        self.case = f"s/{name}/{platform}"
        self.folder = Path("out", self.case, "BATCH_SIZE=0")
        Path("work.sh").write_text(script)
        suite = {
            "platforms": {platform: {"pipelines": ["ci"]}},
            "runner": "sh",
            "args": ["work.sh", "{results}"],
            "compare": "no",
            "timeout": 2,
            "workloads": {name: options},
        }
        plan = {"PLATFORMS": {platform: on_platform or {}}, "SUITES": {"s": suite}}
        Path("plan.yml").write_text(json.dumps(plan, ensure_ascii=False))
        return self

    def golden(self, seconds=1.0, outputs=None, folder=None):
        folder = Path(folder or Path("golden", self.case, "BATCH_SIZE=0"))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "result.json").write_text(json.dumps({"execution_duration": seconds}))
        if outputs is not None:
            np.save(folder / "result.npy", outputs)
        return self

    def arguments(self, out="out"):
        return ["run", "plan.yml", self.case, "--out", out]

    def run(self, *flags):
        """The result has `code`, `out` and `err`, and `report` and `status` if there is one."""
        done = self.benchplan(*self.arguments(), *flags)
        if (self.folder / "report.json").exists():
            done.report = self.report()
            done.status = done.report["status"]
        return done

    def judge(self, results, *flags):
        done = self.benchplan("judge", "plan.yml", self.case, "--results", results, *flags)
        done.report = json.loads(done.out)
        done.status = done.report["status"]
        return done

    def accept(self):
        return self.benchplan("accept", "plan.yml", "--results", "out")

    def start(self, out="out"):
        """Runs the case in a process of its own, which is ended with the test."""
        command = [sys.executable, "-m", "benchplan", *self.arguments(out)]
        self.started.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        return self.started[-1]

    def report(self, out="out", shard=""):
        path = Path(out, self.case, "BATCH_SIZE=0", shard, "report.json")
        return json.loads(path.read_text(), parse_constant=pytest.fail)

    def log(self, out="out"):
        path = Path(out, self.case, "BATCH_SIZE=0", "workload.log")
        return path.read_text(errors="replace") if path.exists() else ""

    def variables(self, **options):
        """Returns the variables that a workload sees under these options."""
        done = self.plan("env -0 > seen", **options).run()
        assert done.status == "PASS", done.out
        return dict(item.split("=", 1) for item in Path("seen").read_text().split("\0") if item)


def as_against_a_commit(monkeypatch, identical):
    """Makes `benchplan run` run as `compare` does, with the checkout's files on both sides."""

    def against(*args):
        ours = planned(*args)
        control = replace(ours.treatment, built={} if identical else {"commit": "another"})
        criteria = replace(ours.criteria, timing=True, timing_optional=not ours.criteria.timing)
        return replace(ours, control=control, purpose="compare", criteria=criteria).sharing(0.001)

    monkeypatch.setattr("benchplan._cli._case_options.planned", against)


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


@pytest.fixture(autouse=True)
def private_leases(tmp_path_factory, monkeypatch):
    """Tests must neither wait for this machine's real benchmarks nor hold them up."""
    monkeypatch.setenv("BENCHPLAN_LEASES", str(tmp_path_factory.getbasetemp() / "leases"))


@pytest.fixture
def bench(benchplan, tmp_path, monkeypatch):
    root = tmp_path / "work space"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A killed runner leaves its scratch folder.
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2] / "harness"))
    # A test of something else may stop after one pair, which a user's plan may not.
    monkeypatch.setattr("benchplan._plan.criteria.fewest_pairs", lambda rate: 1)
    for name in list(os.environ):
        if name.startswith(_HOST_SETTINGS):
            monkeypatch.delenv(name)
    bench = Bench(benchplan)
    yield bench
    for process in bench.started:
        process.kill()
        process.wait()
