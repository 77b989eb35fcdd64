"""Which device a case gets, and that it has it to itself."""

import os
from pathlib import Path
from subprocess import TimeoutExpired

import pytest

from benchplan._base.errors import InputError
from benchplan._devices.leases import lease
from tests.support.plans import duration, kinds, lines, wait_until

CUDA, ROCR, PLAIDML = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "PLAIDML_DEVICE_IDS"
BUILDKITE = "BUILDKITE_AGENT_META_DATA_"
CARDS = "0, GPU-aaaa-1111, Card A, 550.1\n1, GPU-bbbb-2222, Card B, 550.1"
# Holds its devices until told to go. A second holder's mkdir fails, and with it the case.
HOLD = f"""
devices=$(echo "${{BENCHPLAN_DEVICES:-cpu}}" | tr , ' ')
mkdir $devices || exit
echo $devices >> used
until [ -e go ]; do sleep 0.01; done
sleep 0.05; rmdir $devices
{duration(1)}"""


@pytest.fixture(autouse=True)
def nvidia_smi(tmp_path, monkeypatch):
    """A stand-in that hides any real one, and fails until it is given a table."""
    program = tmp_path / "bin/nvidia-smi"
    program.parent.mkdir()
    program.write_text("#!/bin/sh\nexit 9")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return lambda table: program.write_text(f"#!/bin/sh\necho '{table}'")


@pytest.mark.parametrize(
    ("platform", "devices", "host", "count", "expected"),
    [
        ("cuda", None, {CUDA: "2,3"}, 1, {CUDA: "2", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}),
        ("cuda", None, {CUDA: "2,3,5"}, 2, {CUDA: "2,3"}),
        ("cuda", None, {CUDA: "GPU-ab12,GPU-cd34"}, 1, {CUDA: "GPU-ab12"}),
        ("cuda", None, {CUDA: "2", BUILDKITE + CUDA: "5"}, 1, {CUDA: "5"}),
        ("cuda", [0], {"CUDA_DEVICE_ORDER": "X"}, 1, {"CUDA_DEVICE_ORDER": "X"}),
        ("cuda", [0], {BUILDKITE + "CUDA_CUDA_DEVICE_ORDER": "X"}, 1, {"CUDA_DEVICE_ORDER": "X"}),
        ("gpu", [4, 5], {}, 1, {CUDA: "4"}),
        ("gpu", [0, 1], {CUDA: "2,3"}, 2, {CUDA: "2,3"}),
        ("gpu", [3], {CUDA: "2,3"}, 1, {CUDA: "3"}),
        ("gpu", [0], {ROCR: "6,7", CUDA: ""}, 1, {ROCR: "6"}),
        ("gpu", [0], {ROCR: "6,7", CUDA: "0,1"}, 1, {ROCR: "6,7", CUDA: "0"}),
        ("gpu", [0], {"ZE_AFFINITY_MASK": "1.0,1.1"}, 1, {"ZE_AFFINITY_MASK": "1.0"}),
        ("gpu", [0, 1], {PLAIDML: "llvm_cpu.0 ocl_a.0 ocl_a.1"}, 2, {PLAIDML: "ocl_a.0 ocl_a.1"}),
        ("gpu", [0], {PLAIDML: "ocl_maker,_inc._x.0"}, 1, {PLAIDML: "ocl_maker,_inc._x.0"}),
        ("gpu", ["ocl_a.0"], {CUDA: "0"}, 1, {PLAIDML: "ocl_a.0"}),
    ],
)
def test_a_case_stays_inside_what_it_inherited(
    bench, monkeypatch, platform, devices, host, count, expected
):
    for name, value in host.items():
        monkeypatch.setenv(name, value)
    seen = bench.variables(platform=platform, on_platform={"devices": devices}, device_count=count)
    assert expected.items() <= seen.items()
    assert bench.report()["device"]["ids"] == seen["BENCHPLAN_DEVICES"]


def test_a_platform_may_name_its_own_variable(bench):
    on_platform = {"devices": ["a"], "device_variable": "NPU"}
    seen = bench.variables(on_platform=on_platform, env={"FLAG": "--card={device}"})
    assert (seen["NPU"], seen["FLAG"], CUDA in seen) == ("a", "--card=a", False)


def test_nvidia_smi_finds_and_describes_cards(bench, nvidia_smi):
    nvidia_smi(CARDS)
    assert bench.variables(platform="cuda")[CUDA] == "0"
    assert bench.report()["device"] == {"ids": "0", "name": "Card A", "driver": "550.1"}
    assert "Card A" in bench.report()["hardware"]


def test_a_uuid_and_an_index_share_one_lease(bench, nvidia_smi, monkeypatch):
    nvidia_smi(CARDS)
    monkeypatch.setenv(CUDA, "GPU-aaaa,GPU-bbbb-2222")
    with lease([f"{CUDA}-0"], 1, 0, pytest.fail):
        assert bench.variables(platform="cuda")[CUDA] == "GPU-bbbb-2222"


@pytest.mark.parametrize(
    ("cards", "inherited", "devices", "count", "reason"),
    [
        ("", None, None, 1, "no device"),
        (CARDS, "", None, 1, "no device"),
        (CARDS, "", [0], 1, "no device"),
        (CARDS, "-1,0", None, 1, "no device"),
        (CARDS, "0", [7], 1, "no device"),
        (CARDS, None, None, 3, "only 2 of 3 devices"),
        (CARDS, "0,GPU-aaaa", None, 2, "only 1 of 2 devices"),
    ],
)
def test_too_few_devices_is_an_error_and_nothing_runs(
    bench, nvidia_smi, monkeypatch, cards, inherited, devices, count, reason
):
    if cards:
        nvidia_smi(cards)
    if inherited is not None:
        monkeypatch.setenv(CUDA, inherited)
    options = {"platform": "cuda", "on_platform": {"devices": devices}, "device_count": count}
    done = bench.plan("touch ran", **options).run()
    assert (done.code, kinds(done.report), Path("ran").exists()) == (1, [("error", "setup")], False)
    assert reason in done.report["reason"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "first"),
    [
        ({"compare": "timing"}, ["cpu"]),
        ({"on_platform": {"devices": [0, 1]}}, ["0", "1"]),
        ({"on_platform": {"devices": [0, 1, 2]}, "device_count": 2}, ["0 1"]),
    ],
    ids=["timed on the CPU", "two devices", "two of three each"],
)
def test_concurrent_cases_never_overlap_and_all_finish(bench, options, first):
    bench.plan(HOLD, **options).golden()
    outs = [f"out{number}" for number in range(5)]
    runners = [bench.start(out) for out in outs]
    waiting = len(outs) - len(first)
    wait_until(lambda: sum("waiting for" in bench.log(out) for out in outs) >= waiting)
    wait_until(lambda: len(lines("used")) >= len(first))
    assert sorted(lines("used")) == first
    Path("go").touch()
    assert [runner.wait(60) for runner in runners] == [0] * len(outs)


@pytest.mark.slow
def test_waiting_does_not_use_up_the_timeout(bench):
    with lease(["cpu"], 1, 0, pytest.fail):
        runner = bench.plan(duration(1), compare="timing", timeout=1 / 60).golden().start()
        wait_until(lambda: "waiting for" in bench.log())
        with pytest.raises(TimeoutExpired):
            runner.wait(1.5)
    assert runner.wait() == 0


@pytest.mark.slow
def test_a_case_that_is_not_timed_takes_no_lease(bench):
    with lease(["cpu"], 1, 0, pytest.fail):
        assert bench.plan().start().wait(60) == 0


def test_waiting_ends_with_a_message_and_gives_back_what_it_collected():
    with lease(["a"], 1, 0, pytest.fail):
        with (
            pytest.raises(InputError, match="other tests held a, b"),
            lease(["a", "b"], 2, 0, list),
        ):
            pass
        with lease(["a", "b"], 1, 0, pytest.fail) as held:
            assert held == ["b"]
