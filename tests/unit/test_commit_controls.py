"""What becomes of a case whose control is another commit, above all one with the same build."""

from pathlib import Path

import pytest

from tests.support.plans import as_against_a_commit, kinds, lines, metric

COLD_START = 'echo >> launches; T=1; [ -e "$HOME/warm" ] || T=50; touch "$HOME/warm"\n'
OPTIONS = {"format": "observer", "compare": "timing", "warmup": 1}


@pytest.fixture
def compared(bench, monkeypatch):
    """Runs as `compare` does. Both commits have the checkout's files."""

    def run(script, identical=True, **options):
        as_against_a_commit(monkeypatch, identical)
        return bench.plan(script, **{**OPTIONS, **options}).run()

    return run


@pytest.mark.parametrize(("limit", "status"), [("2 ms", "PASS"), ("0.5 ms", "FAIL")])
def test_an_identical_build_is_warmed_up_and_repeated_for_its_limits(compared, limit, status):
    done = compared(COLD_START + metric("$T"), repeat=2, limits={"NET latency": {"max": limit}})
    assert ("note", "identical") in kinds(done.report)
    assert (done.status, len(lines("launches"))) == (status, 3)


def test_the_one_cold_launch_of_an_identical_build_is_stored_nowhere(compared, bench):
    assert compared(COLD_START + metric("$T")).status == "PASS"
    assert len(lines("launches")) == 1
    done = bench.benchplan("history", "store", "out", "--commit", "a" * 40)
    assert (done.code, "0 added" in done.out) == (0, True)
    done = bench.accept()
    assert (done.code, "not timed" in done.out) == (0, True)
    assert not list(Path().glob("golden/**/*.json"))


def test_a_commit_does_not_play_the_control_that_it_replaces(compared):
    script = metric("$((2 - AIBENCH_TREATMENT_GROUP))")
    done = compared(script, identical=False, control={})
    assert [row["slowdown"] for row in done.report["comparisons"]] == [pytest.approx(1)]
