import itertools
import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchplan import gate
from benchplan._gate import budget
from benchplan._gate.evidence import Bettor
from benchplan._gate.trial import Sample, Subject, Trial
from benchplan._workflows.calibrate import detectable_slowdown
from tests.benchmarks.gate_replay import SYNTHETIC, replay


def noisy(level, sigma, seed):
    rng = random.Random(f"noise {level} {seed}")
    return lambda: level * rng.lognormvariate(0, sigma)


def unrelated(count):
    return [Subject(family=str(number)) for number in range(count)]


def many(pair, subjects, false_alarm_rate=0.001, max_pairs=100):
    """`pair` returns each series' control and treatment."""
    trial = Trial(subjects, 0.05, false_alarm_rate, max_pairs)
    while not trial.finished:
        trial.add({position: Sample(*sample) for position, sample in enumerate(pair())})
    return trial.results()


@pytest.mark.parametrize(
    ("ratio", "verdict", "pairs"),
    [
        (1.0, "same", 6),
        (1.05, "same", 6),
        (1.06, "slower", 12),
        (5.0, "slower", 12),
        (0.96, "same", 6),
        (0.2, "faster", 10),
    ],
)
def test_verdict_without_noise(ratio, verdict, pairs):
    result = gate.compare(lambda: 3.0, lambda: 3.0 * ratio)
    assert (result.verdict, result.pairs) == (verdict, pairs)
    assert result.ratio == pytest.approx(ratio)
    assert result.control == (3.0,) * pairs
    assert result.treatment == (3.0 * ratio,) * pairs


@pytest.mark.parametrize(("throughput", "verdict"), [(50, "slower"), (200, "faster")])
def test_ratio_above_one_is_worse_for_a_throughput_too(throughput, verdict):
    result = gate.compare(lambda: 100, lambda: throughput, higher_is_better=True)
    assert result.verdict == verdict
    assert result.ratio == pytest.approx(100 / throughput)


@pytest.mark.parametrize(("tolerance", "verdict"), [(0, "slower"), (0.01, "slower"), (0.5, "same")])
def test_tolerance_moves_the_line(tolerance, verdict):
    assert gate.compare(lambda: 1, lambda: 1.03, tolerance=tolerance).verdict == verdict


def test_too_few_pairs_are_inconclusive_with_open_bounds():
    result = gate.compare(lambda: 1, lambda: 9, max_pairs=3)
    assert (result.verdict, result.pairs, result.interval) == ("inconclusive", 3, (0, math.inf))


def test_extreme_samples_and_long_runs_do_not_overflow():
    assert gate.compare(lambda: 1e-300, lambda: 1e300).interval == (math.inf, math.inf)
    result = gate.compare(lambda: 1, lambda: 1, tolerance=0, max_pairs=1500)
    assert result.verdict == "inconclusive"
    assert result.interval == pytest.approx((1, 1), abs=1e-3)


def test_each_pair_has_both_sides_in_an_order_that_the_seed_fixes():
    def order(seed):
        launches = []
        gate.compare(
            lambda: launches.append("c") or 1,
            lambda: launches.append("t") or 1,
            seed=seed,
            tolerance=0,
        )
        return ["".join(launches[at : at + 2]) for at in range(0, len(launches), 2)]

    assert set(order(1)) == {"ct", "tc"}
    assert order(1) == order(1) != order(2)
    assert order(None) != order(None)


@pytest.mark.parametrize("sample", [0, -1, math.nan, math.inf, None, "1", True, 10**400])
def test_bad_sample_is_refused(sample):
    with pytest.raises(ValueError, match="the treatment gave"):
        gate.compare(lambda: 1, lambda: sample)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("tolerance", -0.1),
        ("tolerance", math.nan),
        ("tolerance", "5%"),
        ("false_alarm_rate", 0),
        ("false_alarm_rate", 1),
        ("max_pairs", 0),
        ("max_pairs", 2.5),
        ("max_pairs", math.inf),
        ("max_seconds", -1),
    ],
)
def test_bad_option_is_refused_before_any_launch(option, value):
    with pytest.raises(ValueError, match=option):
        gate.compare(pytest.fail, pytest.fail, **{option: value})


@pytest.mark.parametrize(("max_seconds", "pairs"), [(0, 1), (59, 2), (61, 3)])
def test_no_pair_starts_that_would_overrun(monkeypatch, max_seconds, pairs):
    launches = []
    monkeypatch.setattr(budget, "monotonic", lambda: 10.0 * len(launches))

    def launch():
        launches.append(1)
        return 1

    result = gate.compare(launch, launch, max_seconds=max_seconds)
    assert (result.verdict, result.pairs) == ("inconclusive", pairs)


@settings(max_examples=25)
@given(st.lists(st.floats(0, 2) | st.sampled_from([0, 0.05, 1]), min_size=8, max_size=8))
def test_bound_holds_exactly_over_every_outcome_of_the_coin(sizes):
    rate = 0.1
    convinced = 0
    for signs in itertools.product((1, -1), repeat=len(sizes)):
        bettor = Bettor(0, rate, 0.05)
        for sign, size in zip(signs, sizes, strict=True):
            bettor.observe(sign * size)
        convinced += bettor.convinced
    assert convinced <= rate * 2 ** len(sizes)


@pytest.mark.parametrize("shape", SYNTHETIC)
def test_false_alarms_stay_bounded_on_any_noise(shape):
    # A loose rate, so that few trials can show a breach.
    assert replay(SYNTHETIC[shape], trials=300, false_alarm_rate=0.05).shares["slower"] <= 0.07


def test_interval_covers_the_truth_and_agrees_with_the_verdict():
    upper_misses = 0
    for seed in range(120):
        truth = (0.8, 1.0, 1.15)[seed % 3]
        result = gate.compare(noisy(1, 0.08, seed), noisy(truth, 0.08, -seed - 1), seed=seed)
        low, high = result.interval
        assert low <= result.ratio <= high
        assert low <= truth
        upper_misses += high < truth
        assert {"slower": low > 1, "faster": high < 1, "same": high < 1.1}.get(result.verdict, True)
    assert upper_misses <= 9


def test_false_alarm_rate_is_shared_by_the_series():
    def alarm(seed):
        launch = noisy(1, 0.3, seed)
        results = many(lambda: [(launch(), launch()) for _ in range(15)], unrelated(15), 0.2, 25)
        return any(result.verdict == "slower" for result in results)

    assert sum(map(alarm, range(60))) <= 12


def test_series_have_their_own_direction():
    results = many(lambda: [(2, 1), (2, 1)], [Subject(), Subject(higher_is_better=True)])
    assert [result.verdict for result in results] == ["faster", "slower"]


@pytest.mark.parametrize("series", [1, 2, 40])
def test_the_gate_knows_how_many_pairs_it_needs_to_fail(series):
    needed = Trial(unrelated(series), 0.05, 0.001, 100).pairs_to_fail
    for pairs, verdict in ((needed - 1, "inconclusive"), (needed, "slower")):
        results = many(lambda: [(1, 50)] * series, unrelated(series), max_pairs=pairs)
        assert results[0].verdict == verdict


@pytest.mark.parametrize(
    ("other", "family", "verdict", "pairs"),
    [
        ([2, 0.5, 0.5], "other", "inconclusive", 13),
        ([2, 0.5, 0.5], "op", "inconclusive", 30),
        ([1] * 3 + [2] * 13, "other", "slower", 16),
        ([2, 2, 0.5], "other", "inconclusive", 30),
    ],
)
def test_after_one_slower_series_only_its_like_are_finished(other, family, verdict, pairs):
    others, subjects = itertools.cycle(other), [Subject(family="op"), Subject(family=family)]
    first, second = many(lambda: [(1, 2), (1, next(others))], subjects, max_pairs=30)
    assert (first.verdict, second.verdict, first.pairs) == ("slower", verdict, pairs)


def test_a_slowdown_in_six_shapes_is_reported_for_all_six():
    for seed in range(10):
        launches = [
            noisy(1, sigma, f"{seed} {sigma}") for sigma in (0, 0.01, 0.03, 0.06, 0.1, 0.12)
        ]
        results = many(
            lambda launches=launches: [(launch(), 1.2 * launch()) for launch in launches],
            [Subject(family="softmax")] * 6,
        )
        assert [result.verdict for result in results] == ["slower"] * 6


@pytest.mark.parametrize(
    ("ratios", "verdict", "pairs"),
    [
        ([1.0], "same", 2),
        ([1.029, 0.96], "same", 2),
        ([1.031], "same", 6),
        ([1.04, 1.0, 1.0, 1.0], "same", 4),
        ([1.0] + [1.1] * 12, "slower", 13),
        ([0.9], "faster", 10),
    ],
)
def test_quiet_pairs_give_an_early_same_and_nothing_else(ratios, verdict, pairs):
    treatment = itertools.cycle(ratios)
    (result,) = many(lambda: [(1, next(treatment), True)], [Subject()])
    assert (result.verdict, result.pairs) == (verdict, pairs)


def test_without_noise_the_detectable_slowdown_is_just_past_the_tolerance():
    assert detectable_slowdown([1.0], [1.0]) == 1.051
    assert detectable_slowdown([1.0], [1.0], max_pairs=11) is None
    with pytest.raises(ValueError, match="2 control and 1 treatment"):
        detectable_slowdown([1, 1], [1])


@pytest.mark.slow
def test_detectable_slowdown_is_caught_four_times_in_five():
    launch = noisy(1, 0.2, 0)
    ratio = detectable_slowdown(*([launch() for _ in range(300)] for _ in range(2)))
    outcome = replay(
        lambda rng: (rng.lognormvariate(0, 0.2) for _ in itertools.count()), ratio, 300
    )
    assert 0.68 <= outcome.shares["slower"] <= 0.92


def in_turns(chance, shifts, rate):
    """Weighs series that leave the trial once they are decided. Returns their results."""
    run = Trial([Subject()] * len(shifts), 0.05, rate, max_pairs=60)
    while not run.finished:
        timed = run.undecided
        ratios = {at: math.exp(shifts[at](chance)) for at in timed}
        run.add({at: Sample(1, ratio, quiet=True) for at, ratio in ratios.items()})
        run.retire(set(timed) - set(run.undecided))
    return run.results()


def test_series_that_pass_leave_their_rate_to_the_others():
    first, *others = in_turns(random.Random(0), [lambda _: 0.3] + [lambda _: 0] * 199, 0.001)
    assert (first.verdict, first.pairs, first.interval[0] > 1) == ("slower", 14, True)
    assert {(result.verdict, result.pairs) for result in others} == {("same", 2)}


def test_what_series_inherit_keeps_the_bound_on_false_alarms():
    # One is unchanged and wild. The others win every bet, and pass as within the tolerance.
    chance, shifts = random.Random(0), [lambda c: c.choice([-0.3, 0.3])] + [lambda _: 0.025] * 7
    alarms = sum(in_turns(chance, shifts, 0.2)[0].verdict == "slower" for _ in range(500))
    assert 20 < alarms <= 0.2 * 500
