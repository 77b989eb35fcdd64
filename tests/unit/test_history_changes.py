import math
import operator
from random import Random

import pytest

from benchplan._history.changes import find_changes, stands_out
from tests.benchmarks import history_series

pytestmark = pytest.mark.slow

GOOD = [100, 101, 99, 100, 102, 98, 100, 101]


def changes(values):
    return find_changes([math.log(value) for value in values])


def steps(values):
    found = changes(values)
    assert {change.kind for change in found} <= {"step"}
    return [change.first for change in found]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*GOOD, 130, 131], [8]),
        ([*GOOD, 130], []),
        ([*GOOD, 900, 100, 101], []),
        ([*GOOD, 900, 100, 900, 100], []),
        ([*GOOD, 10, 100, 101, 99], []),
        ([*GOOD, 900, 100, 101, 130, 131], [11]),
        ([*GOOD, 10, 100, 101, 130, 131], [11]),
        ([*GOOD, 130, 131, 100, 130, 129], [8]),
        ([*GOOD, 130, 131, 900, 130, 129], [8]),
        ([*GOOD, 130, 131, 170, 171], [8, 10]),
        ([*GOOD, *[50] * 6], []),
        ([*GOOD, *[50] * 9, 100, 100], [17]),
        ([*GOOD, *[50] * 8, 100, 100, 100], []),
        ([*[100] * 20, *[104] * 20], []),
        ([*[100] * 5, 106, 106], [5]),
        ([*[100] * 60, *[120] * 60, *[150] * 60], [60, 120]),
        ([*[110, 105, 100, 95, 90] * 5, *[118, 108, 113, 123, 111] * 2], [25]),
        ([*[1e-300] * 8, 1e300, 1e300], [8]),
    ],
)
def test_steps(values, expected):
    assert steps(values) == expected


@pytest.mark.parametrize("factor", [0.01, 0.75, 1.3, 100])
def test_one_outlier_neither_alarms_nor_hides_a_step(factor):
    flat = GOOD * 3
    stepped = [*flat[:12], *(value * 1.3 for value in flat[12:])]
    for position in range(len(flat)):
        weights = [factor if at == position else 1 for at in range(len(flat))]
        assert steps(map(operator.mul, flat, weights)) == []
        (index,) = steps(map(operator.mul, stepped, weights))
        # Beside the step, nothing tells which of two commits is the outlier.
        assert index == 12 or (abs(position - 12) <= 2 and abs(index - 12) <= 2)


@pytest.mark.parametrize("since", [1, 2, 3, 20])
@pytest.mark.parametrize("length", range(1, 9))
def test_an_excursion_that_has_ended_is_not_listed(length, since):
    assert changes([*GOOD, *[130] * length, *[100] * since]) == []


def test_a_longer_one_is_a_step_that_recovered():
    (change,) = changes([*GOOD, *[130] * 9, *GOOD])
    assert (change.first, change.recovered) == (8, 17)
    (partly,) = changes([*GOOD, *[130] * 9, *[115] * 9])
    assert partly.recovered is None


def test_bursts_that_follow_each_other_are_no_step():
    assert changes([*GOOD, *[120] * 4, 100, *[120] * 4, 101, *[120] * 3, *GOOD]) == []


def test_a_metric_with_bursts_needs_a_longer_run_of_their_size():
    before = [*GOOD, 120, 121, 120, *GOOD * 6]
    assert [steps([*before, *[120] * run]) for run in (2, 5, 6)] == [[], [], [59]]
    assert steps([*before, 200, 200]) == [59]


@pytest.mark.parametrize(("growth", "commits"), [(1.002, 500), (1.02, 60)])
def test_a_slope_is_one_drift_of_about_its_size(growth, commits):
    rng = Random(0)
    (drift,) = changes([growth**at * rng.lognormvariate(0, 0.01) for at in range(commits)])
    assert drift.kind == "drift"
    assert drift.slowdown == pytest.approx(growth**commits, rel=0.05)


def test_a_drift_between_two_flat_stretches_is_placed_at_its_ends():
    values = history_series.shaped(lambda at: 1.01 ** min(max(at - 40, 0), 40), 0.01, Random(0))
    (drift,) = find_changes(values)
    assert (drift.first, drift.last) == pytest.approx((41, 80), abs=3)
    assert drift.slowdown == pytest.approx(1.01**40, rel=0.02)


def test_a_young_step_after_a_small_rise_is_no_drift():
    def shape(at):
        return 1.03 ** (at > 50) * 1.1 ** (at > 117)

    found = [find_changes(history_series.shaped(shape, 0.01, Random(seed))) for seed in range(10)]
    assert {(change.kind, change.first) for (change,) in found} == {("step", 118)}


def test_a_step_amid_drift_is_told_from_it():
    rng = Random(0)
    values = history_series.shaped(lambda at: 1.002**at * (1.2 if at >= 70 else 1), 0.01, rng)
    drift, step = find_changes(values)
    assert (drift.kind, step.kind, step.first) == ("drift", "step", 70)


@pytest.mark.parametrize(
    ("make", "kind"),
    [
        (history_series.step, "step"),
        (history_series.ramp, "drift"),
        (history_series.stairs, "drift"),
    ],
)
def test_slowdowns_are_found_even_in_a_large_store(make, kind):
    rng = Random(1)
    found = [find_changes(make(rng)) for _ in range(40)]
    kinds = [[change.kind for change in own if stands_out(change, 10_000)] for own in found]
    assert kinds.count([kind]) >= 38


@pytest.mark.parametrize(("make", "most"), [(history_series.loud, 2), (history_series.bursts, 4)])
def test_noise_is_rarely_listed(make, most):
    rng = Random(1)
    assert sum(bool(find_changes(make(rng))) for _ in range(200)) <= most
