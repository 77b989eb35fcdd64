"""tools/gpu-check, as far as it goes without a card."""

import json
import os
import subprocess
import sys

import pytest
from gpu_check import devices
from gpu_check.setting import CheckFailed, Setting

from benchplan._model.case_id import CaseId
from benchplan._model.health import Health
from benchplan._model.observation import Launch
from benchplan._model.report import Report
from tests.support.bazel import ROOT

pytestmark = pytest.mark.slow
TOOL = ROOT / "tools/gpu-check"


def test_every_step_runs_on_the_cpu_from_a_folder_of_wheels(torch_python, tmp_path):
    query = [torch_python, "-c", "import sys; print(*sys.version_info[:2], sep='.', end='')"]
    version = subprocess.check_output(query, text=True)
    fetch = [sys.executable, TOOL, "--fetch", "wheels", "--python-version", version]
    subprocess.run(fetch, cwd=tmp_path, check=True)
    bare = {"PATH": os.defpath, "HOME": str(tmp_path), "BENCHPLAN_LEASES": str(tmp_path / "leases")}
    command = [torch_python, TOOL, "--wheels", "wheels", "--cpu", "--quick"]
    subprocess.run(command, cwd=tmp_path, env=bare, check=True)
    figures = json.loads((tmp_path / "gpu-check.json").read_text())
    assert (figures["leases"]["cases"], figures["leases"]["overlaps"]) == (3, 0)
    assert 0.01 < figures["do_bench"]["seconds_a_call"]["softmax"]["ratio"] < 100
    for counts in (figures["gate"], figures["do_bench"]["threshold_of_5%"]):
        assert [counts[f"planted {percent}%"]["trials"] for percent in (0, 5, 10)] == [1, 1, 1]
    assert figures["telemetry"]["launches"] == 4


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
