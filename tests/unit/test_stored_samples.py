"""What commit 438e1c7 stored still opens whole, and means what it meant."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from benchplan._environments.lock import recipe_for
from benchplan._history.store import read_acceptances, read_machine_changes
from benchplan._model.case import Environment
from benchplan._plan.loader import load_plan
from tests.support.wheels import make_wheel
from tests.unit.test_stored_formats import assert_whole

SAMPLES = Path(__file__).parents[1] / "stored/438e1c7/plain"
NEW_WHEEL = "wheels/kernel-2.0-py3-none-any.whl"


@pytest.fixture(autouse=True)
def on_the_samples_hardware(monkeypatch):
    monkeypatch.setattr("benchplan._sampling.host._cpu_model", lambda: "Toy CPU")


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path / "plain"))


@pytest.fixture
def run(benchplan):
    """Returns the exit code and the report."""

    def run(workload):
        package = ["--package", NEW_WHEEL] if workload == "package" else []
        done = benchplan("run", "plan.yml", f"toy/{workload}/cpu", "--out", "out", *package)
        return done.code, stored(f"out/toy/{workload}/**/report.json")

    return run


def stored(pattern):
    (path,) = Path().glob(pattern)
    return json.loads(path.read_bytes())


def edit(pattern, old, new):
    (path,) = Path().glob(pattern)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def another_old_wheel():
    record = {"type": "net", "metric": "latency", "unit": "ms", "value": 10.1}
    make_wheel(Path("wheels"), "kernel", {"kernel.py": f"print({json.dumps(record)!r})"})


OTHER_BASES = {
    "baseline": lambda: edit("golden/toy/baseline/**/baseline.json", "10.0", "10.1"),
    "file": lambda: edit("old/time", "10", "10.1"),
    "folder": lambda: Path("old/tuning").touch(),
    "switch": lambda: edit("switch.sh", "printf", "# Another program.\nprintf"),
    "package": another_old_wheel,
}


@pytest.mark.slow
@pytest.mark.parametrize("workload", OTHER_BASES)
def test_a_waiver_holds_against_its_base_and_no_other(benchplan, run, workload):
    def outcome():
        code, report = run(workload)
        (use,) = report["waivers"]
        assert (use["reason"], use["up_to"]) == ("Slower on purpose", {"net latency": 1.26})
        return code, use["state"], f"toy.{workload}." in benchplan("check", "plan.yml").err

    edit("new/time", "12", "12.5")  # The treatment is no part of the base.
    assert outcome() == (0, "applied", False)
    OTHER_BASES[workload]()
    assert outcome() == (1, "spent", True)


def test_named_goldens_judge_the_outputs(run):
    def outcome():
        code, report = run("named")
        return code, {row["name"]: (row["against"], row["passed"]) for row in report["outputs"]}

    rows = {"sums": ("golden", True), "layer/softmax [n=3]": ("golden", True)}
    assert outcome() == (0, rows)
    edit("named.sh", r"\4\5\6", r"\4\5\7")
    assert outcome() == (1, {**rows, "layer/softmax [n=3]": ("golden", False)})


def test_bench_json_is_read_whole(benchplan):
    old = stored("bench-results/bench.json")
    read = json.loads(benchplan("read", "bench-results", "--json").out)
    derived = dict.fromkeys(["summary", "num_runs", "per_launch"])
    assert_whole([s | derived for s in read["series"]], [s | derived for s in old["bench_series"]])
    assert_whole(read["checks"], old["checks"])


def test_a_bench_baseline_judges_its_case(run):
    _, report = run("bench")
    references = {row["name"]: row["reference"] for row in report["comparisons"]}
    assert references == {"softmax": pytest.approx(0.05), "spills": 3}


def test_marks_in_the_history_still_hold(benchplan):
    for kind, read in (("accepted", read_acceptances), ("machine", read_machine_changes)):
        (record,) = read(Path("history"))
        assert_whole({"format_version": 1, **asdict(record)}, stored(f"history/**/{kind}-*.json"))
    listed = benchplan("history", "history")
    assert listed.code == 0 and "0 new, 0 known, 2 accepted" in listed.out
    assert "reason: Fixes an overflow" in listed.out and "reason: A new worker" in listed.out


@pytest.mark.parametrize(("python", "key"), [("3.12", "3.12"), ("", "runner-3.12")])
def test_a_lock_of_requirements_is_used(monkeypatch, python, key):
    monkeypatch.setattr("benchplan._environments.own_python.minor_version", lambda: "3.12")
    entry = stored("locks/requirements.lock.json")["environments"][key]
    recipe = recipe_for(Environment("requirements", "locks/requirements.txt", python))
    assert entry["pip"][0]["hashes"]
    assert recipe.pins == {"conda": entry["conda"], "pip": entry["pip"]}


def test_a_case_is_built_as_it_was_for_the_waiver_that_knows_its_controls_bytes():
    plan = load_plan(Path("ci/plan.yml"), Path(__file__).parents[1] / "stored/438e1c7/bazel")
    shipped = {case.id.workload for case in plan.cases if not case.sampling.copts}
    assert shipped == {"control_target", "control_wheels"}
