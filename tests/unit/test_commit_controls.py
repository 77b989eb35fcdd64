"""What becomes of a case whose control is another commit, above all one with the same build."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from benchplan._runner import run as run_case
from benchplan._workflows.commits.taken import with_itself_as_control
from tests.support.plans import kinds, lines, metric

COLD_START = 'echo >> launches; T=1; [ -e "$HOME/warm" ] || T=50; touch "$HOME/warm"\n'
OPTIONS = {"format": "observer", "compare": "timing", "warmup": 1}


@pytest.fixture
def compared(bench, monkeypatch):
    """Runs as `compare` does. Both commits have the checkout's files."""

    def run(script, identical=True, **options):
        def build_job(request, scratch):
            case = with_itself_as_control(request.case, 0.001)
            case = replace(case, control_is_commit=identical)
            return original(replace(request, case=case), scratch)

        monkeypatch.setattr(run_case, "build_job", build_job)
        return bench.plan(script, **{**OPTIONS, **options}).run()

    original = run_case.build_job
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
