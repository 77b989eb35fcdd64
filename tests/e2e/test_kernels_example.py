"""examples/kernels, with real PyTorch: a change with three faults."""

import json
import re

import pytest

from tests.support.bazel import commit_all


def case(operator, dtype, shape):
    return f"ops/{operator}/cpu/dtype={dtype},shape={shape}"


SLOW = case("softmax", "float32", "64x4096")
WRONG = case("rms_norm", "bfloat16", "512x256")
LEAKING = case("swiglu", "bfloat16", "512x2048")
# It differs from a faulty case only in the axis that the fault depends on.
SOUND = case("rms_norm", "float32", "512x256")
# Each launch imports PyTorch, and with these settings the fewest pairs decide.
FEWER_PAIRS = "    false_alarm_rate: 50%\n    tolerance: {process peak_memory: 10%, '*': 40%}\n"


@pytest.fixture
def workspace(consumer):
    consumer.copy_from(consumer.source / "examples/kernels")
    consumer.edit("MODULE.bazel", '"../.."', json.dumps(str(consumer.source)))
    consumer.write({".gitignore": "/bazel-*\n/benchplan-*\n"})
    return consumer


def plant_faults(workspace):
    commit_all(workspace.root)
    # One shape is computed three times.
    call = '    _launch("softmax", x, y)\n'
    again = "    if len(x) == 64:\n" + 2 * f"    {call}"
    workspace.edit("kernels/__init__.py", call, call + again)
    # The second output is rounded to the input's dtype, which only bfloat16 shows.
    workspace.edit("kernels/kernels.cc", "scales[row] = scale;", "scales[row] = T(scale);")
    loop = "for (Size i = 0; i < rows * columns; ++i)"
    leak = "static char* volatile scratch = new char[200 * rows * columns]();"
    workspace.edit("kernels/kernels.cc", loop, leak + loop)


def compare(workspace, *cases):
    """Returns the reports of a red comparison, by case."""
    workspace.bazel("run", "//ci:compare", "--", "HEAD", *(f"//ci:{c}" for c in cases), code=1)
    reports = workspace.rendered()
    assert set(reports) == set(cases)
    assert [error for report in reports.values() for error in report["errors"]] == []
    return reports


def red(reports):
    return {name for name, report in reports.items() if report["failures"]}


def test_each_fault_is_named_in_its_own_case(workspace):
    assert len((workspace.root / "ci/plan.yml").read_text().splitlines()) < 40
    workspace.edit("ci/plan.yml", "    workloads:", FEWER_PAIRS + "    workloads:")
    plant_faults(workspace)

    reports = compare(workspace, SLOW, WRONG, LEAKING, SOUND)
    assert red(reports) == {SLOW, WRONG, LEAKING}
    assert re.fullmatch(r"softmax \d\.\d\dx slower", reports[SLOW]["reason"])
    (wrong,) = reports[WRONG]["failures"]
    assert wrong.startswith("the output rms_norm [result=1] differs from its computed reference")
    (leak,) = reports[LEAKING]["failures"]
    assert re.fullmatch(r"process peak_memory \d\.\d\dx more", leak)


@pytest.mark.pytorch
def test_all_18_cases_are_right(workspace):
    assert list(workspace.test("//ci:ops").status.values()) == ["PASSED"] * 18
