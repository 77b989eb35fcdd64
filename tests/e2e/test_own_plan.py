"""This repository's own plan and Starlark tests, as the README runs them.

test_remote.py runs the same plan under WORKSPACE.
"""

import os

import pytest

# Half as much work again, for the same outputs.
SLOWER_MATMUL = "left[:, :64] @ right; return left @ right"


@pytest.fixture(scope="module")
def own(consumer, source):
    return consumer.copy_from(source)


def test_starlark(own):
    assert set(own.test("//tests/starlark:all").status.values()) == {"PASSED"}


def test_the_main_job_passes_and_a_second_run_executes_nothing(own):
    # As for a newcomer, nothing names the runner's Python. It is found on PATH.
    plain = {"BENCHPLAN_PYTHON": "", "PATH": f"/usr/bin:{os.environ['PATH']}"}
    first = own.test("//ci:all", env=plain)
    for name, status in first.status.items():
        assert status == ("SKIPPED" if "nvidia" in name else "PASSED"), name
    assert len(first.executed) == 19
    assert own.test("//ci:all", env=plain).executed == set()
    assert own.report("infer/matmul/kernels-opencl-pocl-cpu")["comparisons"][0]["pairs"] > 0

    own.bazel("run", "//ci:report", "--", "--pipeline", "nightly", env=plain)
    assert len(own.rendered()) == 27
    assert "matmul" in (own.root / "benchplan-report/report.html").read_text()


def test_a_kernel_made_slower_fails(own):
    own.edit("ci/kernels/minikernels/vectorised.py", "return left @ right", SLOWER_MATMUL)
    name = "infer/matmul/kernels-numpy-blas-cpu"
    own.test(f"//ci:{name}", code=3)
    report = own.report(name)
    assert [row["verdict"] for row in report["comparisons"]] == ["slower"]
    assert "correctness" not in [finding["kind"] for finding in report["findings"]]
