"""Which device a case gets, and what its workload is told."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._devices import driver, vendors
from benchplan._devices.leases import lease
from tests.support.cards import uuid
from tests.support.plans import kinds, lines

pytestmark = pytest.mark.slow

CUDA, ROCR, PLAIDML = "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "PLAIDML_DEVICE_IDS"
BUILDKITE = "BUILDKITE_AGENT_META_DATA_"
HIP, ZE = "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"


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
        ("gpu", [0], {HIP: "2,3"}, 1, {HIP: "2"}),
        ("gpu", [0], {ROCR: "6,7", HIP: "1"}, 1, {ROCR: "6,7", HIP: "1"}),
        ("gpu", [1], {ROCR: "6,7", CUDA: "6,7", ZE: "6,7"}, 1, {ROCR: "7", CUDA: "0"}),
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


def seen_on_a_card(bench, cards, card="", script="", **options):
    """Returns the variables of a workload that uses its card."""
    options.setdefault("on_platform", {"accelerator": "nvidia"})
    done = bench.plan(
        f"CARD={card}\n{cards.functions}use; env -0 > seen; {script}", **options
    ).run()
    assert (done.status, kinds(done.report)) == ("PASS", [])
    return dict(item.split("=", 1) for item in Path("seen").read_text().split("\0") if item)


def refusal(bench, **options):
    done = bench.plan("touch ran", **options).run()
    assert (done.code, kinds(done.report), Path("ran").exists()) == (1, [("error", "setup")], False)
    return done.report["reason"]


@pytest.mark.parametrize("old", [False, True])
def test_the_driver_finds_and_describes_eight_cards(bench, install_cards, old):
    cards = install_cards(old=old)
    with lease([uuid(card) for card in range(7)], 7, 0, pytest.fail):
        assert seen_on_a_card(bench, cards)[CUDA] == "7"
    driver = "470.82" if old else "570.86"
    described = {"ids": "7", "name": "Stand-in H100", "driver": driver, "uuids": uuid(7)}
    assert bench.report()["device"] == described
    assert "Stand-in H100" in bench.report()["hardware"]


def test_the_start_of_a_uuid_names_a_card(bench, install_cards, monkeypatch):
    cards = install_cards()
    monkeypatch.setenv(CUDA, "GPU-000,GPU-111")
    with lease([uuid(0)], 1, 0, pytest.fail):
        assert seen_on_a_card(bench, cards, 1)[CUDA] == uuid(1)


def test_cards_of_other_jobs_are_not_counted(bench, install_cards, monkeypatch):
    """As under Slurm's cgroups, where each job calls its own card 0."""
    cards = install_cards(3)
    cards.set(0, error=4)
    cards.set(2, error=4)
    monkeypatch.setenv(CUDA, "0")
    with lease([uuid(0), f"{CUDA}-0"], 2, 0, pytest.fail):
        assert seen_on_a_card(bench, cards, 1)[CUDA] == "0"
    assert bench.report()["device"]["uuids"] == uuid(1)


def test_a_card_has_one_lease_whatever_a_container_calls_it(bench, install_cards):
    cards = install_cards(2)
    cards.set(0, uuid=uuid(5))
    with lease([uuid(5)], 1, 0, pytest.fail):
        assert seen_on_a_card(bench, cards)[CUDA] == "1"


def test_without_a_driver_to_ask_slurm_says_which_card_it_is(bench, monkeypatch):
    monkeypatch.setenv(ROCR, "0,1")
    monkeypatch.setenv("SLURM_JOB_GPUS", "4,5")
    with lease([f"{ROCR}-1", f"{ROCR}-4"], 2, 0, pytest.fail):
        assert bench.variables(on_platform={"devices": [0, 1]})[ROCR] == "1"


def test_hip_and_rocr_name_one_lease(bench, monkeypatch):
    monkeypatch.setenv(ROCR, "6,7")
    monkeypatch.setenv(HIP, "0,1")
    with lease([f"{ROCR}-6"], 1, 0, pytest.fail):
        assert bench.variables(on_platform={"devices": [0, 1]})[HIP] == "1"


def test_of_slurms_masks_the_installed_vendors_is_leased(bench, install_cards, monkeypatch):
    for name in (CUDA, ROCR, ZE):
        monkeypatch.setenv(name, "2,3")
    seen = seen_on_a_card(bench, install_cards(), on_platform={"devices": [0]})
    assert (seen[CUDA], seen[ROCR]) == ("2", "2,3")


@pytest.mark.parametrize("mask", ["1", uuid(1), f"{uuid('1.0')},{uuid('1.1')}"])
def test_each_mig_slice_is_a_device(bench, install_cards, monkeypatch, mask):
    cards = install_cards(2)
    cards.divide(1, 3)
    monkeypatch.setenv(CUDA, mask)
    with lease([uuid("1.0")], 1, 0, pytest.fail):
        assert seen_on_a_card(bench, cards, "1.1")[CUDA] == uuid("1.1")
    assert bench.report()["hardware"].startswith("Stand-in H100 MIG 1g.10gb")
    (health,) = bench.report()["launches"][0]["health"]
    assert (health["sm_clock_mhz"], "energy_joules" in health) == (1980, False)


def test_a_lost_card_is_passed_over_and_the_rest_are_named_by_uuid(bench, install_cards):
    cards = install_cards(2)
    cards.set(0, error=15)
    assert seen_on_a_card(bench, cards, 1)[CUDA] == uuid(1)


@pytest.mark.parametrize(
    ("cards", "inherited", "devices", "count", "reason"),
    [
        (None, None, None, 1, "no device"),
        (0, None, [0], 1, "the driver has no working card 0"),
        (2, None, [7], 1, "the driver has no working card 7"),
        (2, "GPU-ffff", None, 1, "the driver has no working card GPU-ffff"),
        (2, "", None, 1, "no device"),
        (2, "", [0], 1, "no device"),
        (2, "-1,0", None, 1, "no device"),
        (2, "0", [7], 1, "no device"),
        (2, None, None, 3, "only 2 of 3 devices"),
        (2, "0,GPU-000", None, 2, "only 1 of 2 devices"),
    ],
)
def test_too_few_devices_is_an_error_and_nothing_runs(
    bench, install_cards, monkeypatch, cards, inherited, devices, count, reason
):
    if cards is not None:
        install_cards(cards)
    if inherited is not None:
        monkeypatch.setenv(CUDA, inherited)
    options = {"platform": "cuda", "on_platform": {"devices": devices}, "device_count": count}
    assert reason in refusal(bench, **options)


@pytest.mark.parametrize(("code", "remedy"), [(9, "kernel module"), (18, "reboot"), (999, "smi")])
def test_a_broken_driver_is_an_error(bench, install_cards, code, remedy):
    install_cards().set("", error=code)
    reason = refusal(bench, on_platform={"devices": [0]})
    assert "driver does not work" in reason and remedy in reason


@pytest.mark.parametrize("maker", ["nvidia", "amd", "intel"])
def test_an_accelerator_needs_its_driver(bench, monkeypatch, tmp_path, maker):
    monkeypatch.setattr(vendors, "AMD_DRIVER_FILE", str(tmp_path / "kfd"))
    monkeypatch.setattr(vendors, "DRM_FILES", tmp_path)
    assert "has no driver" in refusal(bench, on_platform={"accelerator": maker, "devices": [0]})


@pytest.mark.parametrize(("maker", "variable"), [("amd", ROCR), ("intel", ZE)])
def test_the_accelerator_chooses_among_masks(bench, monkeypatch, tmp_path, maker, variable):
    for name in ("kfd", "dri/renderD128", "drm/renderD128/device/vendor"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("0x8086\n")
    monkeypatch.setattr(vendors, "AMD_DRIVER_FILE", str(tmp_path / "kfd"))
    monkeypatch.setattr(vendors, "DRM_FILES", tmp_path / "dri")
    monkeypatch.setattr(vendors, "DRM_DESCRIPTIONS", tmp_path / "drm")
    for name in (CUDA, ROCR, ZE):
        monkeypatch.setenv(name, "2,3")
    assert bench.variables(platform="cuda", on_platform={"accelerator": maker})[variable] == "2"
    assert kinds(bench.report()) == [("note", "unverified")]


def test_declared_devices_with_no_driver_run_with_a_warning(bench):
    done = bench.plan(on_platform={"devices": [0]}).run()
    assert done.status == "PASS"
    assert "warning:   device 0 is unverified" in done.out


@pytest.mark.parametrize("cleared", [False, True])
def test_the_workload_keeps_the_driver_of_a_gke_pod(bench, install_cards, monkeypatch, cleared):
    cards = install_cards()
    smi = cards.folder.with_name("bin") / "nvidia-smi"
    smi.parent.mkdir()
    smi.write_text("#!/bin/sh\necho listed")
    smi.chmod(0o755)
    monkeypatch.setenv("LD_LIBRARY_PATH", "" if cleared else f"/opt/other:{cards.folder}")
    monkeypatch.setattr(driver, "USUAL_FOLDERS", [str(cards.folder)] if cleared else [])
    load = f"{sys.executable} -S -c 'import ctypes; ctypes.CDLL(\"libnvidia-ml.so.1\")'"
    options = {"script": f"nvidia-smi && {load}", "env": {"LD_LIBRARY_PATH": "/own"}}
    assert seen_on_a_card(bench, cards, **options)["LD_LIBRARY_PATH"] == f"/own:{cards.folder}"
    assert bench.log() == "listed\n"


def test_no_accelerator_hides_every_card(bench, monkeypatch):
    monkeypatch.setenv(CUDA, "0,1")
    seen = bench.variables(platform="cuda", on_platform={"accelerator": "none"})
    assert [seen[name] for name in (CUDA, ROCR, HIP, ZE)] == ["", "", "-1", "9999"]
    assert (kinds(bench.report()), bench.report()["device"]) == ([], {})


def test_a_platform_that_says_nothing_keeps_the_hosts_mask_and_warns(bench, monkeypatch):
    assert CUDA not in bench.variables()
    assert kinds(bench.report()) == []
    monkeypatch.setenv(CUDA, "3")
    assert bench.variables()[CUDA] == "3"
    assert "`accelerator: none`" in bench.report()["findings"][0]["message"]


def test_no_accelerator_with_devices_is_a_mistake(bench):
    done = bench.plan(on_platform={"accelerator": "none", "devices": [0]}).run()
    assert done.code == 2
    assert done.err.startswith("plan.yml:1: a platform with `accelerator: none`")


def test_concurrent_cases_are_pinned_to_different_cpus(bench):
    *others, last = sorted(os.sched_getaffinity(0))
    bench.plan("grep Cpus_allowed_list /proc/self/status | cut -f2 >> cpus", pin_cpus=True)
    bench.run()
    with lease([f"core-{last}"], 1, 0, pytest.fail):
        bench.run()
    assert lines("cpus") == [str(last), str((others or [last])[-1])]


def test_a_workload_has_a_user_and_room_for_a_socket(bench, monkeypatch, tmp_path):
    long = tmp_path / ("x" * 100)
    long.mkdir()
    bind = f"import socket; socket.socket(socket.AF_UNIX).bind('$TMPDIR/{'x' * 70}')"
    script = f'{sys.executable} -S -c "{bind}" && echo $USER $LOGNAME $TMPDIR $(realpath $TMPDIR)'
    command = [sys.executable, "-m", "benchplan", *bench.plan(script).arguments()]
    subprocess.run(command, env={**os.environ, "TMPDIR": str(long), "USER": "ci"}, check=True)
    user, login, short, real = bench.log().split()
    assert (user, login) == ("ci", "ci")
    assert real.startswith(str(long)) and not os.path.lexists(short)
