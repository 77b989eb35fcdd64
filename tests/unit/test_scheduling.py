"""What Bazel and remote services are told of a test."""

import os
import re
from pathlib import Path

import pytest

from benchplan._bazel import host, scheduling
from benchplan._init.workspace import _CONFIGS
from benchplan._model.experiment import Experiment
from benchplan._plan.loader import load_plan

GPU = {"on_platform": {"accelerator": "nvidia"}}


def case_of(bench, **options):
    bench.plan(**options)
    return load_plan(Path("plan.yml"), Path()).cases[0]


@pytest.mark.parametrize(
    ("options", "mask", "quota", "tags"),
    [
        ({}, None, "max 100", []),
        ({"compare": "timing"}, None, "max 100", ["resources:cpu:64"]),
        (GPU, None, "max 100", ["resources:cpu:8"]),
        (GPU, None, "200 100", ["resources:cpu:0.25"]),
        (GPU, "1,2,3", "max 100", ["resources:cpu:21.333"]),
        ({**GPU, "device_count": 4}, None, "-1 100", ["resources:cpu:32"]),
        (GPU, "", "max 100", []),
    ],
)
def test_a_test_asks_for_its_cards_share_of_the_cpus(
    bench, install_cards, monkeypatch, options, mask, quota, tags
):
    install_cards()
    Path("cpu.max").write_text(quota)
    monkeypatch.setattr(scheduling, "QUOTA_FILES", [["cpu.max"]])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    if mask is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", mask)
    assert scheduling.Scheduling().tags(Experiment.of(case_of(bench, **options))) == tags


@pytest.mark.parametrize(
    ("options", "timeout"),
    [
        ({"timeout": 1}, "moderate"),
        ({"timeout": 1, **GPU}, "long"),
        ({"timeout": 13, "compare": "timing"}, "long"),
        ({"timeout": 13, "compare": "timing", "retry": 1}, "eternal"),
    ],
)
def test_a_test_asks_for_no_more_time_than_it_needs(bench, options, timeout):
    assert scheduling.timeout_of(Experiment.of(case_of(bench, **options))) == timeout


def test_only_settings_that_change_the_measurement_are_in_the_key(bench, monkeypatch, tmp_path):
    platform = case_of(bench, platform="cuda", on_platform={"device_variable": "NPU"}).platform
    keyed = [name for name in host.keyed_variables(platform) if "BUILDKITE" not in name]
    assert keyed == ["PLAIDML_DEVICE", "PLAIDML_EXPERIMENTAL", "PLAIDML_TARGET"]
    passed = {"NPU": "1", "HIP_VISIBLE_DEVICES": "", "BENCHPLAN_CACHE": "/a=b"}
    for name, value in {**passed, "SECRET": "s"}.items():
        monkeypatch.setenv(name, value)
    assert set(passed) <= set(host.write_host_variables(tmp_path, [platform]))
    entries = (tmp_path / "host-variables").read_text().split("\0")[:-1]
    written = dict(entry.split("=", 1) for entry in entries)
    assert passed.items() <= written.items() and "SECRET" not in written


def test_no_documented_flag_repeats_a_default_property():
    """Bazel crashes if a key comes twice."""
    page = (Path(__file__).parents[2] / "docs/remote-services.md").read_text()
    blocks = re.findall(r"(?s)```\n(build:remote.*?)```", page)
    assert len(blocks) >= 4
    for block in blocks:
        keys = re.findall(r"--remote_default_exec_properties=([\w-]+)", _CONFIGS["remote"] + block)
        assert len(keys) == len(set(keys)), block
