"""Another commit gets its submodules from the checkout. Their URLs lead nowhere by then."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from benchplan._workflows.commits.store import check_out
from tests.support.bazel import commit_all, git

pytestmark = pytest.mark.slow

LOCAL = ("-c", "protocol.file.allow=always")
SCRIPT = """
echo '{"type": "net", "metric": "time", "unit": "ms", "value": '$(cat lib/inner/time)'}'
"""


def repository(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return commit_all(folder)


def add(folder, url, path):
    git(folder, *LOCAL, "submodule", "--quiet", "add", str(url), path)
    git(folder, *LOCAL, "submodule", "--quiet", "update", "--init", "--recursive", path)


def files_of(commit, clone):
    root = check_out(commit, clone)
    paths = [path for path in root.rglob("*") if path.is_file() and "/.git" not in str(path)]
    return {str(path.relative_to(root)): path.read_text() for path in paths}


@pytest.fixture
def upstream(bench, tmp_path, monkeypatch):
    """The workspace has `lib`, by a relative URL, which has `inner`; and `unused`."""
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "upstream"
    repository(folder / "inner", time="10")
    repository(folder / "unused", big="")
    repository(folder / "lib")
    add(folder / "lib", "../inner", "inner")
    commit_all(folder / "lib")
    git(".", "init", "--quiet")
    add(".", "../upstream/lib", "lib")
    add(".", folder / "unused", "unused")
    commit_all(".")
    git(".", "submodule", "--quiet", "deinit", "unused")
    return folder


def slow_down():
    repository(Path("lib/inner"), time="20")
    commit_all("lib")
    return commit_all(".")


def test_a_slowdown_in_a_nested_submodule_is_found(bench, upstream):
    shutil.rmtree(upstream)
    bench.plan(SCRIPT, compare="timing", format="json", data=["work.sh", "lib"])
    good = commit_all(".")
    bad = slow_down()
    done = bench.benchplan("bisect", "plan.yml", bench.case, "--good", good, "--bad", bad, "--json")
    (culprit,) = json.loads(done.out)["culprits"]
    assert (culprit["commit"], culprit["slowdown"]) == (bad, pytest.approx(2))


@pytest.mark.parametrize("build", [[], ["--build", "true"]])
def test_a_pull_request_is_compared_with_the_bases_submodules(bench, upstream, build):
    def outcome():
        done = bench.benchplan("compare", "plan.yml", "--against", base, *build)
        return done.code, json.loads(Path("benchplan-report/compare.json").read_text())["outcome"]

    shutil.rmtree(upstream)
    Path(".gitignore").write_text("/benchplan-*\n")
    # A file that is new in a submodule must not reach the control.
    script = SCRIPT.replace("cat lib/inner/time", "cat lib/inner/tuned || cat lib/inner/time")
    bench.plan(script, compare="timing", format="json", data=["work.sh", "lib"])
    base = commit_all(".")
    assert outcome() == (0, "passed")
    Path("lib/inner/tuned").write_text("20")
    assert outcome() == (1, "slower")
    for folder in ("lib/inner", "lib", "."):
        commit_all(folder)
    assert outcome() == (1, "slower")


def test_one_clone_follows_submodules_that_move_come_and_go(upstream, tmp_path, monkeypatch):
    shutil.rmtree(upstream)
    first, clone = git(".", "rev-parse", "HEAD"), tmp_path / "clone"
    slower = slow_down()
    git(".", "mv", "lib", "moved")
    moved = commit_all(".")
    assert files_of(first, clone) == {"lib/inner/time": "10"}
    (clone / "lib/inner/built").touch()
    assert files_of(slower, clone) == {"lib/inner/time": "20"}
    assert files_of(moved, clone) == {"moved/inner/time": "20"}

    git(".", "rm", "--quiet", "--force", "moved")
    Path("lib").mkdir()
    Path("lib/vendored").write_text("30")
    vendored = commit_all(".")
    monkeypatch.setenv("GIT_DIR", str(Path(".git").absolute()))  # As in a hook.
    assert files_of(first, clone) == {"lib/inner/time": "10"}
    assert files_of(vendored, clone) == {"lib/vendored": "30"}
    assert not (clone / "lib/.git").exists()


def test_a_repository_that_was_added_without_a_url_is_taken_too(bench, tmp_path):
    repository(Path("embedded"), time="10")
    commit = commit_all(".")
    assert files_of(commit, tmp_path / "clone") == {"embedded/time": "10"}
    shutil.rmtree("embedded")
    assert files_of(commit, tmp_path / "clone") == {}


def test_a_shallow_submodule_is_told_what_to_fetch(bench, upstream, tmp_path, monkeypatch):
    bench.plan(SCRIPT, compare="timing", format="json", data=["work.sh", "lib"])
    good = commit_all(".")
    repository(upstream / "lib", news="")
    git("lib", "pull", "--quiet")
    git(".", "config", "-f", ".gitmodules", "submodule.lib.url", (upstream / "lib").as_uri())
    commit_all(".")
    git(".", "clone", "--quiet", ".", str(tmp_path / "fresh"))
    monkeypatch.chdir(tmp_path / "fresh")
    git(".", *LOCAL, "submodule", "--quiet", "update", "--init", "--recursive", "--depth=1", "lib")

    bisect = ["bisect", "plan.yml", bench.case, "--good", good, "--bad", "HEAD"]
    done = bench.benchplan(*bisect)
    assert done.code == 2 and "has the submodule lib at" in done.err
    subprocess.run(shlex.split(done.err.split("`")[1]), check=True)
    assert "The ends do not differ" in bench.benchplan(*bisect).out
