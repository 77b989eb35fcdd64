"""Other commits, whole: their environments in `compare`, and `bisect`."""

import json
import os
import signal

from tests.support.bazel import Workspace, commit_all, git
from tests.support.pins import with_a_pinned_dependency

PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    runner: ':run'
    format: json
    compare: timing
    wheels: ['kernel-{version}-py3-none-any.whl']
    workloads: {w: {}}
"""
BUILD = """
genrule(name = "copy", srcs = ["time"], outs = ["kernel.py"], cmd = "grep TIME $< > $@")
wheel(name = "kernel", distribution = "kernel", srcs = ["kernel.py"])
sh_binary(name = "run", srcs = ["run.sh"])
plan_tests(name = "plan", plan = PLAN, package = ":kernel")
"""
RUN = """\
#!/bin/sh
time=$(python -c "import kernel; print(kernel.TIME)")
echo '{"type": "net", "metric": "latency", "unit": "ms", "value": '$time'}'
"""


def everywhere(workspace, printed):
    """Returns the terminal's text, the summary and the page's header."""
    folder = workspace.root / "benchplan-report"
    header = (folder / "report.html").read_text().partition("</header>")[0].replace("<wbr>", "")
    return printed.stdout, (folder / "summary.md").read_text(), header


def test_a_pull_request_that_changes_only_a_pin_turns_red(consumer):
    workspace = with_a_pinned_dependency(consumer)
    commit_all(workspace.root)
    workspace.edit("ci/requirements.txt", "dep==1.0", "dep==2.0")
    compare = ["run", "//ci:compare", "--", "HEAD"]
    printed = workspace.bazel(*compare, code=1)
    for row in workspace.rendered().values():
        assert (row["status"], row["comparisons"][0]["verdict"]) == ("FAIL", "slower")
        assert row["changed_packages"] == {"dep": ["1.0", "2.0"]}
    for text in everywhere(workspace, printed):
        assert "and 1 other case, these packages differ: dep 1.0 to 2.0." in text

    printed = workspace.bazel(*compare, "--same-environment")
    assert "so a change to it was not measured: --same-environment" in printed.stdout

    # The one benchmark for both sides needs the new version, so the base cannot run it in its own.
    workspace.edit("ci/timed.py", "import kernel", "import added, kernel")
    printed = workspace.bazel(*compare, "--from-checkout=ci/timed.py", code=1)
    rows = workspace.rendered()
    assert (rows["s/wheel/cpu"]["status"], rows["s/script/cpu"]["status"]) == ("PASS", "FAIL")
    assert not rows["s/wheel/cpu"]["flaky"]
    for text in everywhere(workspace, printed):
        assert "Warning: in s/wheel/cpu, both sides ran in the new environment" in text
        assert "No module named" in text


def test_bisect_finds_a_commit_past_a_broken_one_and_survives_a_kill(consumer):
    consumer.reset(PLAN, BUILD, {"ci/run.sh": RUN})
    (consumer.root / "ci/run.sh").chmod(0o755)
    commits = []
    for time in ["TIME = 10", "TIME = 10.1", "broken", "TIME = 10.1", "TIME = 20", "TIME = 20"]:
        consumer.write({"ci/time": time})
        commits.append(commit_all(consumer.root))
    consumer.write({"ci/time": "The checkout itself need not build."})
    before = git(consumer.root, "status", "--porcelain")
    command = ["run", "//ci:bisect", "--", "s/w/cpu", "--good", commits[0], "--bad", "HEAD"]

    alone = Workspace(consumer.root, consumer.source, start_new_session=True)
    with alone.start(*command) as process:
        assert any("commits left" in line for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)

    done = consumer.bazel(*command, "--json")
    found = json.loads(done.stdout)
    assert [item["commit"] for item in found["culprits"]] == [commits[4]]
    assert 1.9 < found["culprits"][0]["slowdown"] < 2
    assert "does not build" in found["skipped"][commits[2]]
    assert done.text.count("measured earlier") == 3
    assert git(consumer.root, "status", "--porcelain") == before
