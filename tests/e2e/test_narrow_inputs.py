"""What reruns after each kind of change, counted from Bazel's build events."""

import pytest

from tests.support.bazel import PYTHON_AND_SIX, commit_all
from tests.support.tool_outputs import USER_FORMAT

PLAN = """
PLATFORMS:
  cpu: {}
  other: {salt: one}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}, other: {pipelines: [ci]}}
    runner: python
    compare: no
    workloads:
      a: {args: [-m, a], wheels: ['a-{version}-py3-none-any.whl'], conda_env: ci/env.yml}
      b: {args: [-m, b], wheels: ['b-{version}-py3-none-any.whl']}
      script: {args: [script.py], cwd: scripts, data: ['**/*.json', 'ci/p*.yml']}
      timed: {runner: cat, args: [ci/metric.txt], data: [ci/metric.txt], format: json, compare: yes}
      own: {runner: echo, args: [sort=2], format: ci/own.py, compare: timing, skip_platforms: other}
"""
BUILD = """
wheel(name = "wheel_a", distribution = "a", srcs = ["a.py"])
wheel(name = "wheel_b", distribution = "b", srcs = ["b.py"])
wheel_package(name = "pkg", srcs = [":wheel_a", ":wheel_b"])
plan_tests(name = "plan", plan = PLAN, package = ":pkg", strict = True)
"""
FILES = {
    "ci/a.py": "print('a')",
    "ci/b.py": "print('b')",
    "ci/env.yml": PYTHON_AND_SIX,
    "ci/metric.txt": '{"type": "net", "metric": "latency", "unit": "ms", "value": 10}\n',
    "ci/own.py": USER_FORMAT,
    "scripts/settings.json": "{}",
    "scripts/script.py": "print('script')",
}


def on_both(workload):
    return {f"s/{workload}/cpu", f"s/{workload}/other"}


@pytest.fixture(scope="module")
def green(consumer):
    consumer.reset(PLAN, BUILD, FILES).test(code=3)
    consumer.bazel("run", "//ci:accept")
    assert consumer.test().executed == {*on_both("timed"), "s/own/cpu"}
    return consumer


@pytest.fixture(scope="module")
def disk_cache(tmp_path_factory):
    return f"--disk_cache={tmp_path_factory.mktemp('disk_cache')}"


def test_a_comment_a_pipeline_a_commit_or_a_build_url_reruns_nothing(green):
    green.edit("ci/plan.yml", "SUITES:", "# A comment.\n\nSUITES:")
    green.edit("ci/plan.yml", "other: {pipelines: [ci]}", "other: {pipelines: [ci, nightly]}")
    commit = commit_all(green.root)
    build = {"BUILDKITE_COMMIT": commit, "BUILDKITE_BUILD_URL": "u", "BUILDKITE_JOB_ID": "j"}
    assert green.test(env=build).executed == set()
    green.bazel("run", "//ci:report", env=build)
    row = green.rendered()["s/a/cpu"]
    assert (row["build_url"], row["stamp"]["commit"]) == ("u#j", commit)


def test_a_new_workload_runs_alone(green):
    green.edit("ci/plan.yml", "      a: {", "      added: {args: [-V]}\n      a: {")
    assert green.test().executed == on_both("added")


def test_editing_a_workload_reruns_its_cases(green):
    green.edit("ci/plan.yml", "[-m, b]", "[-O, -m, b]")
    assert green.test().executed == on_both("b")


def test_editing_or_adding_a_file_reruns_its_users(green):
    for name in ("scripts/script.py", "scripts/new.txt"):
        green.write({name: "print('changed')"})
        assert green.test().executed == on_both("script")


def test_editing_a_users_format_reruns_its_users_with_it(green):
    green.edit("ci/own.py", "float(value)", "2 * float(value)")
    outcome = green.test(code=3)
    assert (outcome.executed, "sort 2.00x slower" in outcome.text) == ({"s/own/cpu"}, True)
    green.write({"ci/own.py": USER_FORMAT})
    green.test()


def test_a_salt_reruns_its_platform(green):
    green.edit("ci/plan.yml", "salt: one", "salt: two")
    outcome = green.test()
    assert outcome.executed == {name for name in outcome.status if name.endswith("/other")}


def test_changing_one_wheel_reruns_those_that_install_it(green):
    green.write({"ci/a.py": "print('changed')"})
    green.bazel("run", "//ci:report", code=1)
    stale = {name for name, row in green.rendered().items() if "older build" in row["reason"]}
    assert green.test().executed == stale == on_both("a")


def test_accepting_one_golden_reruns_its_users(green):
    green.edit("ci/metric.txt", "10", "5")
    green.test()
    green.bazel("run", "//ci:accept", "--", "s/timed/other")
    assert green.test().executed == {"s/timed/other"}


def add_comment(workspace, name):
    with (workspace.source / "harness/benchplan" / name).open("a") as stream:
        stream.write("/* A comment. */\n" if name.endswith(".css") else "# A comment.\n")


def test_editing_the_page_the_command_line_or_the_plans_reader_reruns_nothing(green):
    for name in ("_report/page/page.css", "_cli/main.py", "_plan/__init__.py"):
        add_comment(green, name)
    assert green.test().executed == set()
    green.bazel("run", "//ci:report")
    assert "/* A comment. */" in (green.root / "benchplan-report/report.html").read_text()


def test_editing_the_runner_reruns_everything(green, disk_cache):
    add_comment(green, "_runner/__init__.py")
    outcome = green.test("//ci:all", disk_cache)
    assert outcome.executed == set(outcome.status)


def test_the_same_commit_in_another_folder_hits_a_shared_cache(
    green, neighbour, disk_cache, tmp_path
):
    green.bazel("clean")
    green.test("//ci:all", disk_cache)
    log = tmp_path / "repository_rules.log"
    neighbour.copy_from(green.root)
    outcome = neighbour.test(
        "//ci:all", disk_cache, f"--experimental_workspace_rules_log_file={log}"
    )
    assert outcome.executed == set()
    assert "installing packages" not in outcome.text
    assert "linux-sandbox" not in outcome.text

    # This is its first command, and the machine has the runner's archive, so it needs no seed.
    assert b"benchplan._environments.bootstrap" in log.read_bytes()
    assert b"seed/placehold_pl" not in log.read_bytes()
