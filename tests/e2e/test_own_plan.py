"""This repository's own plan and Starlark tests, as the README runs them.

test_remote.py runs the same plan under WORKSPACE.
"""

import os

import pytest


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
        assert status == ("SKIPPED" if "/gpu/" in name else "PASSED"), name
    assert len(first.executed) == 6
    assert own.test("//ci:all", env=plain).executed == set()
    assert own.report("ops/matmul/cpu/backend=opencl")["outputs"]

    own.bazel("run", "//ci:report", "--", "--pipeline", "nightly", env=plain)
    assert len(own.rendered()) == 9
    assert "matmul" in (own.root / "benchplan-report/report.html").read_text()


def test_a_wrong_kernel_fails(own):
    own.edit("ci/kernels/minikernels/vectorised.py", "left @ right", "left @ right.T")
    name = "ops/matmul/cpu/backend=numpy"
    own.test(f"//ci:{name}", code=3)
    assert "differs from its computed reference" in own.report(name)["reason"]
