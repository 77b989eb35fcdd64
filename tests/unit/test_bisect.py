"""`benchplan bisect` on real repositories. Workloads report fixed times, so verdicts are sure."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._devices.leases import lease
from tests.support.bazel import commit_all, git
from tests.support.plans import lines, wait_until
from tests.support.wheels import make_wheel

pytestmark = pytest.mark.slow

SCRIPT = """\
echo >> "$LAUNCHES"
. ./kernel.sh
echo '{"type": "net", "metric": "fast", "unit": "ms", "value": 1}'
echo '{"type": "net", "metric": "time", "unit": "ms", "value": '$TIME'}'
"""
WHEEL_SCRIPT = SCRIPT.replace(". ./kernel.sh", 'TIME=$(python -c "import kernel") || exit 1')
WHEEL = "kernel-1.0-py3-none-any.whl"


class Project:
    def __init__(self, bench, launches):
        self.bench, self.launches = bench, launches

    def plan(self, script=SCRIPT, **options):
        defaults = {"compare": "timing", "format": "json", "data": ["work.sh", "kernel.sh"]}
        self.bench.plan(script, env={"LAUNCHES": str(self.launches)}, **{**defaults, **options})
        return self

    def commit(self, kernel):
        Path("kernel.sh").write_text(f"{kernel}\n")
        return commit_all(".")

    def history(self, *times):
        """Each build differs from all others. None is a commit that crashes."""
        kernels = [f"TIME={time}" if time else "exit 3" for time in times]
        return [self.commit(f"{kernel} # {n}") for n, kernel in enumerate(kernels)]

    def arguments(self, good, *flags):
        return ["bisect", "plan.yml", "s/w/cpu", "--good", good, "--bad", "HEAD", *flags]

    def bisect(self, good, *flags):
        return self.bench.benchplan(*self.arguments(good, *flags))

    def found(self, good, *flags):
        done = self.bisect(good, "--json", *flags)
        assert done.code in (0, 1), done.err
        found = json.loads(done.out)
        assert done.code == (0 if found["culprits"] else 1)
        return found


@pytest.fixture
def project(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    return Project(bench, tmp_path / "launches").plan()


def culprits(found):
    return [(item["commit"], item["slowdown"]) for item in found["culprits"]]


def test_it_finds_two_culprits_and_leaves_the_tree_alone(project, monkeypatch):
    commits = project.history(10, 10, 20, None, 20, None, 60, 60)
    Path("kernel.sh").write_text("uncommitted")
    git(".", "add", "kernel.sh")
    before = [git(".", *words) for words in (["status"], ["reflog"], ["worktree", "list"])]
    monkeypatch.setenv("GIT_DIR", os.path.abspath(".git"))  # As in a hook.
    found = project.found(commits[0])
    assert culprits(found) == [(commits[2], pytest.approx(2)), (commits[6], pytest.approx(3))]
    assert [item.get("candidates") for item in found["culprits"]] == [None, commits[5:7]]
    assert [item["title"] for item in found["culprits"][0]["series"]] == ["net time"]
    assert "exit code 3" in found["skipped"][commits[5]]
    assert found["launches"] == len(lines(project.launches))
    assert [git(".", *words) for words in (["status"], ["reflog"], ["worktree", "list"])] == before
    assert Path("kernel.sh").read_text() == "uncommitted"


def test_it_says_when_the_ends_do_not_differ(project):
    commits = project.history(10, 30, 10)
    done = project.bisect(commits[0])
    assert (done.code, "The ends do not differ" in done.out) == (1, True)
    Path("README").write_text("Reaches no case.")
    commit_all(".")
    found = project.found(commits[2])
    assert (found["ends"], found["launches"]) == ("identical", 0)


def test_each_commit_runs_its_own_script_unless_it_is_taken_from_the_checkout(project):
    good = project.commit("TIME=10")
    project.plan(SCRIPT.replace("$TIME", "${TIME}0"))
    longer = commit_all(".")
    project.commit("TIME=10 # Another build.")
    assert culprits(project.found(good)) == [(longer, pytest.approx(10))]
    assert project.found(good, "--from-checkout=work.sh")["ends"] == "same"


def test_it_times_a_case_that_only_the_history_watches(project):
    commits = project.plan(compare="no").history(10, 10, 20)
    assert culprits(project.found(commits[0])) == [(commits[2], pytest.approx(2))]


def test_files_that_a_case_does_not_declare_are_the_commits_too(project):
    commits = project.plan(data=[]).history(10, 10, 20, 20)
    assert culprits(project.found(commits[0])) == [(commits[2], pytest.approx(2))]


def test_it_follows_first_parents(project):
    good = project.commit("TIME=10")
    git(".", "checkout", "--quiet", "-b", "topic")
    project.history(None, 20)
    git(".", "checkout", "--quiet", "-")
    git(".", "merge", "--quiet", "--no-ff", "--message", "Merge\x1b[2J it", "topic")
    merge = git(".", "rev-parse", "HEAD")
    project.history(20)
    done = project.bisect(good)
    assert f"Culprit: {merge[:12]} Merge\\x1b[2J it" in done.out
    assert "2.00x slower" in done.out
    assert "It is a merge" in done.out
    assert "at most 0.1%" in done.out
    assert "commits to search: 2" in done.err

    # A base that has moved on stands for the commit at which the branch left it.
    moved = git(".", "commit-tree", "-p", merge, "-m", "Later", f"{good}^{{tree}}")
    assert project.found(moved)["good"] == merge


def test_it_finds_where_outputs_went_wrong(project):
    script = "from benchplan import bench\nimport kernel\nbench.check('sum', kernel.SUM == 2)\n"
    Path("check.py").write_text(script)
    project.plan(
        runner=sys.executable, args=["check.py"], format="bench", compare="outputs", data=[]
    )
    commits = []
    for number, value in enumerate(["2", "2", "syntax error", "2", "3", "3"]):
        Path("kernel.py").write_text(f"SUM = {value} # {number}\n")
        commits.append(commit_all("."))
    (culprit,) = project.found(commits[0])["culprits"]
    assert (culprit["commit"], culprit["change"]) == (commits[4], "outputs")
    assert "the check sum failed" in culprit["reason"]
    assert "wrong at --good too" in project.found(commits[4])["notes"][0]


def test_it_builds_wheels_once_and_takes_prebuilt_ones(project, tmp_path):
    project.plan(WHEEL_SCRIPT, wheels=[WHEEL], data=["work.sh"])
    commits = []
    for number, time in enumerate([10, 10, None, 10, 20, 20]):
        Path(WHEEL).unlink(missing_ok=True)
        if time:
            make_wheel(Path(), "kernel", {"kernel.py": f"print({time})"})
        Path("work.sh").write_text(f"exit 1 # {number}")
        commits.append(commit_all("."))
        if number in (0, 1, 5):
            make_wheel(tmp_path / commits[-1][:8], "kernel", {"kernel.py": f"print({time})"})
    Path("work.sh").write_text(WHEEL_SCRIPT)
    assert "--build or --packages" in project.bisect(commits[0]).err

    ours = "--from-checkout=work.sh"
    (culprit,) = project.found(commits[0], ours, f"--packages={tmp_path}/{{commit}}")["culprits"]
    assert culprit["candidates"] == commits[2:]

    builds = tmp_path / "builds"
    build = f"--build=echo $BENCHPLAN_COMMIT >> {builds}; mkdir dist && cp {WHEEL} dist"
    found = project.found(commits[0], ours, build, "--max-launches=1")
    assert [part["why"] for part in found["unresolved"]] == ["budget"]
    found = project.found(commits[0], ours, build)
    assert culprits(found) == [(commits[4], pytest.approx(2))]
    assert list(found["skipped"]) == [commits[2]]
    assert len(lines(builds)) == len(set(lines(builds)))


def test_a_program_that_the_command_builds_is_each_commits_own(project):
    project.plan(runner="./program", args=[], data=[])
    Path(".gitignore").write_text("program\n")
    commits = project.history(10, 20, 20)
    build = "(echo '#!/bin/sh'; cat kernel.sh; grep -v kernel work.sh) > program; chmod +x program"
    subprocess.run(build, shell=True, check=True)
    found = project.found(commits[0], "--build", build)
    assert culprits(found) == [(commits[1], pytest.approx(2))]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_it_goes_on_where_it_was_stopped(project, tmp_path, how):
    hang = tmp_path / "hang"
    commits = project.history(10, 10)
    commits += [project.commit(f"TIME=20; [ ! -e {hang} ] || {{ echo 1 > {hang}; sleep 60; }}")]
    commits += project.history(20, 20)
    hang.touch()
    command = [sys.executable, "-m", "benchplan", *project.arguments(commits[0])]
    project.bench.started.append(process := subprocess.Popen(command))
    wait_until(hang.read_text)
    process.send_signal(how)
    assert process.wait() in (130, -signal.SIGKILL)
    hang.unlink()
    before = len(lines(project.launches))
    found = project.found(commits[0])
    assert culprits(found) == [(commits[2], pytest.approx(2))]
    assert found["skipped"] == {}
    # Only the pair that hung was lost.
    assert len(lines(project.launches)) - found["launches"] <= 2 < before


def test_it_says_when_it_waits_for_a_lease(project):
    command = [sys.executable, "-m", "benchplan", *project.arguments(project.history(10, 20)[0])]
    with lease(["cpu"], 1, 60, lambda: None):
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        project.bench.started.append(process)
        assert any(line.startswith("benchplan: waiting for") for line in process.stderr)
    process.communicate()
    assert process.returncode == 0


def test_bad_input_names_the_remedy(project):
    commits = project.history(None, 10, 20)
    for words, message in [
        (["nowhere"], "git knows no commit 'nowhere'"),
        (["HEAD"], "give two commits"),
        ([commits[2], f"--bad={commits[1]}"], "must be the older"),
        ([commits[0]], "does not run: the workload crashed with exit code 3"),
        ([commits[1], "--build=exit 7"], "does not build: --build exited with 7"),
        ([commits[1], "--packages={commit}"], "no case has `wheels`"),
        ([commits[1], "--max-launches=0"], "from 1 up"),
    ]:
        done = project.bisect(*words, "--json")
        assert (done.code, done.out) == (2, "")
        assert message in done.err


def test_no_commit_plays_the_plans_own_control(project):
    script = SCRIPT.replace("$TIME", "$((TIME * (4 - 3 * AIBENCH_TREATMENT_GROUP)))")
    commits = project.plan(script, control={}).history(10, 10, 20)
    assert culprits(project.found(commits[0])) == [(commits[2], pytest.approx(2))]
