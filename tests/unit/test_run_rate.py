"""One false-alarm rate for a whole run: how a plan shares it, and what simulated runs then do."""

from collections import Counter

import pytest

from benchplan._gate.budget import DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS
from benchplan._gate.evidence import fewest_pairs
from benchplan._plan.loader import load_plan
from benchplan._report.wording import percent_at_most
from tests.benchmarks.gate_runs import CASES, LOUD, simulate


def load(folder, cases, const="", first=""):
    workloads = ", ".join([f"w0: {{{first}}}", *(f"w{n}: " for n in range(1, cases))])
    suite = f"{{platforms: cpu, runner: new, control: old, workloads: {{{workloads}}}}}"
    path = folder / "plan.yml"
    path.write_text(f"CONST: {{{const}}}\nPLATFORMS: cpu\nSUITES: {{s: {suite}}}")
    return load_plan(path, folder).cases


def terms(case):
    return case.criteria.false_alarm_rate, case.sampling.max_pairs


@pytest.mark.parametrize(
    ("cases", "const", "rate", "budget"),
    [
        (1, "", 0.001, 400),
        (8, "", 0.001, 400),
        (9, "", 0.01 / 16, 428),
        (16, "", 0.01 / 16, 428),
        (17, "", 0.01 / 32, 468),
        (17, "run_false_alarm_rate: 50%", 0.001, 400),
        (3, "run_false_alarm_rate: 0.01%", 0.0001 / 4, 614),
    ],
)
def test_cases_share_the_rate_by_a_power_of_two(tmp_path, cases, const, rate, budget):
    assert list(map(terms, load(tmp_path, cases, const))) == [(pytest.approx(rate), budget)] * cases


def test_each_shard_counts_as_a_case(tmp_path):
    assert terms(load(tmp_path, 2, first="shards: 16")[1])[0] == 0.01 / 32


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ("false_alarm_rate: 2%", (0.02, 400)),
        ("false_alarm_rate: 0.1%", (0.001, 400)),
        ("max_pairs: 20", (0.01 / 32, 20)),
        ("control: no", (0.001, 400)),
    ],
)
def test_only_a_rate_of_its_own_or_no_control_takes_a_case_out(tmp_path, options, kept):
    first, second, *_ = load(tmp_path, 20, first=options)
    assert (terms(first), terms(second)) == (kept, (0.01 / 32, 468))


def test_the_smallest_rate_still_leaves_pairs_to_fail_in(tmp_path):
    rate, budget = terms(load(tmp_path, 3, "run_false_alarm_rate: 1e-99")[0])
    assert fewest_pairs(rate) < budget


@pytest.mark.parametrize(
    ("bound", "shown"),
    [(100 * 0.01 / 128, "0.782%"), (sum([0.001] * 9), "0.9%"), (1, "100%"), (1e-7, "0.00001%")],
)
def test_a_shown_bound_is_never_below_the_true_one(bound, shown):
    assert percent_at_most(bound) == shown


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """The rate and the budget of a case in a plan of CASES that sets nothing."""
    return terms(load(tmp_path_factory.mktemp("plan"), CASES)[0])


@pytest.mark.slow
def test_unchanged_runs_that_a_rate_for_each_case_fails_are_green(shared):
    """tests/benchmarks/gate_runs.py has enough runs to measure the share of red ones."""

    def verdicts(*terms):
        return (result.verdict for seed in range(3) for result in simulate(LOUD, seed, *terms))

    assert "slower" in verdicts(DEFAULT_FALSE_ALARM_RATE, DEFAULT_MAX_PAIRS)
    counts = Counter(verdicts(*shared))
    assert counts["slower"] == 0
    assert counts["faster"] < 0.005 * counts.total()


@pytest.mark.slow
def test_the_larger_budget_keeps_the_power(shared):
    def caught(*terms):
        results = simulate(LOUD, 0, *terms, slowdown=1.1, cases=300)
        return sum(result.verdict == "slower" for result in results)

    assert caught(*shared) >= 0.95 * 300
