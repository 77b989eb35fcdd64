"""What stands for a launch: in judging, in `accept`, and in `calibrate`."""

import json
import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from benchplan._judge.case import judge
from benchplan._model.case import Build, Case, Criteria, Platform, Sampling
from benchplan._model.case_id import CaseId
from benchplan._model.experiment import Experiment
from benchplan._model.observation import Launch, Observation
from benchplan._model.references import Baseline, References
from benchplan._model.series import Measurements, Series
from benchplan._model.statistics import summarize
from benchplan._workflows.calibrate import recommendation
from tests.support.plans import lines, metric

# The median stays, the fastest samples double, and the slowest halve.
OLD, NEW = [10, 10, 30, 80, 80], [20, 20, 30, 40, 40]
# It answers each order with a time that is the same on both sides, and changes with the pair.
DRIFTING = r"""
echo "$AIBENCH_TREATMENT_GROUP" >> groups; echo >> "$HOME/n"; pair=$(wc -l < "$HOME/n")
exec 3> "$BENCHPLAN_BENCH/messages" 4< "$BENCHPLAN_BENCH/orders"
echo '{"protocol": 1, "kind": "time", "name": "op", "work": {"flops": 5}}' >&3
while read -r order untimed timed <&4 && [ "$order" = run ]; do
  echo "{\"protocol\": 1, \"kind\": \"ran\", \"seconds\": $((timed * pair))}" >&3
done
"""


def case_with(statistic):
    criteria = Criteria(outputs=False, launch_statistic=statistic)
    case = Case(CaseId("s", "w", "p"), Platform("p"), "s/w/p", Build("run"), criteria=criteria)
    return Experiment.of(case)


def timed(values, **fields):
    return Series("t", unit="ms", values=values, summary=summarize(values), **fields)


def launch(series, side="treatment"):
    return Observation(Launch(side), measured=Measurements([series]))


def both_ways(statistic, old, new):
    case = case_with(statistic)
    stored = judge(case, [launch(new)], References(Baseline([old])))
    pairs = [launch(old, "control"), launch(new)] * 12
    return stored, judge(replace(case, control=case.treatment), pairs, References())


@pytest.mark.parametrize(
    ("statistic", "word", "figures"),
    [
        ("p50", "same", (30, 30)),
        ("p10", "slower", (10, 20)),
        ("p25", "slower", (10, 20)),
        ("p90", "faster", (80, 40)),
        ("mean", "faster", (42, 30)),
    ],
)
def test_it_acts_against_a_baseline_and_a_control_alike(statistic, word, figures):
    for verdict in both_ways(statistic, timed(OLD), timed(NEW)):
        (row,) = verdict.comparisons
        assert (row.verdict, (row.reference, row.current)) == (word, figures)
        assert row.slowdown == pytest.approx(figures[1] / figures[0])


def test_one_lucky_launch_does_not_stand_for_all():
    launches = [launch(timed(values)) for values in (NEW, OLD, NEW)]
    case = replace(case_with("p0"), sampling=Sampling(repeat=3))
    (row,) = judge(case, launches, References(Baseline([timed(OLD)]))).comparisons
    assert (row.verdict, row.current) == ("slower", 20)


def test_a_summary_without_it_is_an_error():
    summary = Series("t", unit="ms", summary={"p50": 3})
    for verdict in both_ways("p10", summary, summary):
        assert verdict.status == "ERROR"
        assert "no p10; choose another `launch_statistic`" in verdict.reason


def test_accept_stores_a_change_that_only_it_shows(bench):
    def run(values):
        options = {"format": "observer", "compare": "timing", "launch_statistic": "p10"}
        return bench.plan("".join(map(metric, values)), **options).run().status

    run(OLD)
    assert (bench.accept().code, run(NEW)) == (0, "FAIL")
    assert (bench.accept().code, run(NEW)) == (0, "PASS")


def disturbed(rng):
    """A launch of which a varying share, from a fifth to most, is slowed by other work."""
    share = rng.uniform(0.2, 0.7)
    slowdowns = (rng.uniform(1.2, 3) if rng.random() < share else 1 for _ in range(40))
    return [slowdown * rng.lognormvariate(0, 0.01) for slowdown in slowdowns]


def advice(samples, statistic="p50", seed=0, beside=(), **fields):
    rng = random.Random(seed)
    parts = [timed(samples(rng), **fields) for _ in range(60)]
    return "".join(recommendation(case_with(statistic), [parts, *beside], len(parts)))


def test_a_low_percentile_is_recommended_for_disturbed_times_and_a_high_one_for_rates():
    assert advice(disturbed).startswith("set `launch_statistic: p10`")
    assert "p90`" in advice(lambda rng: [1 / time for time in disturbed(rng)])
    assert advice(disturbed, "p10") == ""


def test_nothing_is_recommended_where_all_statistics_are_about_as_noisy():
    def biased(rng):
        bias = rng.gauss(0, 0.03)
        return [rng.lognormvariate(bias, 0.05) for _ in range(10)]

    assert [advice(biased, seed=seed) for seed in range(20)] == [""] * 20


def test_nothing_is_recommended_that_the_case_could_not_use():
    assert advice(lambda rng: disturbed(rng)[:1]) == ""
    assert advice(disturbed, in_turns=True) == ""
    assert advice(disturbed, beside=[[Series("u", summary={"p50": 1})] * 60]) == ""


def calibrate(bench, script, pairs=5, **options):
    done = bench.plan(script, **options).benchplan(
        "calibrate", "plan.yml", bench.case, "--pairs", pairs
    )
    assert done.code == 0, done.err
    return done.out.splitlines()


@pytest.mark.slow
def test_calibrate_recommends_a_statistic_and_then_uses_it(bench):
    script = "echo >> launches; slow=$((110 + $(wc -l < launches) % 2 * 22))\n"
    script += metric(100) * 2 + metric("$slow") * 3
    noisy, advised = calibrate(bench, script, 7, format="observer", max_pairs=20)
    assert "noise 20.0%" in noisy
    assert advised == "set `launch_statistic: p10`: its noise is 0.0%, and that of p50 is 20.0%"
    (steady,) = calibrate(bench, script, 7, format="observer", launch_statistic="p10")
    assert steady.startswith("NET latency: p10 100 ms; noise 0.0%")


@pytest.mark.slow
def test_calibrate_lets_a_bench_workload_take_turns_with_itself(bench):
    (line,) = calibrate(bench, DRIFTING, format="bench")
    assert line.startswith("op: median 3 s; noise 0.0% between launches that take turns")
    assert lines("groups") == ["1"] * 10
    (line,) = calibrate(bench, DRIFTING, format="bench", turns="no", max_pairs=20)
    assert line.startswith("op: median 5.5 s; noise 20.0% between launches (")


def test_calibrate_counts_on_the_cases_share_of_the_runs_rate(bench):
    bench.plan(metric(1), format="observer")
    plan = json.loads(Path("plan.yml").read_text()) | {"CONST": {"run_false_alarm_rate": 1e-5}}
    Path("plan.yml").write_text(json.dumps(plan))
    assert "in 667 pairs" in bench.benchplan("calibrate", "plan.yml", bench.case, "--pairs", 5).out
