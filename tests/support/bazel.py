"""Drives real Bazel in throwaway workspaces."""

import json
import os
import re
import shutil
import subprocess
import textwrap
import time
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._environments.cache import cache_root

ROOT = Path(__file__).parents[2]
SYSTEM_PYTHON = "/usr/bin/python3"
QUICK_BAZELRC = "tests/support/quick.bazelrc"

MODULE = """\
bazel_dep(name = "rules_python", version = "1.7.0")
bazel_dep(name = "rules_benchplan", version = "0.1.0")
local_path_override(module_name = "rules_benchplan", path = {source})
benchplan = use_extension("@rules_benchplan//bazel:extensions.bzl", "benchplan")
benchplan.plan(name = "ci_plan", file = "//ci:plan.yml")
use_repo(benchplan, "ci_plan")
"""
WORKSPACE = """\
local_repository(name = "rules_benchplan", path = {source})
load("@rules_benchplan//bazel:repositories.bzl", "benchplan_dependencies", "benchplan_plan")
benchplan_dependencies()
load("@rules_python//python:repositories.bzl", "py_repositories")
py_repositories()
benchplan_plan(name = "ci_plan", file = "//ci:plan.yml")
load("@ci_plan//:environments.bzl", "plan_environments")
plan_environments()
"""
LOADS = """\
load("@ci_plan//:plan.bzl", "PLAN")
load("@rules_benchplan//bazel:defs.bzl", "plan_tests", "wheel", "wheel_package")
load("@rules_python//python:defs.bzl", "py_binary")
"""
# Tests share these conda files, since each new one with Python takes 10 s to build.
PYTHON_AND_SIX = "dependencies: [python=3.12, pip: [six==1.17.0]]\nvariables: {FROM_FILE: set}\n"
WITHOUT_PYTHON = "dependencies: [bzip2, libzlib=1.3.1]\n"
PLAN_TESTS = 'plan_tests(name = "plan", plan = PLAN)\n'


def copy_checkout(target):
    """Copies what a clone would hold, with uncommitted work."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name)
    return target


def provision(function, *args):
    """Calls a function of tools/lib, and returns the folder that it prints."""
    script = f'source "$0/provision.sh" && source "$0/rule_sets.sh" && {function} "$@"'
    command = ["bash", "-c", script, ROOT / "tools/lib", *args]
    return Path(subprocess.check_output(command, text=True).strip())


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *identity, *args], cwd=folder, text=True).strip()


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message", "Change")
    return git(folder, "rev-parse", "HEAD")


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return value


def processes_with(word):
    """Returns the ids of live processes that have `word` among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


@dataclass
class Outcome:
    """`status` and `executed` name tests without their package."""

    code: int
    stdout: str
    text: str
    status: dict = field(default_factory=dict)
    executed: set = field(default_factory=set)

    def __repr__(self):
        return f"exit {self.code}:\n{self.text[-6000:]}"


class Workspace:
    def __init__(self, root, source, program=None, env=None, **popen):
        """`source` is a copy of this repository."""
        self.root, self.source = root, source
        self.program = program or [source / "tools/bazel"]
        self.env = os.environ if env is None else env
        self.popen = popen
        self.events = root.parent / f"{root.name}.events.json"
        root.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
            path.write_bytes(data)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new))

    def empty(self):
        """Removes the workspace's files. Bazel's state stays warm."""
        for entry in self.root.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        return self

    def copy_from(self, folder):
        """Makes this a copy of another workspace."""
        left_out = shutil.ignore_patterns("bazel-*")
        shutil.copytree(folder, self.empty().root, dirs_exist_ok=True, ignore=left_out)
        return self

    def reset(self, plan, build=PLAN_TESTS, files=None):
        """Makes this a consumer with one plan and no .bazelrc."""
        self.empty()
        module = MODULE.format(source=json.dumps(str(self.source)))
        base = {"MODULE.bazel": module, "ci/BUILD.bazel": LOADS + textwrap.dedent(build)}
        self.write({**base, ".gitignore": "/bazel-*\n/benchplan-*\n", "ci/plan.yml": plan})
        self.write(files or {})
        return self

    def without_bzlmod(self):
        """Declares the plan of `reset` in a WORKSPACE file instead."""
        (self.root / "MODULE.bazel").unlink()
        self.write({"WORKSPACE": WORKSPACE.format(source=json.dumps(str(self.source)))})
        return self

    def start(self, *args, env=None, stderr=subprocess.STDOUT):
        return subprocess.Popen(
            [*self.program, *map(str, args)],
            cwd=self.root,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            errors="replace",
            **self.popen,
        )

    def bazel(self, *args, code=0, env=None):
        """Asserts the exit code, unless `code` is None."""
        process = self.start(*args, env=env, stderr=subprocess.PIPE)
        stdout, stderr = process.communicate()
        outcome = Outcome(process.returncode, stdout, stderr + stdout)
        assert code in (None, outcome.code), repr(outcome)
        return outcome

    def test(self, *args, code=0, env=None):
        flags = [f"--build_event_json_file={self.events}", "--test_output=errors"]
        outcome = self.bazel("test", *flags, *(args or ["//ci:all"]), code=code, env=env)
        for event in map(json.loads, self.events.read_text().splitlines()):
            ((kind, key),) = event["id"].items()
            name = key.get("label", "").partition(":")[2]
            if event.get("aborted", {}).get("reason") == "SKIPPED" and kind == "targetCompleted":
                outcome.status[name] = "SKIPPED"
            elif summary := event.get("testSummary"):
                outcome.status[name] = summary.get("overallStatus", "NO_STATUS")
            elif result := event.get("testResult"):
                remote = result.get("executionInfo", {}).get("cachedRemotely")
                if not (result.get("cachedLocally") or remote):
                    outcome.executed.add(name)
        return outcome

    def logs(self, name, package="ci"):
        return self.root / "bazel-testlogs" / package / name

    def output(self, name, file, package="ci"):
        folder = self.logs(name, package) / "test.outputs"
        if (folder / file).exists():
            return (folder / file).read_bytes()
        with zipfile.ZipFile(folder / "outputs.zip") as archive:
            return archive.read(file)

    def report(self, name, package="ci"):
        return json.loads(self.output(name, "report.json", package))

    def printed(self, name):
        """Whether a case had to wait for a lease depends on the tests that run beside it."""
        return re.sub(
            r"(?m)^benchplan: waiting .*\n", "", self.output(name, "workload.log").decode()
        )

    def rendered(self):
        """Returns the rows of what `//ci:report` last wrote, by label."""
        rows = json.loads((self.root / "benchplan-report/results.json").read_text())["results"]
        return {row["report"]["label"].partition(":")[2]: row["report"] | row for row in rows}

    def close(self):
        """Stops the server, and removes what it keeps outside the workspace."""
        self.bazel("clean", "--expunge", code=None)
        # `compare` and `bisect` leave a server in the checkout where they build other commits.
        clones = cache_root() / "controls" / value_digest(str(self.root.resolve()))[:12]
        if (clones / "checkout").is_dir():
            Workspace(clones / "checkout", self.source, self.program, self.env).close()
        shutil.rmtree(clones, ignore_errors=True)
