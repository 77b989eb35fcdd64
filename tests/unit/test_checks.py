"""A workload's own checks, in each format that has them."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from benchplan import bench as api
from tests.support.plans import kinds, metric


def check(passed, name="sorted", **more):
    """Returns a script line that prints a check, which both formats of records can read."""
    return f"echo 'PyTorchObserver {json.dumps({'check': name, 'passed': passed, **more})}'\n"


def by_side(treatment, control):
    return f'if [ "$AIBENCH_TREATMENT_GROUP" = 1 ]; then :\n{treatment}else :\n{control}fi\n'


@pytest.mark.parametrize("format", ["json", "observer"])
def test_a_failed_check_is_named_and_a_passed_one_earns_a_pass(bench, format):
    failing = check(True) + check(False, "exact", params={"n": 4}, detail="off by one")
    done = bench.plan(failing, format=format, compare="outputs", repeat=2).run()
    assert (done.status, done.report["reason"]) == (
        "FAIL",
        "the check exact [n=4] failed: off by one",
    )
    assert [(row["name"], row["status"]) for row in done.report["checks"]] == [
        ("sorted", "pass"),
        ("exact", "fail"),
    ]
    done = bench.plan(check(True), format=format, compare="outputs").run()
    assert (done.status, done.err) == ("PASS", "")
    assert bench.plan(metric(1), format=format, compare="outputs").run().status == "ERROR"


@pytest.mark.parametrize(
    ("options", "status"),
    [({}, "FAIL"), ({"warmup": 1}, "FAIL"), ({"correct": False}, "SKIP")],
)
def test_one_failure_in_any_launch_counts(bench, options, status):
    script = f"[ -e ran ] || {check(False)}touch ran\n{check(True)}"
    done = bench.plan(script, format="json", repeat=2, **options).run()
    assert (done.status, done.report["checks"][0]["status"]) == (status, "fail")
    assert done.report["reason"].startswith("in 1 of ")


def test_timing_is_still_judged_and_never_accepted(bench):
    bench.plan(metric(1) + check(True), format="observer", compare="yes").run()
    assert bench.accept().code == 0
    done = bench.plan(metric(2) + check(False), format="observer", compare="yes").run()
    assert sorted(kinds(done.report)) == [("failure", "check"), ("failure", "performance")]
    refused = bench.accept()
    assert refused.code == 1 and "the check sorted failed" in refused.out


@pytest.mark.parametrize(
    ("treatment", "control", "found"),
    [
        (check(True), check(False), [("note", "check")]),
        (check(False), check(False), [("failure", "check"), ("note", "check")]),
        ("", check(True), [("failure", "lost")]),
        ("", check(False), [("note", "check"), ("failure", "lost")]),
        (check(True), "", [("note", "new")]),
    ],
)
def test_the_controls_checks(bench, treatment, control, found):
    script = metric(1) + by_side(treatment, control)
    done = bench.plan(script, format="observer", compare="timing", control={}).run()
    assert [item for item in kinds(done.report) if item[1] != "resolution"] == found


@pytest.mark.parametrize(
    "record",
    [
        '{"check": "a", "passed": "false"}',
        '{"check": "a", "pass": false}',
        '{"check": "", "passed": true}',
        '{"check": "a", "passed": true, "params": [1]}',
        'at 12:00 {"check": "a", "passed": fal',
    ],
)
def test_a_malformed_check_names_its_line(benchplan, tmp_path, record):
    (tmp_path / "run.log").write_text(f"starting\n{record}\n")
    done = benchplan("read", tmp_path / "run.log", "--format", "json")
    assert done.code == 2 and "run.log:2: " in done.err


def test_bench_check(bench):
    Path("work.py").write_text(
        "from benchplan import bench\n"
        "bench.check('same', False, params={'n': 2}, detail='1 != 2')\n"
        "bench.check('later', True)\n"
    )
    done = bench.plan(runner=sys.executable, args=["work.py"], format="bench").run()
    assert done.report["failures"] == ["the check same [n=2] failed: 1 != 2"]
    assert done.report["checks"][1] == {
        "name": "later",
        "status": "pass",
        "params": {},
        "detail": "",
    }


def test_by_hand_a_check_is_a_row(capsys):
    api.check("same", np.float32(1) == 2, detail="why")
    assert capsys.readouterr().out.splitlines()[-1].split() == ["FAIL", "same:", "why"]


@pytest.mark.parametrize("passed", [lambda: False, [False], "no", 3, None, np.zeros(2, bool)])
def test_only_a_truth_value_is_taken(passed):
    with pytest.raises(TypeError, match="True or False"):
        api.check("same", passed)
