"""This repository's own plan and Starlark tests, as the README runs them.

test_remote.py runs the same plan under WORKSPACE.
"""

import pytest


@pytest.fixture(scope="module")
def own(consumer, source):
    return consumer.copy_from(source)


def test_starlark(own):
    assert set(own.test("//tests/starlark:all").status.values()) == {"PASSED"}


def test_the_main_job_passes_and_a_second_run_executes_nothing(own):
    first = own.test("//ci:all")
    for name, status in first.status.items():
        assert status == ("SKIPPED" if "nvidia" in name else "PASSED"), name
    assert len(first.executed) == 19
    assert own.test("//ci:all").executed == set()
    assert own.report("infer/matmul/kernels-opencl-pocl-cpu")["comparisons"][0]["pairs"] > 0

    own.bazel("run", "//ci:report", "--", "--pipeline", "nightly")
    assert len(own.rendered()) == 27
    assert "matmul" in (own.root / "benchplan-report/report.html").read_text()
