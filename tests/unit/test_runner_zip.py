"""The ZIP that Bazel's tests get holds all that they import, and nothing else."""

import ast
import json
import os
import subprocess
import sys
import zipfile

import pytest
import tomllib
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchplan._bazel.runner_zip import RUNNER, TOOLS, write_zips
from tests.support.bazel import ROOT
from tests.support.environments import write_plan


@pytest.fixture(scope="module")
def zips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zips")
    write_zips(folder)
    return folder


def names_in(path):
    with zipfile.ZipFile(path) as archive:
        return set(archive.namelist())


def test_only_the_tools_get_the_plans_reader_the_page_and_the_command_line(zips):
    runner, tools = names_in(zips / RUNNER), names_in(zips / TOOLS)
    assert runner < tools
    for part in ("_plan", "_results", "_history", "_report", "_cli", "_init", "_bazel/repository"):
        assert not any(name.startswith(f"benchplan/{part}") for name in runner), part
    assert "benchplan/_report/page/page.css" in tools


def test_what_a_test_or_action_imports_late_is_there_too(zips):
    names = names_in(zips / RUNNER)
    left_out = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in names_in(zips / TOOLS) - names
    }
    pending = [name for name in names if "/_bazel/" in name and name.endswith(".py")]
    reached = set(pending)
    while pending:
        name = pending.pop()
        for node in ast.walk(ast.parse(zipfile.Path(zips / RUNNER, name).read_bytes())):
            if isinstance(node, ast.ImportFrom):
                imported = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                assert not imported & left_out, f"{name} needs more of runner_zip._RUNNER_PARTS"
                files = {f"{module.replace('.', '/')}.py" for module in imported} & names
                pending += files - reached
                reached |= files
    assert "benchplan/_wheels/venv.py" in reached


def test_a_case_runs_from_the_runners_zip_alone(zips, tmp_path, monkeypatch):
    def enter(code, *args, **options):
        command = [sys.executable, "-I", "-X", "importtime", zips / code, *args]
        return subprocess.run(command, check=True, stderr=subprocess.PIPE, text=True, **options)

    monkeypatch.chdir(tmp_path)
    write_plan("echo from the zip", data=["workload.sh"])
    repository, main = tmp_path / "runfiles/plan", tmp_path / "runfiles/main"
    for folder in (repository, main):
        folder.mkdir(parents=True)
    enter(TOOLS, "repository.plan", "plan", tmp_path, "plan.yml", repository / "answer.json")
    (case,) = repository.glob("cases/*.json")
    variables = {
        "BENCHPLAN_CASE": f"plan/cases/{case.name}",
        "TEST_TARGET": "//:s/w/cpu",
        "TEST_UNDECLARED_OUTPUTS_DIR": str(tmp_path / "out"),
    }
    done = enter(RUNNER, "case_test.run", cwd=main, env={**os.environ, **variables})
    imported = {line.rpartition("| ")[2].strip() for line in done.stderr.splitlines()}
    assert "benchplan._runner.run" in imported
    unneeded = {"numpy", "yaml", "benchplan.bench", "benchplan._formats.reading"}
    assert not imported & unneeded, "every case pays for these"
    assert json.loads((tmp_path / "out/report.json").read_text())["status"] == "PASS"
    assert (tmp_path / "out/workload.log").read_text() == "from the zip\n"


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13", "3.14"])
def test_the_runner_pins_every_dependency_for_each_python(python):
    def applying(lines):
        markers = {"python_version": python, "python_full_version": f"{python}.0"}
        wanted = (Requirement(line.rstrip(" \\")) for line in lines if line[0].isalpha())
        return {
            canonicalize_name(each.name): each.specifier
            for each in wanted
            if not each.marker or each.marker.evaluate(markers)
        }

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pins = applying((ROOT / "bazel/private/runtime/requirements.txt").read_text().splitlines())
    for name, allowed in applying([*project["dependencies"], "pip"]).items():
        assert str(pins[name]).removeprefix("==") in allowed, name
