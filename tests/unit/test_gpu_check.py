"""tools/gpu-check, as far as it goes without a card."""

import json
import os
import subprocess
import sys

import pytest
from gpu_check import devices, timing
from gpu_check.setting import CheckFailed, Setting

from benchplan._model.case_id import CaseId
from benchplan._model.health import Health
from benchplan._model.observation import Launch
from benchplan._model.report import Report
from benchplan._model.verdict import Comparison
from tests.support.bazel import ROOT
from tests.support.cuda import toolkit
from tests.support.pytorch import on_loopback

pytestmark = pytest.mark.slow
TOOL = ROOT / "tools/gpu-check"


@pytest.fixture(scope="module")
def on_the_cpu(torch_python, tmp_path_factory):
    """Runs it from a folder of wheels. Returns its exit code and its figures."""
    folder = tmp_path_factory.mktemp("gpu_check")
    query = [torch_python, "-c", "import sys; print(*sys.version_info[:2], sep='.', end='')"]
    version = subprocess.check_output(query, text=True)
    nvcc = ["--nvcc", toolkit() / "bin/nvcc"]
    fetch = [sys.executable, TOOL, "--fetch", "wheels", "--python-version", version, *nvcc]
    subprocess.run(fetch, cwd=folder, check=True)
    bare = {"PATH": os.defpath, "HOME": str(folder), "BENCHPLAN_LEASES": str(folder / "leases")}
    command = [torch_python, TOOL, "--wheels", "wheels", "--cpu", "--quick", *nvcc]
    done = subprocess.run(command, cwd=folder, env={**bare, "LD_PRELOAD": on_loopback(folder)})
    return done.returncode, json.loads((folder / "gpu-check.json").read_text())


def test_every_step_runs_on_the_cpu(on_the_cpu):
    code, figures = on_the_cpu
    assert (code, figures["failed"]) == (0, {})
    assert (figures["leases"]["cases"], figures["leases"]["overlaps"]) == (3, 0)
    streams = figures["streams"]["slowdowns"]
    assert streams["kernel behind the host"] == pytest.approx(4, rel=0.05)
    assert streams["other device"] == pytest.approx(1.5, rel=0.05)
    assert "illegal memory access" in figures["cuda_program"]["faults"]
    assert all(figures["clock"]["seconds_a_call"]["softmax"].values())
    assert figures["gate"]["planted 200%"]["called slower"] == 1
    assert figures["do_bench"]["threshold_of_5%"]["planted 200%"]["trials"] == 1
    ranks = figures["ranks"]["slowdowns"]
    assert ranks["unchanged"] < 1.3 < 1.5 < ranks["one slower rank"]


@pytest.mark.parametrize(
    ("verdicts", "said"),
    [
        (["same", "same"], "missed that add .percent=10. is slower"),
        (["same", "inconclusive"], "missed that"),
        (["slower", "slower"], "called add .percent=0. slower"),
    ],
)
def test_a_wrong_verdict_fails_it(tmp_path, verdicts, said):
    rows = [
        Comparison(name="add", params={"percent": percent}, verdict=verdict)
        for percent, verdict in zip(("0", "10"), verdicts, strict=True)
    ]
    report = Report(CaseId("s", "w", "p"), status="PASS", comparisons=rows)
    with pytest.raises(CheckFailed, match=said):
        timing.planted_slowdowns(Setting(tmp_path, cpu=False, quick=False), {}, report)


@pytest.mark.parametrize("profiled", [0, 80e-6, 120e-6])
def test_a_clock_that_is_off_fails_it(tmp_path, profiled):
    seconds = {"add": {"bench.time": 100e-6, "torch.profiler": profiled}}
    with pytest.raises(CheckFailed, match=r"by torch\.profiler"):
        timing.clock(Setting(tmp_path, cpu=False, quick=False), {}, seconds)


def test_without_a_card_it_fails_and_says_why(tmp_path):
    done = subprocess.run([sys.executable, TOOL], cwd=tmp_path, stdout=subprocess.DEVNULL)
    failed = json.loads((tmp_path / "gpu-check.json").read_text())["failed"]
    assert done.returncode == 1 and "libnvidia-ml.so.1 was not found" in failed["discovery"]


def test_the_steps_on_devices_run_on_stand_in_cards(bench, install_cards, tmp_path):
    install_cards(2)
    setting, figures = Setting(tmp_path, cpu=False, quick=True), {}
    devices.discovery(setting, figures)
    devices.leases(setting, figures)
    assert (len(figures["devices"]), figures["cases"], figures["overlaps"]) == (2, 4, 0)
    report = Report(CaseId("s", "w", "p"), status="PASS", launches=[Launch(health=[Health()])])
    with pytest.raises(CheckFailed, match="no launch was seen"):
        devices.telemetry(setting, figures, report)
    assert figures["seconds_for_one_look"] > 0
