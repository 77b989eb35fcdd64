"""The digest of a commit's side, over seeded edits between two commits."""

import json
import random
from pathlib import Path

import pytest

from benchplan._plan.loader import load_plan
from benchplan._workflows.commits.builders import Products
from benchplan._workflows.commits.sides import Commits, Sourcing
from benchplan._workflows.commits.store import CommitStore
from tests.support.bazel import commit_all

USED = ["bench/run.sh", "bench/deep/er/a", "tuning/a.json", "tuning/b.json", "setup.sh"]
NAMED = ["config/sizes"]  # By a variable, which only counts without Bazel.
ELSEWHERE = ["README", "docs/a", "tuning/notes.txt", "bench/__pycache__/a.pyc", "benchmarks/run.sh"]
OPTIONS = {
    "runner": ["sh", "bash"],
    "args": [["bench/run.sh"], ["bench/run.sh", "--fast"], ["bench/run.sh", ""]],
    "env": [{"SIZES": "config/sizes"}, {"SIZES": "config/sizes", "THREADS": "2"}],
    "pass_env": [[], ["TOKEN"]],
    "libraries": [[], ["bench/deep"]],
}
RULES = {"tolerance": ["5%", "10%"], "retry": [0, 1], "timeout": [5, 10]}


class NothingToBuild:
    def build(self, *_):
        return Products()


def write_plan(options, setup):
    workload = {**options, "data": ["bench", "tuning/*.json"], "format": "json"}
    suite = {"platforms": {"cpu": {"pipelines": ["ci"]}}, "workloads": {"w": workload}}
    plan = {"PLATFORMS": {"cpu": {"setup": setup}}, "SUITES": {"s": suite}}
    Path("plan.yml").write_text(json.dumps(plan))


def change_file(path, chance):
    how = chance.choice(["edit", "mode", "add", "rename", "delete"])
    if how == "mode":
        path.chmod(path.stat().st_mode ^ 0o111)
    elif how == "edit" or path.name in ("run.sh", "setup.sh", "sizes"):
        path.write_text(f"{path.read_text()} ")
    elif how == "add":
        path.with_stem("added").write_text(path.read_text())
    elif how == "rename":
        path.rename(path.with_stem("renamed"))
    else:
        path.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("bazel", [None, NothingToBuild()], ids=["in place", "bazel"])
def test_digests_differ_exactly_when_what_the_case_runs_does(tmp_path, monkeypatch, bazel):
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    chance, first = random.Random(bool(bazel)), {k: v[0] for k, v in (OPTIONS | RULES).items()}

    def reset():
        for path in [*Path().glob("[!.]*/**/*"), *Path().glob("[!.]*")]:
            if path.is_file():
                path.unlink()
        for name in [*USED, *NAMED, *ELSEWHERE]:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text("the same in each")
        write_plan(first, "setup.sh")

    def digest():
        commit, plan = commit_all("."), load_plan(Path("plan.yml"), Path())
        commits = Commits(plan, Sourcing(), CommitStore(), bazel)
        (side,) = commits.sides(commits.revision(commit), plan.cases, "nothing").values()
        return side.digest

    reset()
    base = digest()
    subjects = [*USED, *NAMED, *ELSEWHERE, *OPTIONS, *RULES, "setup"]
    for subject in [*subjects, *chance.choices([*USED, *ELSEWHERE], k=10)]:
        reset()
        if subject == "setup":
            write_plan(first, "setup.sh --quick")
        elif subject in first:
            write_plan(
                {**first, subject: chance.choice((OPTIONS | RULES)[subject][1:])}, "setup.sh"
            )
        else:
            change_file(Path(subject), chance)
        counts = subject in [*USED, *OPTIONS, "setup"] or (subject in NAMED and not bazel)
        assert (digest() != base) == counts, subject
