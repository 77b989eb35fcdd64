"""Tolerances by pattern, `!` in `metrics`, limits, and the memory that the runner measures."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.plans import duration, kinds, metric

pytestmark = pytest.mark.slow

MEMORY = "process peak_memory"
TWO_SERIES = metric("$A", "fast") + metric("$B", "noisy")
# Touches every page, so that all of it is resident.
HOLD = f"{sys.executable} -S -c \"b'x' * ($MB * 10**6)\"\n"
TIMED = {"format": "observer", "compare": "timing"}


def verdicts(done):
    return {row["name"]: row["verdict"] for row in done.report["comparisons"]}


@pytest.fixture(params=["baseline", "control"])
def changed(request, bench):
    """Runs a script with the variables `after`, against the same with `before`."""

    def run(script, before, after, **options):
        options = {**TIMED, **options}
        if request.param == "control":
            return bench.plan(script, env=after, control={"env": before}, **options).run()
        bench.plan(script, env=before, **options).run()
        assert bench.accept().code == 0
        return bench.plan(script, env=after, **options).run()

    return run


@pytest.mark.parametrize(
    ("tolerance", "slower"),
    [
        ({"*noisy": "50%"}, ["NET fast"]),
        ({"*": "50%", "NET f*": "1%"}, ["NET fast"]),
        ({"NET *": "50%", "NET noisy": "1%"}, ["NET noisy"]),
    ],
)
def test_each_series_has_the_tolerance_of_its_pattern(changed, tolerance, slower):
    done = changed(TWO_SERIES, {"A": 1, "B": 1}, {"A": 1.2, "B": 1.2}, tolerance=tolerance)
    assert [name for name, verdict in verdicts(done).items() if verdict == "slower"] == slower
    assert done.status == "FAIL"


def test_a_series_can_be_left_out(changed):
    done = changed(TWO_SERIES, {"A": 1, "B": 1}, {"A": 1, "B": 9}, metrics=["!*noisy"])
    assert (done.status, verdicts(done)) == ("PASS", {"NET fast": "same"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["!NET *"]}, "`metrics` selects none"),
        ({"metrics": ["!NET *", MEMORY]}, "`metrics` selects none"),
        ({"metrics": ["!typo"]}, "'!typo' in `metrics` matches no series"),
        ({"tolerance": {"typo": "9%"}}, "'typo' in `tolerance` matches no series"),
        ({"limits": {"typo": {"max": 0}}}, "'typo' in `limits` matches no series"),
        ({"metrics": ["*", "device energy"]}, "this platform does not measure it"),
        ({"limits": {"NET latency": {"max": 5}}}, "give that a unit, such as `5 ms`"),
        ({"limits": {"NET latency": {"max": "5 GB"}}}, "'ms' cannot be converted to 'GB'"),
    ],
)
def test_a_rule_that_judges_nothing_is_an_error(bench, options, message):
    done = bench.plan(metric(1), control={"env": {"X": 1}}, **TIMED, **options).run()
    assert done.status == "ERROR" and message in done.report["reason"]


@pytest.mark.parametrize(
    ("script", "limit", "message"),
    [
        (metric(0, "x", "count"), {"max": 0}, ""),
        (metric(0, "x", "count") * 2 + metric(1, "x", "count"), {"max": 0}, "is 1 count, over"),
        (metric(1, "x") * 2 + metric(9, "x"), {"max": "1000 us"}, ""),
        (metric(1.5, "x"), {"max": "0.001 s"}, "is 0.0015 s, over its limit of 0.001 s"),
        (metric(2100, "x", "MB"), {"max": "2GiB"}, ""),
        (metric(2100, "x", "MB"), {"max": "2 GB"}, "is 2.1 GB, over its limit of 2 GB"),
        (metric(90, "x", "tokens/s"), {"min": "100 tokens/s"}, "under its limit of 100 tokens/s"),
    ],
)
def test_a_limit_needs_no_reference(bench, script, limit, message):
    done = bench.plan(script, format="observer", limits={"NET x": limit}).run()
    assert kinds(done.report) == ([("failure", "limit")] if message else [])
    assert message in done.report["reason"]


def test_a_limited_series_that_some_launches_lack_is_no_clean_pass(bench):
    script = metric(1) + f"[ -e seen ] || {metric(1, 'x')}touch seen\n"
    done = bench.plan(script, format="observer", repeat=2, limits={"NET x": {"max": "2 ms"}}).run()
    assert done.status != "PASS"
    assert "only 1 of 2 launches give NET x" in done.out


def test_memory_is_gated_when_named_and_is_never_called_slower(changed):
    done = changed(HOLD + metric(1), {"MB": 40}, {"MB": 60}, metrics=["*", MEMORY])
    assert verdicts(done) == {MEMORY: "slower", "NET latency": "same"}
    row = done.report["comparisons"][0]
    assert row["current"] - row["reference"] == pytest.approx(20e6, rel=0.1)
    assert "x more" in done.report["reason"] and "slower" not in done.out


def test_memory_is_recorded_for_every_launch_and_judged_only_when_named(changed):
    done = changed(HOLD + metric(1), {"MB": 1}, {"MB": 2}, metrics=["*"])
    assert (done.status, verdicts(done)) == ("PASS", {"NET latency": "same"})
    assert all(launch["peak_memory_bytes"] > 2e6 for launch in done.report["launches"])


@pytest.mark.parametrize(("megabytes", "status"), [(1, "PASS"), (30, "FAIL")])
def test_a_workload_is_not_charged_with_the_runners_memory(bench, megabytes, status):
    limits = {MEMORY: {"max": "25 MB"}}
    done = bench.plan(HOLD, env={"MB": megabytes}, limits=limits).run()
    assert done.status == status, done.out


def test_a_launch_whose_memory_is_gated_fails_and_ends_like_any_other(bench):
    limits = {MEMORY: {"max": "1 GB"}}
    assert "code 3" in bench.plan("exit 3", limits=limits).run().report["reason"]
    Path("text").write_text("no program")
    Path("text").chmod(0o755)
    reasons = [
        bench.plan(runner="./text", **options).run().report["reason"]
        for options in ({}, {"limits": limits})
    ]
    assert reasons[0] == reasons[1] != ""
    assert bench.variables(limits=limits).keys() == bench.variables().keys()


def test_plaidmls_golden_keeps_memory_beside_its_durations(bench):
    options = {"compare": "timing", "metrics": ["execution_duration", MEMORY]}
    bench.plan(HOLD + duration(1), env={"MB": 20}, **options).golden(1)
    assert "the baseline lacks; run `accept`" in bench.run().report["reason"]
    assert bench.accept().code == 0
    assert json.loads(next(Path("golden").rglob("*.json")).read_text())["execution_duration"] == 1
    assert bench.run().status == "PASS"
    done = bench.plan(HOLD + duration(1), env={"MB": 25}, **options).run()
    assert verdicts(done) == {MEMORY: "slower", "execution_duration": "same"}
