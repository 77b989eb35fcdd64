import pytest

from tests.benchmarks import gate_turns
from tests.benchmarks.gate_replay import SYNTHETIC, recorded, replay

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("trace", "slowdown", "fails_at_least", "fails_at_most"),
    [
        ("quiet", 1.0, 0, 0.002),
        ("busy", 1.0, 0, 0.002),
        ("quiet", 1.02, 0, 0.02),
        ("busy", 1.02, 0, 0.02),
        ("quiet", 1.1, 0.95, 1),
        ("busy", 1.1, 0.95, 1),
        ("quiet", 1.2, 0.99, 1),
        ("busy", 1.2, 0.98, 1),
    ],
)
def test_recorded_trace(conformance, trace, slowdown, fails_at_least, fails_at_most):
    outcome = replay(recorded(conformance / "timings" / f"{trace}.txt"), slowdown)
    assert fails_at_least <= outcome.shares["slower"] <= fails_at_most
    assert outcome.shares["faster"] < 0.005
    assert outcome.shares["inconclusive"] < 0.005


def test_unchanged_build_is_cheap_on_a_quiet_machine(conformance):
    assert replay(recorded(conformance / "timings" / "quiet.txt")).mean_pairs <= 16


@pytest.mark.parametrize("shape", SYNTHETIC)
def test_same_bound_holds_beyond_the_traces(shape):
    shares = replay(SYNTHETIC[shape]).shares
    assert shares["slower"] <= 0.002
    assert shares["faster"] < 0.005


def test_turns_pass_cheaply_and_the_early_same_hides_few_slowdowns(conformance):
    record, method = conformance / "timings" / "turns.jsonl", gate_turns.METHODS["Turns"]
    unchanged, slowed = (gate_turns.replay(record, method, ratio, 300) for ratio in (1.0, 1.1))
    assert gate_turns.mean_launches(unchanged) <= 6
    assert gate_turns.share(unchanged, "same") > 0.995
    assert gate_turns.share(slowed, "slower") >= 0.99
