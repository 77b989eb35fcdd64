import pytest

from tests.benchmarks.bisect_replay import SEARCHES, ours, replay
from tests.benchmarks.gate_replay import recorded


@pytest.mark.slow
def test_a_culprit_of_15_percent_is_named_on_a_busy_machine(conformance):
    tally = replay(ours, recorded(conformance / "timings" / "busy.txt"), SEARCHES)
    assert tally.right >= 0.99
    assert tally.wrong <= 0.005
