"""`benchplan check` and `benchplan list`."""

import json
import re
from pathlib import Path

import pytest

PLAN = """\
PLATFORMS: {cpu: , a-cuda: }
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci, night]}, a-cuda: {pipelines: night}}
    params: {ci: {batch_sizes: 1}, night: {batch_sizes: [1, 8]}}
    runner: run
    timeout: 3
    env: {OUT: '{results}/{{x}}'}
    workloads:
      w:
        args: ['a b', '{batch_size}']
        platform_overrides:
          cpu: {timeout: 0.5}
"""


@pytest.fixture(autouse=True)
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plan.yml").write_text(PLAN)
    return Path("plan.yml")


@pytest.mark.parametrize(
    ("extra", "code", "strict_code", "message"),
    [
        ("", 0, 0, ""),
        ("    data: absent", 0, 1, "plan.yml:14: warning: .*\n"),
        ("    retyr: 1", 2, 2, "plan.yml:14: unknown key .*\n"),
        ("    retry: x\n    skip: x", 2, 2, "plan.yml:14: .*\nplan.yml:15: .*\n"),
    ],
)
def test_check(benchplan, plan, extra, code, strict_code, message):
    plan.write_text(PLAN + extra)
    result = benchplan("check", plan)
    assert (result.code, benchplan("check", plan, "--strict").code) == (code, strict_code)
    assert re.fullmatch(message, result.err)
    assert ("4 cases" in result.out) == (code == 0)


@pytest.mark.parametrize("path", ["absent.yml", "."])
def test_an_unreadable_plan_is_bad_input(benchplan, path):
    result = benchplan("check", path)
    assert (result.code, result.err.split(" (")[0]) == (2, f"{path}: cannot be read")


def test_the_table(benchplan, plan):
    lines = benchplan("list", plan, "--batch-size", 1).out.splitlines()
    assert [re.split(" {2,}", line) for line in lines[1:]] == [
        ["s/w/cpu/bs1", "1", "ci,night", "by default"],
        ["s/w/a-cuda/bs1", "1", "night", "when enabled (GPU)"],
    ]


def test_json_ignores_this_host_and_keeps_warnings_apart(benchplan, plan, monkeypatch):
    monkeypatch.setenv("PLAIDML_EXPERIMENTAL", "1")
    plan.write_text(PLAN + "    conda_env: e.yml\n    python: 3.10")
    result = benchplan("list", plan, "--pipeline", "ci", "--json")
    row = json.loads(result.out)
    assert row["env"] == {
        "PLAIDML_USE_STRIPE": "0",
        "PLAIDML_EXPERIMENTAL": "0",
        "OUT": "{results}/{x}",
    }
    assert (row["command"], row["python"], row["timeout_minutes"]) == (
        ["run", "a b", "1"],
        "3.10",
        0.5,
    )
    assert "'e.yml' is missing" in result.err


def test_explaining_a_case_gives_each_value_and_its_line(benchplan, plan):
    lines = benchplan("list", plan, "s/w/cpu", "--batch-size", 8).out.splitlines()
    rows = {name: rest for name, *rest in (re.split(" {2,}", line) for line in lines)}
    assert rows["command"] == ["run 'a b' 8"]
    assert rows["timeout"] == ["plan.yml:13", "0.5"]
    assert rows["runner"] == ["plan.yml:6", "run"]
    assert rows["precision"] == ["default", "high"]
    assert rows["platforms.pipelines"] == ["plan.yml:4", '["ci", "night"]']


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pipeline", "nite"], "unknown pipeline 'nite'; choose from ci, night"),
        (["--pipeline", "ci", "--batch-size", 8], "no case matches"),
        (["s/w/cpu"], "--batch-size 1 or 8"),
    ],
)
def test_a_bad_selection_is_bad_input(benchplan, plan, arguments, message):
    result = benchplan("list", plan, *arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
