"""Runs each `benchplan` and `bazel` command of the docs, in a project that has what they name.

The tutorial builds its own projects, so test_tutorial.py runs its commands.
"""

import os
import re
import shutil
import subprocess
import sys

from tests.support.bazel import ROOT, commit_all, git

# Pages whose commands use what an earlier one left. The others follow by name.
FIRST_PAGES = ["baselines", "running", "pull-requests", "commands"]
RED = (
    "//ci:compare",
    "compare ci/plan.yml",
    "old.json new.json",
    "a new case is an ERROR",
    "report bazel-testlogs",
)
NOT_RUN = {
    "benchplan init": "needs a workspace without a plan, as in the tutorials",
    "--config=remote": "needs a pool, as in test_remote.py",
    "h100": "needs a GPU, or the stand-in of test_devices.py",
    "gdb --args": "needs gdb, as in test_shell.py",
    "perf record": "needs perf",
    "--build '": "needs a project of wheels, as in test_bisect.py",
    "--packages": "needs a project of wheels, as in test_bisect.py",
    "--accept 4f1c09be": "needs a history with a step, as in test_history.py",
    "benchplan lock": "solves an environment, as in test_environments.py",
}

PLAN = """\
PLATFORMS:
  cpu: {}
x-suite: &suite
  platforms: {cpu: {pipelines: [ci, nightly]}}
  runner: python3
  precision: untested
  args: [ci/softmax.py, '{results}']
  data: [ci/softmax.py, latency]
SUITES:
  ops:
    <<: *suite
    workloads: [softmax]
  infer:
    <<: *suite
    params: {ci: {batch_sizes: [1]}, nightly: {batch_sizes: [1]}}
    workloads:
      matmul: {control: {}}
      resnet50: {}
"""
WORKLOAD = """\
import os, sys
with open("latency") as latency, open(os.path.join(sys.argv[1], "result.json"), "w") as result:
    result.write('{"execution_duration": %s}' % latency.read())
"""


def documented_commands():
    pages = {page.stem: page for page in sorted(ROOT.glob("docs/*.md"))}
    found = []
    for name in dict.fromkeys([*FIRST_PAGES, *pages]):
        if name != "tutorial":
            for block in re.findall(r"(?s)```(?:sh|console)\n(.*?)```", pages[name].read_text()):
                found += re.findall(r"(?m)^(?:\$ )?((?:benchplan|bazel) .*)", block)
    return list(dict.fromkeys(found))


def make_project(workspace):
    """Returns the commit that doubled the latency. v1.2 and origin/main are before it."""
    record = '{"type": "net", "metric": "latency", "unit": "ms", "value": %d}\n'
    workspace.reset(PLAN, files={"ci/softmax.py": WORKLOAD, "latency": "10"})
    workspace.write({"old.json": record % 10, "new.json": record % 20, "out.json": record % 10})
    workspace.write({".bazelrc": "build:avx --define=avx=1\n"})
    profile = (ROOT / "tests/unit/tool_samples/profiler_shapes.log").read_bytes()
    workspace.write({"logs/mm.log": profile, "out/result.json": '{"execution_duration": 20}'})
    for agent in ("agent-1", "agent-2"):
        (workspace.root / agent).symlink_to("bazel-testlogs/ci")
    base = commit_all(workspace.root)
    git(workspace.root, "tag", "v1.2")
    git(workspace.root, "update-ref", "refs/remotes/origin/main", base)
    git(workspace.root, "branch", "--move", "main")
    workspace.write({"latency": "20"})
    return commit_all(workspace.root)


def test_every_command_works(consumer, tmp_path):
    slow = make_project(consumer)
    made_up = {
        "/data/": f"{tmp_path}/",
        "7be2d10c": slow,
    }
    functions = f"""
        bazel() {{ "$RULES/tools/bazel" "$@"; }}
        benchplan() {{ BENCHPLAN_CACHE={tmp_path}/cache "$PY" -m benchplan "$@"; }}
    """
    env = {**os.environ, "RULES": str(consumer.source), "PY": sys.executable}
    wrong = []
    for command in documented_commands():
        if any(words in command for words in NOT_RUN):
            continue
        line = re.sub("|".join(made_up), lambda match: made_up[match[0]], command)
        done = subprocess.run(
            ["bash", "-c", functions + line],
            cwd=consumer.root,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        # A red run must have come as far as a verdict, since Bazel's own errors exit with 1 too.
        red = done.returncode in (1, 3) and re.search("slower|FAILED", done.stdout)
        if not (red if any(words in command for words in RED) else done.returncode == 0):
            wrong.append(f"{command}\n{done.stderr[-700:]}{done.stdout[-700:]}")
        shutil.rmtree(consumer.root / "ci/waivers", ignore_errors=True)
    assert not wrong, "\n\n".join(wrong)
