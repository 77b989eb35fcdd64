"""Remote execution, against a real BuildGrid."""

import json
import os
import re
import signal
import subprocess
import uuid

import pytest

from tests.support.bazel import ROOT, commit_all, processes_with, wait_for
from tests.support.pins import with_a_pinned_dependency
from tests.support.providers import check_each_provider, with_each_provider
from tests.support.suites import with_two_suites

SLEEPER = f"1{uuid.uuid4().int % 10**6:06}"
PLAN = f"""
PLATFORMS:
  cpu: {{}}
  cuda-card: {{pool: gpu}}
  nowhere: {{}}
SUITES:
  s:
    platforms: {{cpu: {{pipelines: [ci]}}, cuda-card: {{pipelines: [ci]}}}}
    runner: sh
    compare: no
    wheels: ['tool-{{version}}-py3-none-any.whl']
    workloads:
      devices: {{args: [-c, 'python -m tool; echo "devices=$CUDA_VISIBLE_DEVICES"']}}
      timed:
        compare: timing
        args: [-c, 'echo ''{{{{"execution_duration": 1}}}}'' > {{results}}/result.json']
  lost:
    platforms: {{nowhere: {{pipelines: [other]}}}}
    runner: 'true'
    compare: no
    workloads: {{w: {{}}}}
  long:
    platforms: {{cuda-card: {{pipelines: [other]}}}}
    runner: sh
    compare: no
    pass_env: [MARKER]
    workloads:
      w: {{args: [-c, 'test -e "$MARKER" || (touch "$MARKER"; sleep {SLEEPER})']}}
"""
BUILD = """
wheel(name = "tool", distribution = "tool", srcs = ["tool.py"])
plan_tests(name = "plan", plan = PLAN, package = ":tool")
"""


class Grid:
    def __init__(self, state):
        self.state = state

    def __call__(self, *args, check=True):
        command = [ROOT / "tools/grid", *args, "--state", self.state]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=check).stdout

    def up(self):
        return self("up", "--port", "0", "--gpu-devices", "5")

    def status(self):
        return json.loads(self("status", "--json", check=False))

    def flags(self):
        return ["--config=remote", f"--remote_executor={self.status()['endpoint']}"]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    grid = Grid(tmp_path_factory.mktemp("grid"))
    grid.up()
    yield grid
    grid("down")


@pytest.fixture
def workspace(consumer, source):
    files = {"ci/tool.py": "print('tool')", ".bazelrc": (source / ".bazelrc").read_text()}
    return consumer.reset(PLAN, BUILD, files)


def test_our_own_plan_runs_remotely_under_workspace_and_then_comes_from_the_cache(
    consumer, source, grid
):
    own = consumer.copy_from(source)
    flags = ["--config=workspace", *grid.flags()]
    # So coarse that the fewest pairs decide, even on a busy machine.
    timed = "{attention: , matmul: , conv2d: {compare: yes, control: {}, tolerance: 50%}}"
    own.edit("ci/plan.yml", "[attention, conv2d, matmul]", timed)
    name = "ops/conv2d/cpu/backend=numpy"
    # One test of each kind. test_own_plan.py runs those that differ from them only in arguments.
    passing = {name, "ops/matmul/cpu/backend=opencl"}
    skipped = "ops/conv2d/gpu/backend=opencl"
    targets = [f"//ci:{test}" for test in [*sorted(passing), skipped]]
    options = ["--remote_download_minimal", "--skip_incompatible_explicit_targets"]
    for fresh in (True, False):
        own.bazel("clean")
        outcome = own.test(*flags, *options, *targets)
        assert outcome.status == {**dict.fromkeys(passing, "PASSED"), skipped: "SKIPPED"}
        assert outcome.executed == (passing if fresh else set())
        assert "linux-sandbox" not in outcome.text
        assert own.report(name)["host"]["worker"] == "cpu-0"
        assert own.report(name)["comparisons"][0]["pairs"] > 0
        assert own.report(name)["series"][0]["in_turns"]
        assert own.output(name, "bench.json")
        assert "<testcase" in (own.logs(name) / "test.xml").read_text()

        own.bazel("run", *flags, "//ci:report", "--", "--build-events", own.events)
        row = own.rendered()[name]
        assert (row["status"], row["cached"]) == ("PASS", not fresh)

    # Without the grid or its events, the report finds those results, and misses the others.
    own.bazel("run", "--config=workspace", "//ci:report", code=1)
    assert len(own.rendered()) == 9
    assert own.rendered()[name]["status"] == "PASS"
    # The runner's interpreter and the workloads' environment, once each.
    assert len(list(grid.state.rglob("environments/*.ready"))) == 2


def test_requirements_a_py_binary_and_the_workers_interpreter(consumer, source, grid, tmp_path):
    workspace = with_each_provider(consumer, tmp_path / "vendor")
    workspace.write({".bazelrc": (source / ".bazelrc").read_text()})
    workspace.test(*grid.flags(), "//ci:all")
    check_each_provider(workspace, worker="cpu-0")


def test_bisect_runs_each_commit_in_its_own_environment_on_the_pool(consumer, source, grid):
    workspace = with_a_pinned_dependency(consumer)
    workspace.write({".bazelrc": (source / ".bazelrc").read_text()})
    good = commit_all(workspace.root)
    workspace.edit("ci/requirements.txt", "dep==1.0", "dep==2.0")
    culprit = commit_all(workspace.root)
    ends = ["--good", good, "--bad", commit_all(workspace.root)]
    done = workspace.bazel("run", "//ci:bisect", "--", "s/script/cpu", *ends, *grid.flags())
    assert f"Culprit: {culprit[:12]}" in done.stdout
    report = workspace.report("s/script/cpu")
    assert report["host"]["worker"] == "cpu-0"
    assert report["changed_packages"] == {"dep": ["1.0", "2.0"]}


def test_a_gpu_case_sees_its_workers_device_and_builds_stay_off_that_pool(workspace, grid):
    page = (ROOT / "docs/remote-services.md").read_text()
    (for_nativelink,) = re.findall(r"(?m)^build:remote (--test_timeout=.*)", page)
    flags = [*grid.flags(), "--define=benchplan_platforms=cpu,cuda-card", for_nativelink]
    client = {"CUDA_VISIBLE_DEVICES": "7", "BUILDKITE_AGENT_META_DATA_CUDA_VISIBLE_DEVICES": "8"}
    workspace.test(*flags, "//ci:ci", env=client, code=3)
    assert workspace.printed("s/devices/cuda-card") == "tool\ndevices=5\n"
    assert workspace.printed("s/devices/cpu") == "tool\ndevices=\n"
    report = workspace.report("s/devices/cuda-card")
    assert (report["host"]["worker"], report["device"]["ids"]) == ("gpu-0", "5")

    said = workspace.bazel("test", *flags, "@ci_plan//doctor:cuda-card", "--test_output=all").text
    assert "Machine gpu-0" in said and "devices 5 are leased" in said

    actions = workspace.bazel("aquery", *flags, "deps(//ci:s/devices/cuda-card)").stdout
    on_gpu = [action for action in actions.split("\n\n") if "Pool: gpu" in action]
    assert ["Mnemonic: TestRunner" in action for action in on_gpu] == [True]

    workspace.bazel("run", *flags, "//ci:accept")
    outcome = workspace.test(*flags, "//ci:ci", "--execution_log_json_file=sent.json")
    assert outcome.executed == {"s/timed/cpu", "s/timed/cuda-card"}
    asked = re.findall(r'"timeoutMillis": "(\d+)"', (workspace.root / "sent.json").read_text())
    assert max(map(int, asked)) == 20 * 60 * 1000


def test_an_unknown_pool_is_a_clear_error_and_the_other_tests_finish(workspace, grid):
    outcome = workspace.test(*grid.flags(), "//ci:lost", "//ci:s/devices/cpu", "-t-", code=None)
    assert outcome.code != 0
    assert outcome.status["s/devices/cpu"] == "PASSED"
    assert "nowhere" in outcome.text
    assert "FAILED_PRECONDITION" in outcome.text


def test_a_worker_killed_in_mid_test_loses_nothing(workspace, grid, tmp_path):
    flags = [*grid.flags(), "--define=benchplan_platforms=all"]
    client = workspace.start("test", *flags, "//ci:long", env={"MARKER": str(tmp_path / "ran")})
    wait_for(lambda: processes_with(SLEEPER))
    pids = {process["name"]: process["pid"] for process in grid.status()["processes"]}
    os.kill(pids["gpu-0"], signal.SIGKILL)
    wait_for(lambda: not processes_with(SLEEPER), 60)
    grid.up()
    output, _ = client.communicate()
    assert client.returncode == 0, output
    assert workspace.report("long/w/cuda-card")["status"] == "PASS"


def test_unedited_suites_take_turns_in_tests_comparisons_and_bisection(consumer, source, grid):
    workspace = with_two_suites(consumer)
    workspace.write({".bazelrc": (source / ".bazelrc").read_text()})
    cases = ["s/google/cpu", "s/pytest/cpu"]
    good = commit_all(workspace.root)
    workspace.test()
    for case in cases:
        report = workspace.report(case)
        assert report["series"][0]["in_turns"] and len(report["launches"]) == 4
    workspace.write({"ci/work": "0.002"})
    workspace.bazel("run", "//ci:compare", "--", "HEAD", *grid.flags(), code=1)
    for row in workspace.rendered().values():
        assert (row["status"], row["host"]["worker"]) == ("FAIL", "cpu-0")
        assert [item["slowdown"] for item in row["comparisons"]] == [pytest.approx(2)]
    culprit = commit_all(workspace.root)
    done = workspace.bazel("run", "//ci:bisect", "--", cases[0], "--good", good, "--bad", culprit)
    assert f"Culprit: {culprit[:12]}" in done.stdout
