"""Each way of installing, outside the checkout, to a passing and a failing case."""

import subprocess
import sys

import pytest

from tests.support.bazel import commit_all, copy_checkout


def add_failing_case(root):
    with (root / "ci/plan.yml").open("a") as plan:
        plan.write("      broken:\n        args: [-c, exit(1)]\n")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = copy_checkout(tmp_path_factory.mktemp("clone"))
    commit_all(folder)
    return folder


@pytest.fixture(scope="module")
def release(clone, tmp_path_factory):
    out = tmp_path_factory.mktemp("release")
    subprocess.run([clone / "tools/release", out], check=True)
    return out


@pytest.mark.parametrize("route", ["http_archive", "archive_override", "git_override"])
def test_bazel_route(route, clone, release, consumer, benchplan):
    workspace = consumer.empty()
    declarations = "WORKSPACE" if route == "http_archive" else "MODULE.bazel"
    workspace.write({declarations: ""})
    (archive,) = release.glob("rules_benchplan-*.tar.gz")
    location = f"git+file://{clone}" if route == "git_override" else archive
    assert benchplan("init", workspace.root, "--from", location).code == 0
    assert f"{route}(" in (workspace.root / declarations).read_text()
    (workspace.root / ".bazelrc").unlink()  # Nothing may depend on it.
    add_failing_case(workspace.root)
    assert workspace.test("//ci:all", "-t-", code=3).status == {
        "plan.check": "PASSED",
        "smoke/hello/cpu": "PASSED",
        "smoke/broken/cpu": "FAILED",
    }


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip_route(route, clone, release, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    (wheel,) = release.glob("benchplan-*.whl")
    requirement = wheel if route == "wheel" else f"git+file://{clone}"
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", requirement], check=True)
    root = tmp_path / "project"
    root.mkdir()

    def benchplan(*args):
        return subprocess.run([tmp_path / "venv/bin/benchplan", *args], cwd=root).returncode

    assert benchplan("init", "--from", clone) == 0
    add_failing_case(root)
    assert benchplan("run", "ci/plan.yml", "smoke/hello/cpu", "--out", "results") == 0
    assert benchplan("run", "ci/plan.yml", "smoke/broken/cpu", "--out", "results") == 1
    assert benchplan("report", "results", "--plan", "ci/plan.yml", "--out", "report") == 1
    assert "broken" in (root / "report/report.html").read_text()
