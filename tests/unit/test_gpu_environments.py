"""That a GPU case gets software which can use its card."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._environments.gpu_stack import gpu_stack
from benchplan._model.case import Environment
from benchplan._runner import preparation
from benchplan._wheels.package import write_package
from benchplan._wheels.venv import is_cpu_build
from tests.support.plans import kinds
from tests.support.wheels import make_wheel

ROOT = Path(__file__).parents[2]
SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


@pytest.mark.parametrize(
    ("dependencies", "warns"),
    [
        ("pytorch", True),
        ("conda-forge::pytorch=2.6", True),
        ("pytorch-cpu, cuda-version=12.4", True),
        ("pytorch=*=cpu*, cupy", True),
        ("python, pip: [torch==2.9.0+cpu]", True),
        ("pytorch=*=cuda*", False),
        ("pytorch-gpu", False),
        ("pytorch-lightning", False),
        ("python, pip: [torch]", False),
    ],
)
def test_check_warns_of_a_cpu_build_of_pytorch(bench, benchplan, dependencies, warns):
    Path("env.yml").write_text(f"dependencies: [{dependencies}]")
    bench.plan(on_platform={"accelerator": "nvidia"}, conda_env="env.yml")
    done = benchplan("check", "plan.yml", "--strict")
    assert (done.code, "a CPU build of PyTorch" in done.err) == (int(warns), warns)
    bench.plan(conda_env="env.yml")
    assert benchplan("check", "plan.yml", "--strict").code == 0


def test_a_real_lock_is_understood():
    stack = gpu_stack(Environment("conda_env", str(ROOT / "examples/pytorch/environment.yml")))
    assert (stack.cpu_torch, stack.cuda) == (True, [])


@pytest.mark.parametrize(("cuda", "warns"), [("None", True), ("'12.8'", False)])
def test_an_unwatched_device_refuses_a_cpu_build_of_pytorch(bench, tmp_path, cuda, warns):
    version = f"cuda: Optional[str] = {cuda}\nhip: Optional[str] = None\n"
    wheel = make_wheel(tmp_path, "torch", {"torch/version.py": version})
    done = bench.plan(on_platform={"devices": [0]}, wheels=[wheel.name]).run("--package", wheel)
    assert ("PyTorch is built for the CPU alone" in done.report["reason"]) == warns


@pytest.mark.slow
def test_the_real_cpu_build_is_recognised(torch_python):
    assert is_cpu_build([Path(torch_python).parents[1]])


def test_a_variant_for_another_processor_is_a_warning_and_an_error_of_its_cases(bench, benchplan):
    other = "x86_64" if os.uname().machine == "aarch64" else "aarch64"
    bench.plan("touch ran", on_platform={"variant": "v"})
    plan = json.loads(Path("plan.yml").read_text())
    Path("plan.yml").write_text(json.dumps({**plan, "VARIANTS": {"v": {"arch": f"linux_{other}"}}}))
    assert f"warning: the variant 'v' is for {other}" in benchplan("check", "plan.yml").err
    done = bench.run()
    assert (kinds(done.report), Path("ran").exists()) == ([("error", "setup")], False)


def test_energy_cannot_be_judged_where_the_work_varies(bench):
    done = bench.plan(format="bench", compare="timing", metrics=["device energy"]).run()
    assert done.code == 2 and "a fixed amount of work" in done.err


def compile_library(path, source, *flags):
    path.parent.mkdir(parents=True)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


@pytest.mark.slow
def test_a_wheel_finds_cuda_in_the_environment_by_its_own_place(bench, tmp_path, monkeypatch):
    prefix = tmp_path / "prefix"
    blas = prefix / SITE / "nvidia/cublas/lib/libcublas.so"
    compile_library(blas, "int gemm(void) { return 42; }")
    (prefix / "benchplan-environment.json").write_text('{"packages": {}}')
    monkeypatch.setattr(preparation, "_unpacked", lambda *_: prefix)
    link = [f"-L{blas.parent}", "-lcublas", "-Wl,-rpath,$ORIGIN/../../nvidia/cublas/lib:$ORIGIN"]
    source = "int gemm(void); int run(void) { return gemm(); }"
    own = compile_library(tmp_path / "built/libown.so", source, *link)
    code = "import ctypes; print(ctypes.CDLL(__file__[:-11] + 'lib/libown.so').run())"
    files = {"own/__init__.py": code, "own/lib/libown.so": own.read_bytes()}
    wheel = make_wheel(tmp_path, "own", files)
    write_package([wheel], Path("pkg.tar.gz"))
    done = bench.plan("python -c 'import own'", wheels=[wheel.name]).run("--package", "pkg.tar.gz")
    assert (done.status, bench.log()) == ("PASS", "42\n")
