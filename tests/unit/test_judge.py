"""The judge as a function: obligations and observations in, a verdict out."""

import builtins
import copy
import io

import pytest
from msgspec.structs import replace

from benchplan._judge import case as case_judge
from benchplan._judge.case import judge
from benchplan._judge.record import Ruling
from benchplan._judge.referee import CaseReferee
from benchplan._model import pooling
from benchplan._model.case import Accuracy, Build, Case, Criteria, Platform, Sampling
from benchplan._model.case_id import CaseId
from benchplan._model.experiment import Experiment
from benchplan._model.health import Health
from benchplan._model.obligations import Obligation
from benchplan._model.observation import Ending, Launch, Observation
from benchplan._model.outputs import Difference, Layout, OutputComparison, OutputSummary
from benchplan._model.references import Baseline, References
from benchplan._model.series import Check, Measurements, Series
from benchplan._model.side import Side

STORED = Experiment.of(Case(CaseId("s", "w", "p"), Platform("p"), "s/w/p", Build("run")))
TIMED = replace(STORED, criteria=Criteria(outputs=False))
PAIRED = replace(TIMED, control=Side(Build("old")))
LENIENT = replace(PAIRED, criteria=replace(PAIRED.criteria, inconclusive="pass"))


def one(value, name="t", unit="ms"):
    return Series(name, {}, unit, [value], {"p50": value}, 1)


def launch(*series, side="treatment", checks=(), **fields):
    return Observation(Launch(side), measured=Measurements(list(series), list(checks)), **fields)


def paired(pairs, case=PAIRED, **what):
    launches = []
    for old, new in pairs:
        launches += [launch(one(old, **what), side="control"), launch(one(new, **what))]
    return judge(case, launches, References())


def kinds(verdict):
    return [(finding.severity, finding.kind) for finding in verdict.findings]


@pytest.fixture
def everything():
    """A case with an obligation of every kind that a stored reference can meet, all met."""
    patterns = [Obligation("metrics", "t"), Obligation("direction", "*")]
    case = replace(STORED, accuracy=Accuracy(["m"]), criteria=Criteria(patterns=patterns))
    layout, equal = Layout("float32", (2,)), Difference(0, 0, 0, has_numbers=True)
    row = OutputComparison("result.npy", "golden", layout, layout, equal)
    outputs = OutputSummary(comparisons=[row], has_files=True)
    observations = [launch(one(1), checks=[Check("m", "pass")], outputs=outputs) for _ in range(2)]
    return case, observations, References(Baseline([one(1)]), any_stored=True)


def test_it_reads_no_file_and_changes_no_argument(everything, monkeypatch):
    before = copy.deepcopy(everything)
    for module in (builtins, io):
        monkeypatch.setattr(module, "open", lambda *_, **__: pytest.fail("it opened a file"))
    verdict = judge(*everything)
    monkeypatch.undo()
    assert (verdict.status, verdict.findings, everything) == ("PASS", [], before)


@pytest.mark.parametrize(
    ("silenced", "named"),
    [
        ("judge_stored_timing", ["timing was not judged"]),
        ("judge_outputs", ["not held against the golden"]),
        ("judge_accuracy_table", ["the row of m"]),
        ("judge_patterns", ["'t' in `metrics`", "'*' in `direction`"]),
    ],
)
def test_a_judge_that_says_nothing_earns_no_pass(everything, monkeypatch, silenced, named):
    monkeypatch.setattr(case_judge, silenced, lambda _: Ruling())
    verdict = judge(*everything)
    assert kinds(verdict) == [("error", "result")] * len(named)
    assert all(text in verdict.reason for text in named)


def test_no_launch_is_no_pass():
    case = replace(STORED, criteria=Criteria(timing=False, outputs=False))
    assert judge(case, [], References()).reason == "the workload was never launched"


def test_a_launch_stopped_from_outside_is_never_excused():
    case = replace(STORED, criteria=Criteria(skip=True, soft_fail=True))
    assert not judge(case, [launch(ending=Ending(code=1))], References()).red
    assert judge(case, [launch(ending=Ending("abandoned"))], References()).red


@pytest.mark.parametrize(
    ("pairs", "status", "words"),
    [
        ([(1, 1.26)] * 5, "ERROR", "worse in every pair"),
        ([(1, 1.24)] * 5, "SKIP", "could not have failed: raise `timeout` to make time for 12"),
        ([(1, 9)] * 4 + [(1, 0.99)], "SKIP", "could not have failed"),
        ([(1, 9)] * 4 + [(1, 1)], "SKIP", "could not have failed"),
        ([(1, 9), (1, 9), (1, 0.5)] * 4, "SKIP", "or use a quieter machine"),
        ([(1, 9)] * 12, "FAIL", "9.00x slower"),
    ],
)
def test_a_gate_that_stopped_early(pairs, status, words):
    assert paired(pairs).red
    verdict = paired(pairs, LENIENT)
    assert (verdict.status, words in verdict.reason) == (status, True)


def test_a_throughput_that_fell_in_every_pair_is_glaring_too():
    assert paired([(9, 1)] * 3, LENIENT, unit="GFlops").status == "ERROR"
    assert paired([(1, 9)] * 3, LENIENT, unit="GFlops").status == "SKIP"


@pytest.mark.parametrize(
    ("old", "new", "word"), [(0, 0, "same"), (0, 3, "slower"), (3, 0, "faster"), (3, 6, "slower")]
)
def test_a_count_of_zero_is_a_measurement(old, new, word):
    what = {"name": "recompiles", "unit": "count"}
    stored = judge(TIMED, [launch(one(new, **what))], References(Baseline([one(old, **what)])))
    for verdict in (stored, paired([(old, new)] * 12, **what)):
        assert [row.verdict for row in verdict.comparisons] == [word]
        assert kinds(verdict) == [("failure", "performance")] * (word == "slower")


@pytest.mark.parametrize(
    "series",
    [
        one(0),
        one(-1, unit="s/it"),
        one(0, "step time", ""),
        one(0, unit="tokens/s"),
        Series("t", unit="ms", values=[5, 0, 5], summary={"p50": 5}),
        Series("t", unit="ms", summary={"p0": 0, "p50": 5, "stdev": 1}),
    ],
)
@pytest.mark.parametrize("warmup", [False, True])
def test_a_time_of_zero_is_an_error_even_where_nothing_is_compared(series, warmup):
    case = replace(STORED, criteria=Criteria(timing=False, outputs=False))
    good = launch(replace(series, values=[1], summary={"p50": 1, "stdev": 0}))
    bad = replace(launch(series), launch=Launch(warmup=warmup))
    assert judge(case, [good, good], References()).status == "PASS"
    assert kinds(judge(case, [bad, good, good], References())) == [("error", "result")]
    unselected = replace(case, reading=replace(case.reading, metrics=["other"]))
    assert judge(unselected, [bad, good], References()).status == "PASS"


@pytest.mark.parametrize(("new", "word"), [(50, "changed"), (200, "slower"), (99, "same")])
def test_a_change_in_an_unknown_direction_fails_either_way(new, word):
    what = {"name": "score", "unit": "points"}
    stored = judge(TIMED, [launch(one(new, **what))], References(Baseline([one(100, **what)])))
    for verdict in (stored, paired([(100, new)] * 13, **what)):
        assert (verdict.red, verdict.comparisons[0].verdict) == (word != "same", word)
        assert ("give its name in `direction`" in verdict.reason) == verdict.red


def test_a_noisy_fall_in_an_unknown_direction_is_not_taken_for_no_change():
    pairs = [(100, 100), (100, 100), (100, 50)] * 3
    assert paired(pairs).status == "PASS"
    assert kinds(paired(pairs, name="score", unit="")) == [("failure", "inconclusive")]


@pytest.mark.parametrize(
    ("spread", "now", "word"),
    [(0, 108, "slower"), (0.1, 108, "same"), (0.1, 130, "slower"), (0.6, 120, "slower")],
)
def test_a_baselines_spread_excuses_only_a_little(spread, now, word):
    stored = References(Baseline([replace(one(100), spread=spread)]))
    verdict = judge(TIMED, [launch(one(now))], stored)
    assert (verdict.comparisons[0].verdict, verdict.red) == (word, word != "same")


@pytest.mark.parametrize(("unit", "power"), [("ms", 1), ("GB/s", -1)])
def test_a_baseline_and_a_run_are_each_known_by_their_best_launch(unit, power):
    def run(times, references, case=TIMED):
        return judge(case, [launch(one(time**power, unit=unit)) for time in times], references)

    stored = References(Baseline(run([130, 131, 100, 130, 132], References()).series))
    assert not run([131, 130, 130, 101], stored).red
    assert run([130] * 9, stored).red
    assert run([300, 100], stored).red and run([300, 300, 300, 100], stored).red
    assert not run([300, 100, 100], stored).red
    assert run([131, 130, 130, 101], stored, replace(TIMED, sampling=Sampling(repeat=3))).red


@pytest.mark.parametrize(("hot", "status"), [(1, "PASS"), (2, "FAIL")])
def test_times_from_a_card_that_was_mostly_disturbed_are_inconclusive(hot, status):
    cards = [Health("card", disturbance="it was hot" * (number < hot)) for number in range(3)]
    launches = [replace(launch(one(1)), launch=Launch(health=[card])) for card in cards]
    verdict = judge(TIMED, launches, References(Baseline([one(1)])))
    assert (verdict.status, "in most launches it was hot" in verdict.reason) == (status, hot == 2)


def test_pairs_that_all_tie_are_warned_of():
    assert kinds(paired([(2, 2)] * 6, unit="s")) == [("note", "resolution")]
    assert kinds(paired([(2, 2)] * 6 + [(2, 2.001)], unit="s")) == []


@pytest.mark.parametrize("params", [{"rows": "16"}, {"n": "16", "dtype": "f32"}, {"N": "16"}, {}])
def test_other_parameters_are_other_work_to_a_control(params):
    old, new = replace(one(1), params={"n": "16"}), replace(one(1), params=params)
    verdict = judge(PAIRED, [launch(old, side="control"), launch(new)], References())
    assert (verdict.red, verdict.lost) == (True, ["series t [n=16]"])
    stored = judge(TIMED, [launch(new)], References(Baseline([old])))
    assert stored.red == ("rows" in params)


def test_a_series_that_is_renamed_in_metrics_too_is_lost():
    reading = replace(PAIRED.reading, metrics=["u"])
    renamed = replace(PAIRED, purpose="compare", reading=reading, control_metrics=["t"])
    verdict = judge(renamed, [launch(one(1), side="control"), launch(one(9, "u"))], References())
    assert (verdict.red, verdict.lost) == (True, ["series t"])


def test_a_series_that_stops_coming_is_an_error():
    both, lost = [one(1), one(1, "u")], [one(1)]
    launches = [launch(*both, side="control"), launch(*both)] * 6
    launches += [launch(*both, side="control"), launch(*lost)]
    assert "the treatment stopped giving u" in judge(PAIRED, launches, References()).reason


def test_samples_keep_their_launch():
    case = replace(TIMED, sampling=Sampling(min_samples=4))
    launches = [launch(Series("t", values=v, summary={"p50": 1})) for v in ([1, 2], [3], [4, 5])]
    (series,) = judge(case, launches, References()).series
    assert (series.values, series.per_launch) == ([2, 3, 4, 5], [1, 1, 2])


def test_waiting_for_min_samples_summarises_nothing(monkeypatch):
    monkeypatch.setattr(pooling, "summarize", pytest.fail)
    referee = CaseReferee(replace(TIMED, sampling=Sampling(min_samples=1000)), References())
    assert [referee.wants_more(launch(one(1))) for _ in range(1000)] == [True] * 999 + [False]
