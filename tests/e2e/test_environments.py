"""Environments under Bazel."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.support.bazel import PYTHON_AND_SIX, WITHOUT_PYTHON, processes_with, wait_for
from tests.support.providers import check_each_provider, with_each_provider

PLAN = """
PLATFORMS: {cpu: {}, cuda-card: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    compare: no
    conda_env: ci/env.yml
    runner: python
    workloads:
      six: {args: [-c, 'import os, six; print(six.__version__, os.environ["FROM_FILE"])']}
      program:
        conda_env: ci/programs.yml
        runner: sh
        args: [-c, 'bzip2 --help 2>/dev/null && command -v bzip2 && ls $CONDA_PREFIX/lib']
      vandal: {runner: sh, args: [-c, 'rm -f $CONDA_PREFIX/lib/python*/site-packages/six.py; true']}
  unbuildable:
    platforms: {cuda-card: {pipelines: [ci]}}
    conda_env: ci/unbuildable.yml
    runner: python
    workloads: {w: {}}
"""
FILES = {
    "ci/env.yml": PYTHON_AND_SIX,
    "ci/programs.yml": WITHOUT_PYTHON,
    "ci/unbuildable.yml": "dependencies: [python=0.1]",
}


@pytest.fixture
def workspace(consumer):
    return consumer.reset(PLAN, files=FILES)


def test_requirements_a_py_binary_and_the_workers_interpreter(consumer, tmp_path):
    workspace = with_each_provider(consumer, tmp_path / "vendor")
    # The sandbox has a temporary folder of its own.
    mount = f"--sandbox_add_mount_pair={tmp_path}"
    workspace.test("//ci:all", mount, "--sandbox_default_allow_network=false")
    check_each_provider(workspace)
    assert "run" in workspace.bazel("run", "//ci:timed").stdout


def test_only_a_changed_pin_rebuilds_and_only_what_is_needed_is_built(workspace):
    workspace.test("//ci:all", "--sandbox_default_allow_network=false")
    assert workspace.printed("s/six/cpu") == "1.17.0 set\n"
    assert "ci_plan_env_" in workspace.printed("s/program/cpu")
    assert workspace.report("s/six/cpu")["packages"]["six"] == "1.17.0"

    workspace.write({"ci/env.yml": f"# A comment.\nname: other\n{PYTHON_AND_SIX}"})
    assert workspace.test("//ci:all", "--sandbox_default_allow_network=false").executed == set()
    assert "libz.so.1.3.1" in workspace.printed("s/program/cpu")
    workspace.edit("ci/programs.yml", "1.3.1", "1.2.13")
    outcome = workspace.test("//ci:all", "--sandbox_default_allow_network=false")
    assert outcome.executed == {"s/program/cpu"}
    assert "libz.so.1.2.13" in workspace.printed("s/program/cpu")


def test_an_environment_that_cannot_be_built_names_its_file_and_is_tried_again(workspace):
    for _ in range(2):
        text = workspace.test("//ci:unbuildable", "--define=benchplan_platforms=all", code=1).text
        assert "ci/unbuildable.yml: installing packages" in text
        assert "failed:\nci/unbuildable.yml: conda could not install it" in text
        assert "Traceback" not in text
        assert "must create a directory" not in text


def test_one_bazel_run_locks_it(workspace):
    workspace.bazel("run", "//ci:lock", "--", "ci/programs.yml")
    lock = (workspace.root / "ci/programs.lock.json").read_text()
    assert '"sha256"' in lock
    assert "://" not in lock
    assert "out of date" not in workspace.test("//ci:s/program/cpu").text
    workspace.edit("ci/programs.yml", "1.3.1", "1.2.13")
    text = workspace.test("//ci:s/program/cpu", code=1).text
    assert "ci/programs.lock.json:1: out of date" in text
    workspace.edit("ci/programs.yml", "1.2.13", "1.3.1")


@pytest.mark.parametrize("strategy", ["linux-sandbox", "local"])
def test_later_tests_do_not_see_a_write_into_the_environment(workspace, strategy):
    for name in ("vandal", "six"):
        workspace.test(f"//ci:s/{name}/cpu", f"--strategy=TestRunner={strategy}", "-t-")
    assert workspace.printed("s/six/cpu") == "1.17.0 set\n"


def test_a_python_matrix_multiplies_cases_and_environments_and_each_takes_turns(workspace):
    timed = "from benchplan import bench; bench.time('sum', lambda: sum(range(%d)))"
    workspace.write({"new.py": timed % 1000, "old.py": timed % 4000})
    case = (
        "      timed: {python: ['3.8', '3.12'], format: bench, compare: timing, data: ['*.py'],\n"
        "              args: [new.py], control: {args: [old.py]}}\n"
    )
    workspace.edit("ci/plan.yml", "      six: {", case + "      six: {")
    assert len(workspace.test("//ci:s/timed/cpu").status) == 2
    for version in ("3.8", "3.12"):
        report = workspace.report(f"s/timed/cpu/py{version}")
        assert report["packages"]["python"].startswith(version)
        assert report["series"][0]["in_turns"]


def test_bazel_killed_while_unpacking_leaves_the_next_run_right(workspace):
    server = int(workspace.bazel("info", "server_pid").stdout)
    external = Path(workspace.bazel("info", "output_base").stdout.strip(), "external")
    for fetched in external.glob("*_env_*/"):
        shutil.rmtree(fetched)
    client = workspace.start("test", "//ci:s/six/cpu")
    (folder,) = wait_for(lambda: {p.parent for p in external.glob("*_env_*/unpacked")})
    for pid in [server, *processes_with(str(folder / "request.json"))]:
        os.kill(pid, signal.SIGKILL)
    client.communicate()
    assert client.returncode != 0
    assert workspace.test("//ci:s/six/cpu", "-t-").executed == {"s/six/cpu"}
    assert workspace.printed("s/six/cpu") == "1.17.0 set\n"
