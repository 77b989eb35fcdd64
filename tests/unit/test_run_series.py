"""Cases of many series against a stored baseline, and accuracy tables."""

import json
from pathlib import Path

import pytest

from tests.support.plans import duration, kinds, lines, metric

SERIES = {"format": "observer", "compare": "timing"}
PROFILE = """shape: (4, 4) ; datatype: torch.float32 ; backward: True
------------------  ------------  ------------
              Name    Self CPU %  CPU time avg
------------------  ------------  ------------
         aten::add        50.00%      12.000us
      AddBackward0        50.00%      30.000us
------------------  ------------  ------------
"""


def times(**values):
    return "".join(metric(value, name) for name, value in values.items())


def test_no_baseline_then_accept_then_pass_then_a_planted_slowdown(bench):
    first = bench.plan(times(a=1, b=2, c=3), **SERIES).run()
    assert first.code == 1 and "Missing baseline; create it with `benchplan accept" in first.out
    assert (bench.accept().code, bench.run().status) == (0, "PASS")

    slow = bench.plan(times(a=1.5, b=4, c=1, d=1), **SERIES).run()
    assert slow.report["failures"] == ["NET b 2.00x slower", "NET a 1.50x slower"]
    assert (slow.code, slow.report["ratio"]) == (1, 0.5)
    assert bench.judge(bench.folder).report["failures"] == slow.report["failures"]
    assert (bench.accept().code, bench.run().status) == (0, "PASS")

    vanished = bench.plan(times(a=1.5), **SERIES).run()
    assert (vanished.status, len(vanished.report["lost"])) == ("FAIL", 3)


def test_one_slow_launch_is_measured_again(bench):
    assert len(bench.plan(times(a=1), **SERIES).run().report["launches"]) == 10
    bench.accept()
    assert len(bench.run().report["launches"]) == 1
    script = "x=1; [ -e ran ] || x=2; touch ran\n" + times(a="$x")
    report = bench.plan(script, **SERIES).run().report
    assert (report["status"], len(report["launches"])) == ("PASS", 2)


def test_accept_does_not_give_up_many_launches_for_one_among_them(bench):
    script = "echo >> n; x=$((100 + $(wc -l < n) % 4))\n" + times(a="$x")
    assert len(bench.plan(script, **SERIES).run().report["launches"]) == 30
    bench.accept()
    (path,) = Path("golden").rglob("*.json")
    stored = path.read_text()
    assert len(bench.plan(times(a=102), **SERIES).run().report["launches"]) == 1
    assert (bench.accept().code, path.read_text()) == (0, stored)


def test_baselines_may_come_from_another_folder(bench):
    bench.plan(duration(2), compare="timing").golden(2)
    bench.golden(1, folder=f"nightly/{bench.case}/BATCH_SIZE=0")
    done = bench.run("--golden", "nightly")
    assert done.status == "FAIL" and "--golden" in done.report["reproduce"]


@pytest.mark.parametrize(
    ("script", "format"), [(times(a=1), "observer"), (duration(1), "plaidml")], ids=["many", "one"]
)
def test_other_hardware_is_an_error_until_accepted(bench, script, format):
    hardware = bench.plan(script, compare="timing", format=format).run().report["hardware"]
    bench.accept()
    assert not bench.run().report["findings"]
    (path,) = Path("golden").rglob("*.json")
    stored = path.read_text()
    for alike in ("", f"{hardware.partition(',')[0]}, 999 cores"):
        path.write_text(stored.replace(json.dumps(hardware), json.dumps(alike)))
        assert bench.run().status == "PASS"
    path.write_text(stored.replace(json.dumps(hardware), '"Abacus"'))
    done = bench.run()
    assert (done.status, kinds(done.report)) == ("ERROR", [("error", "golden")])
    assert "other hardware (Abacus)" in done.out
    assert (bench.accept().code, bench.run().status) == (0, "PASS")


def test_a_damaged_baseline_is_an_error(bench):
    bench.plan(times(a=1), **SERIES).run()
    bench.accept()
    next(Path("golden").rglob("baseline.json")).write_text('{"format_version": 1, "ser')
    assert kinds(bench.run().report) == [("error", "golden")]


@pytest.mark.slow
def test_a_profiler_case_leaves_operator_summaries(bench):
    Path("profile").write_text(PROFILE)
    assert bench.plan("cat profile", name="eltwise.add", format="profiler").run().status == "PASS"
    for mode, time in [("forward", 12), ("backward", 30)]:
        _, row = (line.split(";") for line in lines(bench.folder / f"{mode}_op_summary.csv"))
        assert (row[0], float(row[-1])) == ("eltwise.add", time)
        assert (bench.folder / f"{mode}_op_summary.xlsx").exists()


@pytest.mark.parametrize(
    ("row", "code", "models", "status"),
    [
        ("pass", 0, "w", "PASS"),
        ("pass", 1, "w", "ERROR"),
        ("OOM", 0, "w", "FAIL"),
        ("OOM", 1, "w", "FAIL"),
        ("fail_accuracy", 1, "w", "SKIP"),
        ("fail_accuracy", 0, "*", "SKIP"),
        ("fail_accuracy", 1, "*", "ERROR"),
    ],
)
def test_an_accuracy_table_and_an_exit_code_are_judged_together(bench, row, code, models, status):
    Path("known.csv").write_text("name,accuracy\nw,fail_accuracy\n")
    script = f"printf 'dev,name,batch_size,accuracy\\ncpu,w,1,{row}\\n' > \"$1/t.csv\"; exit {code}"
    options = {"format": "dynamo", "compare": "yes", "expected_status": "known.csv"}
    assert bench.plan(script, models=models, **options).run().status == status
