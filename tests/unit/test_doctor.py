"""`benchplan doctor`."""

from pathlib import Path

import pytest

from tests.support.cards import uuid


@pytest.fixture
def doctor(bench, benchplan, monkeypatch, tmp_path):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("benchplan._workflows.doctor._NOISE_ADDITIONS", 100)

    def run(dependencies=None, **platform):
        options = {}
        if dependencies:
            Path("env.yml").write_text(f"dependencies: [{dependencies}]")
            options["conda_env"] = "env.yml"
        bench.plan(platform="p", on_platform=platform or {"accelerator": "nvidia"}, **options)
        return benchplan("doctor", "plan.yml")

    return run


def test_without_a_plan_it_lists_the_machine(doctor, benchplan, install_cards):
    done = benchplan("doctor")
    assert (done.code, "no GPU driver" in done.out, "leases hold in" in done.out) == (0, True, True)
    cards = install_cards()
    done = benchplan("doctor")
    assert done.code == 0 and all(uuid(card) in done.out for card in range(8))
    cards.set("", error=18)
    done = benchplan("doctor")
    assert done.code == 1 and "problem: NVIDIA's driver does not work" in done.out


def test_a_missing_driver_is_a_problem(doctor):
    done = doctor()
    assert done.code == 1 and "put the driver's folder on LD_LIBRARY_PATH" in done.out
    done = doctor(devices=[0])
    assert done.code == 0 and "unverified; give the platform an `accelerator`" in done.out


@pytest.mark.parametrize(
    ("dependencies", "code", "said"),
    [
        ("cuda-version=12.4", 0, "ok:      env.yml has CUDA 12.4"),
        ("cuda-version=12.9", 0, "warning: env.yml has CUDA 12.9, so kernels"),
        (
            "cuda-version=13.0",
            1,
            "cannot run; upgrade the driver, or pin the environment to CUDA 12.8",
        ),
        ("python, pip: [torch==2.9.0+cu130]", 1, "has CUDA 13.0, which"),
        ("python, pip: [cupy-cuda13x]", 1, "has CUDA 13, which"),
        ("pytorch", 1, "problem: env.yml has a CPU build of PyTorch"),
    ],
)
def test_the_driver_is_held_against_the_environment(
    doctor, install_cards, dependencies, code, said
):
    install_cards(1)
    done = doctor(dependencies)
    assert done.code == code and said in done.out


def test_troubled_cards_are_pointed_out(doctor, install_cards):
    cards = install_cards(5)
    cards.set(0, error=15)
    cards.set(1, pids=77, name="Another kind")
    cards.set(2, reasons=0x40, ecc=2)
    cards.set(3, energy=None)
    cards.set(4, mig=1)
    done = doctor()
    assert done.code == 0
    for said in (
        "card 0 does not answer (GPU is lost)",
        "in use by process 77",
        "its cards differ",
        "throttled by heat",
        "2 uncorrected ECC errors",
        "does not report energy",
        "card 4 is in MIG mode",
    ):
        assert said in done.out


def test_a_cpu_platform_is_told_to_hide_the_cards(doctor, install_cards):
    install_cards(1)
    assert "give it `accelerator: none`" in doctor(pool="cpu").out
    assert "it needs no device" in doctor(accelerator="none").out


def test_the_machines_own_troubles(doctor, monkeypatch, tmp_path):
    (tmp_path / "governor").write_text("powersave\n")
    times = iter([1, 2] * 100)
    monkeypatch.setattr("benchplan._workflows.doctor._spin", lambda: next(times))
    monkeypatch.setattr("benchplan._workflows.doctor.GOVERNOR", tmp_path / "governor")
    monkeypatch.setattr("benchplan._workflows.doctor.STRICT_PATH", str(tmp_path))
    monkeypatch.setenv("BENCHPLAN_LEASES", "plan.yml/leases")
    done = doctor(accelerator="none")
    assert done.code == 1
    for said in ("no python3 in", "cannot hold leases", "take more pairs", "governor is powersave"):
        assert said in done.out


def test_an_unknown_platform_is_bad_input(doctor, benchplan):
    doctor()
    done = benchplan("doctor", "plan.yml", "--platform", "q")
    assert (done.code, done.err) == (2, "--platform: there is no 'q'; the plan has cases on p\n")
