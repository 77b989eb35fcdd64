import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from benchplan._cli.main import build_parser
from tests.unit.report_samples import put

PIPELINES = Path(__file__).parents[2] / "examples/pipelines"
STAND_IN = """#!/bin/sh
echo "$(basename "$0") $*" >> calls
case "$*" in *"$FAILING"*) exit 3;; esac
"""


def test_actionlint_accepts_the_workflows():
    workflows = sorted(PIPELINES.glob("github/*.yml"))
    assert len(workflows) == 2
    result = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_pull_request_workflow_serves_a_merge_queue_and_keeps_forks_off_own_runners():
    workflow = yaml.load((PIPELINES / "github/pull-request.yml").read_text(), yaml.BaseLoader)
    assert workflow["on"] == ["pull_request", "merge_group"]
    condition, _, runners = workflow["jobs"]["compare"]["runs-on"].partition("&&")
    assert "head.repo.full_name == github.repository" in condition
    assert runners.split() == ["vars.BENCHPLAN_RUNNER", "||", "'ubuntu-latest'", "}}"]


@pytest.mark.parametrize("path", sorted(PIPELINES.glob("*/*.yml")), ids=lambda path: path.name)
def test_a_pipeline_needs_only_what_init_gives(path):
    text = path.read_text()
    calls = re.findall(r"(\S*bazel) (?:run|test) (\S+)", text)
    rules = (PIPELINES.parents[1] / "bazel/private/plan_tests.bzl").read_text()
    tools = [f"//ci:{name}" for name in re.findall(r'(?m)^    "(\w+)": \(', rules)]
    assert {program for program, _ in calls} == {"bazel"}
    assert {label for _, label in calls} <= {*tools, "//ci:all", "@rules_benchplan//:benchplan"}
    assert "--config" not in text and "tools/" not in text


@pytest.mark.parametrize("name", ["github/nightly.yml", "buildkite/pipeline.yml"])
def test_the_report_step_uses_real_flags(name):
    text = (PIPELINES / name).read_text()
    words = shlex.split(re.search(r"(?s):benchplan -- (report .*? --out \S+)", text)[1])
    assert build_parser(["report"]).parse_args(words).build_events == [Path("events.json")]


@pytest.mark.parametrize(
    ("step", "failing", "code", "last_call"),
    [
        (0, "nothing", 0, "buildkite-agent annotate --style success"),
        (0, "//ci:compare", 1, "buildkite-agent annotate --style error"),
        (1, "nothing", 0, "-- report"),
        (1, "//ci:all", 1, "-- report"),
        (1, "//ci:history", 1, "-- report"),
    ],
)
def test_a_buildkite_step_reports_and_then_fails(tmp_path, step, failing, code, last_call):
    tools = put(tmp_path / "tools", dict.fromkeys(["bazel", "git", "buildkite-agent"], STAND_IN))
    for tool in tools.iterdir():
        tool.chmod(0o755)
    put(tmp_path / "benchplan-report", {"annotation.md": ""})
    steps = yaml.safe_load((PIPELINES / "buildkite/pipeline.yml").read_text())["steps"]
    assert "$" not in steps[step]["command"].replace("$$", "")
    script = steps[step]["command"].replace("$$", "$")
    environment = {"PATH": f"{tools}:{os.defpath}", "HISTORY": "history", "FAILING": failing}
    result = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment)
    assert result.returncode == code
    assert last_call in (tmp_path / "calls").read_text().splitlines()[-1]
