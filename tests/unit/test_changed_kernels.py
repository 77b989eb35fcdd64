"""Which kernels changed, on what the real nvcc makes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._sampling.profiling import machine_code
from tests.support.cuda import toolkit
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.slow

# `steady` is local to its file, so its name depends on the folder. It reads a constant that moves.
SOURCE = """
#ifdef CHANGED
__constant__ float inserted[16];
extern "C" __global__ void f(float* x) { x[0] = inserted[3]; }
constexpr int kValues = 40, kTile = 128;
#else
constexpr int kValues = 2, kTile = 64;
#endif
__constant__ float weights[4];
namespace { __global__ void steady(float* x) { x[threadIdx.x] *= weights[1]; } }
static __global__ void also_steady(float* x) { x[threadIdx.x] += 1; }

template <typename T>
__global__ __launch_bounds__(1024, 2) void mix(T* x, int n) {
  __shared__ T tile[kTile];
  T own[kValues];
  for (int i = 0; i < kValues; ++i) own[i] = x[i * n];
  tile[threadIdx.x] = own[0];
  __syncthreads();
#pragma unroll 1
  for (int j = 0; j < n; ++j)
    for (int i = 0; i < kValues; ++i) own[i] = own[i] * own[(i + 1) % kValues] + tile[j];
  for (int i = 0; i < kValues; ++i) x[i * n] = own[i];
}
void launch(float* x) { steady<<<1, 1>>>(x), also_steady<<<1, 1>>>(x), mix<<<1, 1>>>(x, 1); }
"""
MIX = "void mix<float>(float*, int)"
SAME = "no CUDA kernel in the sides' own files differs, so look at the host's code or the launch"
WHEEL = "kernels-1.0-py3-none-any.whl"
TWO_ARCHITECTURES = [f"-gencode=arch=compute_80,code=sm_{number}" for number in (80, 90)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    root = tmp_path_factory.mktemp("kernels")
    for name, flags in {
        "old": TWO_ARCHITECTURES,
        "rebuilt": TWO_ARCHITECTURES,
        "new": [*TWO_ARCHITECTURES, "-DCHANGED"],
        "ptx": ["-gencode=arch=compute_80,code=compute_80"],
    }.items():
        source = root / name / "kernels.cu"
        source.parent.mkdir()
        source.write_text(SOURCE)
        command = [toolkit() / "bin/nvcc", "-shared", "-Xcompiler=-fPIC", "-cudart=none", *flags]
        subprocess.run([*command, source, "-o", source.with_name("libkernels.so")], check=True)
    return root


def explain(bench, built, control, treatment, *flags):
    for name in {control, treatment}:
        Path(name).symlink_to(built / name)
    bench.plan("true", libraries=[treatment], control={"libraries": [control]}, compare="timing")
    return explained(bench, *flags)


def explained(bench, *flags):
    # That profiler has nothing to say of a shell script, and takes no time over it.
    done = bench.benchplan("explain", "plan.yml", bench.case, "--profiler", "torch", *flags)
    assert done.code == 0, done.err
    return json.loads(done.out) if "--json" in flags else done.out


def test_a_changed_kernel_is_listed_for_each_architecture_and_its_neighbours_are_not(bench, built):
    found = explain(bench, built, "old", "new", "--json")
    listed = [(one["name"], one["architecture"], bool(one["control"])) for one in found["kernels"]]
    assert listed == [
        (MIX, "sm_80", True),
        (MIX, "sm_90", True),
        ("f", "sm_80", False),
        ("f", "sm_90", False),
    ]
    old, new = (found["kernels"][0][side] for side in ("control", "treatment"))
    assert old["registers"] < new["registers"] == 32
    assert old["spills"] == old["stack_bytes"] == 0 < min(new["spills"], new["stack_bytes"])
    assert (old["shared_bytes"], new["shared_bytes"]) == (256, 512)
    assert SAME not in found["notes"]


def test_kernels_in_wheels_are_shown_as_a_table(bench, built):
    for name in ("old", "new"):
        files = {"kernels/libkernels.so": (built / name / "libkernels.so").read_bytes()}
        make_wheel(Path(name), "kernels", files)
    bench.plan("true", wheels=[WHEEL], control={"package": f"old/{WHEEL}"}, compare="timing")
    shown = explained(bench, "--package", f"new/{WHEEL}")
    table = shown.partition("Kernels whose machine code differs:")[2]
    heading, first = table.strip().splitlines()[:2]
    assert heading.split()[:4] == ["Kernel", "For", "Registers", "Spills"]
    assert first.strip().startswith(f"{MIX}  sm_80") and "256 to 512" in first


def test_a_rebuild_in_another_folder_changes_no_kernel(bench, built):
    old, rebuilt = ((built / name / "libkernels.so").read_bytes() for name in ("old", "rebuilt"))
    found = explain(bench, built, "old", "rebuilt", "--json")
    assert old != rebuilt
    assert (found["kernels"], SAME in found["notes"]) == ([], True)


def test_code_that_cannot_be_read_is_not_called_the_same(bench, built):
    notes = explain(bench, built, "old", "ptx", "--json")["notes"]
    assert any("libkernels.so were not compared" in note for note in notes) and SAME not in notes


def test_a_listing_of_another_form_is_not_called_the_same(bench, built, monkeypatch):
    monkeypatch.setattr(machine_code, "_INSTRUCTION", machine_code._ARCHITECTURE)
    notes = explain(bench, built, "old", "new", "--json")["notes"]
    assert any("a form that we do not know" in note for note in notes) and SAME not in notes


def test_builds_without_cuda_need_no_tool_and_get_no_note():
    programs = [Path(sys.executable)], [Path("/bin/sh")]
    assert machine_code.changed_kernels(*programs, pytest.fail, 60) == ([], [])
