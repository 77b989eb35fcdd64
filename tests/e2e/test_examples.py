"""The example workspaces, with the real PlaidML wheels and real PyTorch."""

import json

import pytest

from tests.support.cuda import toolkit

OFFLINE = "--sandbox_default_allow_network=false"


def example(consumer, name):
    workspace = consumer.copy_from(consumer.source / "examples" / name)
    workspace.edit("MODULE.bazel", '"../.."', json.dumps(str(consumer.source)))
    return workspace


def test_a_cc_binary_and_a_py_binary(consumer):
    workspace = example(consumer, "binaries")
    assert set(workspace.test("//ci:all", OFFLINE).status.values()) == {"PASSED"}
    for language in ("cc", "py"):
        report = workspace.report(f"prefix_sum/{language}/cpu")
        assert report["series"][0]["name"] == "prefix_sum"
        assert [check["name"] for check in report["checks"]] == ["total"]


def test_a_cuda_kernel_compiles_with_the_real_nvcc_and_needs_a_card(consumer):
    workspace = example(consumer, "cuda")
    enabled = "--define=benchplan_platforms=cuda"
    workspace.test("//ci:all", OFFLINE, enabled, code=3, env={"CUDA_HOME": str(toolkit())})
    assert "this machine has no driver" in workspace.report("kernels/saxpy/cuda")["reason"]
    (program,) = workspace.root.glob("bazel-bin/ci/kernels/saxpy/cuda.runfiles/*/saxpy/saxpy_bench")
    assert b".nv_fatbin" in program.read_bytes()


@pytest.fixture(scope="module")
def plaidml(consumer):
    workspace = example(consumer, "plaidml")
    workspace.test("//ci:all", OFFLINE)
    return workspace


def test_plaidml_runs_and_stripe_is_excused(plaidml):
    report = plaidml.report("infer/imdb_lstm/keras-plaid-llvm-cpu")
    assert (report["status"], report["packages"]["plaidml"]) == ("PASS", "0.7.0")
    stripe = plaidml.report("infer/imdb_lstm/keras-stripe-llvm-cpu")
    assert (stripe["status"], stripe["reason"]) == ("SKIP", "expected exception: 'name'")


def test_plaidml_matches_the_golden_of_tensorflow_on_a_gp100(
    plaidml, conformance, benchplan, tmp_path
):
    name = "infer/imdb_lstm/keras-plaid-llvm-cpu"
    for file in ("result.json", "result.npy"):
        (tmp_path / file).write_bytes(plaidml.output(name, file))
    plan = (plaidml.root / "ci/plan.yml").read_text()
    baseline = "efficiency_baseline: keras-tf-cuda-gp100gl"
    plan = plan.replace("efficiency_baseline: keras-plaid-llvm-cpu", baseline)
    plan = plan.replace("PLATFORMS:\n", "PLATFORMS:\n  keras-tf-cuda-gp100gl: {}\n")
    assert baseline in plan
    (tmp_path / "plan.yml").write_text(plan)
    folders = ["--results", tmp_path, "--golden", conformance / "plaidml/golden"]
    judged = benchplan("judge", tmp_path / "plan.yml", name, "--batch-size", 1, *folders)
    assert (judged.code, json.loads(judged.out)["status"]) == (0, "PASS")


@pytest.mark.pytorch
def test_pytorch_from_no_baseline_to_a_planted_slowdown(consumer):
    workspace = example(consumer, "pytorch")
    first = workspace.test("//ci:all", OFFLINE, code=3)
    assert first.status["accuracy/all-MiniLM-L6-v2/cpu"] == "PASSED"
    assert "bazel run //ci:accept" in workspace.report("ops/softmax/cpu")["reason"]
    for direction in ("forward", "backward"):
        assert b"softmax" in workspace.output("ops/softmax/cpu", f"{direction}_op_summary.csv")

    workspace.bazel("run", "//ci:accept")
    workspace.test("//ci:all", OFFLINE)

    # Ten times the work under the same header.
    planted = "inputs = [torch.randn((shape[0] * 10, *shape[1:]), requires_grad=True) for"
    profiling = "microbench/common/profiling.py"
    workspace.edit(profiling, "inputs = [torch.randn(shape, requires_grad=True) for", planted)
    workspace.edit("microbench/softmax.py", "iterations=300", "iterations=30")
    workspace.test("//ci:ops/softmax/cpu", OFFLINE, code=3)
    report = workspace.report("ops/softmax/cpu")
    assert report["status"] == "FAIL"
    assert "x slower" in report["reason"]
