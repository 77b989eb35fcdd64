"""Building and locking, with a stand-in for conda."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._environments.conda import assumed_cpu, assumed_cuda
from benchplan._environments.layout import ARCHIVE
from benchplan._environments.lock import recipe_for
from benchplan._model.case import Environment
from benchplan._plan.loader import load_plan
from tests.support.environments import fake_conda, write_plan
from tests.support.killing import run_killed_at_rename

pytestmark = pytest.mark.slow

FILE, LOCK = Path("env.yml"), Path("env.lock.json")


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    FILE.write_text("dependencies: [tool=1]\n")
    return fake_conda(tmp_path / "conda", monkeypatch)


@pytest.fixture
def arguments():
    return write_plan("tool", conda_env=str(FILE))


def command(*arguments):
    """In a process of its own, which lets go of the cache when it ends."""
    words = [sys.executable, "-m", "benchplan", *arguments]
    return subprocess.run(words, capture_output=True, text=True)


def key(text, python=""):
    FILE.write_text(text)
    return recipe_for(Environment("conda_env", str(FILE), python)).key()


def test_only_a_change_of_meaning_changes_the_key():
    plain = "dependencies: [a=1, b, pip: [c==1]]"
    resaved = "# why\nname: x\ndependencies:\n- b  # too\n- a = 1\n- pip:\n  - c == 1\n"
    assert key(plain) == key(resaved)
    others = [plain.replace("a=1", "a=2"), plain.replace("c==1", "c==2")]
    others += [f"{plain}\nvariables: {{A: b}}", f"{plain}\nchannels: [mirror]"]
    assert len({key(text) for text in [plain, *others]}) == 5


def test_each_python_of_a_matrix_has_its_own_recipe_and_lock(benchplan):
    FILE.write_text("dependencies: [python=3.9, tool]")
    write_plan("tool", conda_env=str(FILE), python=["3.10", "3.12"])
    assert benchplan("lock", "plan.yml").code == 0
    old, new = (
        recipe_for(Environment("conda_env", str(FILE), python)) for python in ("3.10", "3.12")
    )
    assert (old.conda, new.conda) == (["python=3.10", "tool"], ["python=3.12", "tool"])
    assert old.pins and new.pins and old.key() != new.key()
    with pytest.raises(InputError, match="out of date"):
        recipe_for(Environment("conda_env", str(FILE), "3.13"))


def test_another_tree_gives_the_same_keys_and_messages(benchplan, tmp_path_factory):
    Path("env/wheels").mkdir(parents=True)
    Path("env/wheels/dep-1-py3-none-any.whl").write_text("")
    Path("env/r.txt").write_text("--find-links env/wheels\ndep\n")
    FILE.write_text("dependencies: [tool]")
    write_plan("tool", conda_env=str(FILE), data="absent")
    benchplan("lock", "plan.yml")
    FILE.write_text("dependencies: [tool=2]")

    def seen(root):
        plan = load_plan(Path("plan.yml"), root)
        with pytest.raises(InputError) as stale:
            recipe_for(plan.cases[0].environment, root)
        key = recipe_for(Environment("requirements", "env/r.txt"), root).key()
        return plan.cases, plan.warnings, plan.golden.relative_to(root), str(stale.value), key

    here, elsewhere = seen(Path()), tmp_path_factory.mktemp("tree")
    for path in list(Path().iterdir()):
        path.rename(elsewhere / path.name)
    assert seen(elsewhere) == here and here[1][0].startswith("plan.yml:")


@pytest.mark.parametrize(
    ("spec", "driver"),
    [
        ("numpy", ""),
        ("pytorch", ""),
        ("cuda-version=12.4", "12.99"),
        ("conda-forge::cuda-version==11.8=h70ddcb2_3", "11.99"),
        ("cudatoolkit 11.2", "11.99"),
        ("cuda-version>=12", "99"),
        ("pytorch=*=cuda*", "99"),
        ("pytorch-gpu", "99"),
    ],
)
def test_the_driver_to_solve_for(spec, driver):
    assert assumed_cuda(["python", spec]) == driver


@pytest.mark.parametrize(
    ("spec", "cpu"),
    [
        ("numpy", os.uname().machine),
        ("x86_64-microarch-level=3", "x86_64_v3"),
        ("_x86_64-microarch-level>=1", "x86_64"),
        ("_x86_64-microarch-level==1=3_x86_64", "x86_64"),
        ("_x86_64-microarch-level==3=3_haswell", "haswell"),
    ],
)
def test_the_processor_to_solve_for(spec, cpu):
    assert assumed_cpu(["python", spec]) == cpu


def test_the_hosts_gpu_and_settings_do_not_reach_the_solver(
    benchplan, arguments, calls, monkeypatch
):
    monkeypatch.setenv("CONDA_OVERRIDE_CUDA", "12.0")
    monkeypatch.setenv("MAMBA_ALWAYS_SOFTLINK", "true")
    assert benchplan(*arguments).code == 0
    (call,) = calls()
    assert (call["CONDA_OVERRIDE_CUDA"], call["MAMBA_ALWAYS_SOFTLINK"]) == ("", "false")


def test_a_lock_decides_what_is_installed_and_names_no_host(benchplan, arguments, calls):
    FILE.write_text("dependencies: [mine::tool]")
    assert benchplan("lock", "plan.yml").out == f"Wrote {LOCK}\n"
    assert "mirror" not in LOCK.read_text()
    assert benchplan(*arguments).code == 0
    assert calls()[-1]["specs"] == ["dependency==1=0", "mine::tool==1=0"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda pins: pins[1].update(sha256="00"), "tool does not have the locked hash"),
        (lambda pins: pins.pop(0), "dependency is needed but is not in the lock"),
        (lambda pins: pins[0].pop("build"), "env.lock.json:1: not a lock"),
        (lambda pins: pins[0].update(version=1), "env.lock.json:1: not a lock"),
    ],
)
def test_an_edited_lock_is_refused(benchplan, arguments, edit, message):
    benchplan("lock", "plan.yml")
    lock = json.loads(LOCK.read_text())
    edit(lock["environments"]["default"]["conda"])
    LOCK.write_text(json.dumps(lock))
    result = benchplan(*arguments)
    assert result.code == 2 and message in result.err


@pytest.mark.parametrize(
    "text", ["", "[]", "<<<<<<< HEAD", '{"format_version":2,"environments":{}}']
)
def test_check_names_a_lock_that_cannot_be_read(benchplan, arguments, text):
    LOCK.write_text(text)
    result = benchplan("check", "plan.yml")
    assert result.code == 2 and result.err.startswith(f"{LOCK}:1: not ")


def test_a_stale_lock_stops_its_cases_and_unpins_nothing(benchplan, arguments):
    benchplan("lock", "plan.yml")
    FILE.write_text("# a comment\ndependencies: [tool=1]")
    LOCK.write_text(LOCK.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert benchplan("check", "plan.yml", "--strict").code == 0
    FILE.write_text("dependencies: [tool=2]")
    for result in benchplan("check", "plan.yml"), benchplan(*arguments):
        assert result.code and f"{LOCK}:1: out of date" in result.out + result.err
    assert benchplan("lock", "plan.yml").code == benchplan("check", "plan.yml").code == 0


def test_a_failed_solve_keeps_the_old_lock_and_names_the_file(benchplan, arguments, monkeypatch):
    LOCK.write_text("old")
    monkeypatch.setenv("FAULT", "unsolvable")
    result = benchplan("lock", "plan.yml")
    assert result.code == 2 and "nothing provides it" in result.err
    assert f"{FILE}: conda could not" in result.err and LOCK.read_text() == "old"
    assert "no case uses other.yml" in benchplan("lock", "plan.yml", "other.yml").err


def test_a_lock_holds_several_machines_and_never_drops_one_in_silence(benchplan, arguments):
    def on_arm(*words):
        with pytest.MonkeyPatch.context() as patch:
            arm = os.uname_result((*os.uname()[:4], "aarch64"))
            patch.setattr(os, "uname", lambda: arm)
            return benchplan(*words)

    benchplan("lock", "plan.yml")
    assert "it holds x86_64, not aarch64; run" in on_arm("check", "plan.yml").err
    on_arm("lock", "plan.yml")
    assert list(json.loads(LOCK.read_text())["environments"]) == ["default/aarch64", "default"]
    assert benchplan("check", "plan.yml", "--strict").code == 0
    assert on_arm("check", "plan.yml", "--strict").code == 0

    FILE.write_text("dependencies: [tool=2]")
    assert "Kept aarch64, which is out of date" in benchplan("lock", "plan.yml").out
    assert on_arm("check", "plan.yml", "--strict").code == 2


def test_a_build_on_a_full_disk_goes_on_outside_the_cache(benchplan, arguments, monkeypatch):
    monkeypatch.setenv("FAULT", "full")
    result = benchplan(*arguments)
    assert result.code == 0 and "building without the cache" in result.err


def test_conda_gets_a_plain_prefix_wherever_the_cache_is(benchplan, arguments, calls, monkeypatch):
    monkeypatch.setenv("BENCHPLAN_CACHE", "my cache")
    assert "as installed" in benchplan(*arguments).out
    assert " " not in calls()[0]["prefix"] and not Path(calls()[0]["prefix"]).parent.exists()


@pytest.mark.parametrize("moment", ["installing", "before 2", "after 2", "before 3", "before 4"])
def test_the_run_after_a_killed_build_is_right(benchplan, arguments, monkeypatch, moment):
    with monkeypatch.context() as faulty:
        faulty.setenv("FAULT", "kill" if moment == "installing" else "")
        assert run_killed_at_rename(moment, arguments) == -signal.SIGKILL
    result = benchplan(*arguments)
    assert result.code == 0 and "as installed" in result.out
    assert "without the cache" not in result.err and not list(Path("cache").rglob("*.work"))


def test_racing_runs_build_once(arguments, calls):
    words = [sys.executable, "-m", "benchplan", *arguments[:-1]]
    racers = [subprocess.Popen([*words, f"out{number}"]) for number in range(4)]
    assert [racer.wait() for racer in racers] == [0] * 4
    assert len(calls()) == 1


def test_a_cut_off_archive_in_the_cache_is_built_again(arguments, calls):
    command(*arguments)
    (archive,) = Path("cache").glob(f"archives/*/{ARCHIVE}")
    os.truncate(archive, 100)
    assert "as installed" in command(*arguments).stdout
    assert len(calls()) == 2 and archive.stat().st_size > 100


def test_what_a_workload_writes_into_its_environment_is_gone_for_the_next(calls):
    script = (
        'cd "$CONDA_PREFIX"; tool; test ! -e new; chmod u+w data; echo changed > data; touch new'
    )
    arguments = write_plan(script, conda_env=str(FILE))
    for _ in range(2):
        result = command(*arguments)
        assert result.returncode == 0 and "as installed" in result.stdout
    assert len(calls()) == 1
