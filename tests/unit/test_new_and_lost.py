"""What only one side gives, and a control that is no reference."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

from tests.support.plans import as_against_a_commit, kinds, lines

# The runner tells the sides apart by their folders of results, even against a commit.
SIDES = 'case "$1" in */old) . ./old.sh;; *) . ./new.sh;; esac'


def record(**fields):
    return f"echo {shlex.quote(json.dumps(fields))}\n"


def count(name, value=1):
    return record(metric=name, unit="allocations", value=value)


def check(name, passed=True):
    return record(check=name, passed=passed)


def output(name, value, folder="outputs"):
    np.save(f"{value}.npy", [float(value)])
    return f'mkdir -p "$1/{folder}"; cp {value}.npy "$1/{folder}/{name}.npy"\n'


@pytest.fixture
def run(bench):
    def run(old, new, **options):
        Path("old.sh").write_text(old)
        Path("new.sh").write_text(new)
        options = {"format": "json", "compare": "yes", "control": {}, **options}
        return bench.plan(SIDES, false_alarm_rate=0.4, **options).run()

    return run


@pytest.fixture
def commit(monkeypatch):
    as_against_a_commit(monkeypatch, identical=False)


def waive(bench, *flags):
    words = ["plan.yml", bench.case, "--results", "out", "--reason", "Renamed"]
    return bench.benchplan("waive", *words, *flags)


def test_what_is_new_is_green_and_listed_everywhere(bench, run):
    done = run(count("a"), count("a") + count("<b>") + check("c") + output("d", 1))
    assert (done.code, kinds(done.report)) == (0, [("note", "new")])
    shown = [done.out, bench.benchplan("report", "out", "--out", "report").out]
    shown += [Path("report", name).read_text() for name in ("summary.md", "report.html")]
    assert all("check c, output d" in text for text in shown)
    assert "series <b>" in shown[1] and "series <b>" not in shown[2] + shown[3]


@pytest.mark.slow
def test_a_rename_of_everything_is_red_until_it_is_waived(bench, run):
    old, new = (count(f"{x}: 'x'") + check(x) + output(x, 1) for x in "ab")
    done = run(old, new)
    assert done.report["lost"] == ["series a: 'x'", "check a", "output a"]
    assert kinds(done.report) == [("failure", "lost"), ("note", "new")]
    assert "`benchplan waive PLAN s/w/cpu --results DIR --reason TEXT`" in done.out

    assert "not waived: the lost series" in waive(bench, "--series", "a").out
    done = run(old, new)
    assert done.code == 1 and done.report["failures"][0].startswith("lost: series a: 'x', w")
    assert waive(bench).code == 0
    done = run(old, new)
    assert (done.code, [use["state"] for use in done.report["waivers"]]) == (0, ["applied"] * 2)
    assert "the loss of the check a" in bench.benchplan("report", "out", "--out", "report").out
    assert run(old, new, control={"env": {"ANOTHER": "base"}}).code == 1


def test_a_series_that_a_baseline_has_can_be_waived_too(bench, run):
    run("", count("a") + count("b"), control=False)
    bench.accept()
    assert "run `accept`, or `benchplan waive" in run("", count("a"), control=False).out
    waive(bench)
    assert bench.run().status == "SKIP"


@pytest.mark.parametrize(
    ("options", "status"),
    [({"metrics": ["!b"]}, "PASS"), ({"quarantine": {"reason": "r", "metrics": ["b"]}}, "SKIP")],
)
def test_a_pattern_that_excuses_may_name_what_is_lost(run, options, status):
    assert run(count("a") + count("b"), count("a"), **options).status == status


@pytest.mark.parametrize(("metrics", "status"), [(["a", "b*"], "ERROR"), (["*"], "PASS")])
def test_the_plans_own_control_must_give_what_metrics_names(run, metrics, status):
    assert run(count("a"), count("a") + count("b"), metrics=metrics).status == status


def test_another_commit_need_not(run, commit):
    assert run(count("a"), count("a") + count("b"), metrics=["b"]).status == "PASS"


@pytest.mark.slow
@pytest.mark.parametrize("broken", ["check", "reference", "time", "nan", "nothing"])
def test_a_change_that_mends_its_base_passes(run, commit, broken):
    old = {
        "check": check("c", False) + output("y", 2),
        "reference": output("y", 2) + output("y", 1, "references"),
        "time": record(metric="t", unit="ms", value=0) + output("y", 1),
        "nan": output("y", "nan"),
        "nothing": check("c") + output("y", 2),
    }[broken]
    new = record(metric="t", unit="ms", value=1) + check("c") + output("y", 1)
    done = run(count("a") + old, count("a") + new)
    assert done.status == ("FAIL" if broken == "nothing" else "PASS"), done.out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("against_commit", "seeded", "status"),
    [(False, False, "ERROR"), (False, True, "ERROR"), (True, False, "ERROR"), (True, True, "PASS")],
)
def test_a_control_that_differs_from_itself_blames_no_change(
    request, run, against_commit, seeded, status
):
    if against_commit:
        request.getfixturevalue("commit")
    for number in range(40):
        np.save(f"{number}.npy", [float(number)])
    random = 'echo >> n; mkdir "$1/outputs"; cp $(wc -l < n).npy "$1/outputs/y.npy"\n'
    done = run(random, output("y", 99) if seeded else random, compare="outputs", outputs=True)
    assert (done.status, done.report["failures"]) == (status, [])
    assert ("seed the workload's random inputs" in done.out) == (status == "ERROR")


def test_min_samples_holds_against_a_control(run):
    done = run(count("a"), count("a") + "echo >> launches", min_samples=9)
    assert (done.status, len(lines("launches"))) == ("PASS", 9)


@pytest.mark.parametrize(("setting", "code", "mark"), [("fail", 1, "❌"), ("pass", 0, "❔")])
def test_an_undecided_run_has_its_own_name_and_no_tick(bench, run, setting, code, mark):
    options = {"inconclusive": setting} if setting == "pass" else {}
    done = run(count("a"), count("a"), tolerance=0, max_pairs=4, **options)
    assert done.code == code and "INCONCLUSIVE: s/w/cpu" in done.out
    assert bench.benchplan("report", "out", "--out", "report").code == code
    assert f"{mark} Benchmarks: 1 of 1 case inconclusive" in Path("report/summary.md").read_text()
