"""The search, against simulated histories and the real gate."""

import itertools
import random

import pytest
from msgspec.structs import replace

from benchplan._judge.referee import CaseReferee
from benchplan._model.references import References
from benchplan._model.series import Series
from benchplan._model.side import Side
from benchplan._workflows.bisect.search import (
    DEFAULT_MAX_LAUNCHES,
    ERROR_BOUND,
    Answer,
    Built,
    Question,
    Search,
)
from benchplan._workflows.bisect.workflow import experiment_for
from tests.benchmarks.bisect_replay import COMMITS, History
from tests.unit.report_samples import expected


class Recorded(History):
    """Keeps the questions. `hook` may answer one in the gate's place."""

    def __init__(self, steps, broken=(), hook=lambda question: None):
        rng = random.Random(0)
        times = (rng.lognormvariate(0, 0.01) for _ in itertools.count())
        super().__init__(steps, set(broken), times, random.Random(1))
        self.asked, self.hook = [], hook

    def ask(self, question):
        self.asked.append(question)
        return self.hook(question) or super().ask(question)


def searched(history, max_launches=DEFAULT_MAX_LAUNCHES):
    search = Search([str(n) for n in range(COMMITS + 1)], history, max_launches, lambda _: None)
    search.ends = search.find_slowdowns(0.05)
    return search


def named(search):
    return sorted((culprit.before, culprit.commit) for culprit in search.culprits)


@pytest.mark.parametrize(
    ("steps", "broken", "ranges"),
    [
        ({1: 1.2}, [], [(0, 1)]),
        ({64: 1.2}, [], [(63, 64)]),
        ({20: 1.2}, [32, 16, 17], [(19, 20)]),
        ({20: 1.2}, [19, 20, 21], [(18, 22)]),
        ({20: 1.2}, range(1, 64), [(0, 64)]),
        ({10: 1.1, 11: 3, 50: 1.15}, [], [(9, 10), (10, 11), (49, 50)]),
    ],
)
def test_it_names_each_culprit_or_its_broken_range(steps, broken, ranges):
    search = searched(Recorded(steps, broken))
    assert (named(search), search.unresolved) == (ranges, [])


def test_ends_that_do_not_differ_stop_it():
    history = Recorded({})
    search = searched(history)
    assert (search.ends, search.culprits) == ("same", [])
    assert {(question.old, question.new) for question in history.asked} == {("0", "64")}


def test_a_slow_drift_blames_no_commit():
    search = searched(Recorded(dict.fromkeys(range(1, 65), 1.003)))
    assert search.culprits == []
    assert {part.why for part in search.unresolved} == {"spread"}


def test_identical_builds_are_not_launched():
    history = Recorded({40: 1.2})
    history.build = lambda commit: Built("new" if int(commit) >= 40 else "old")
    assert named(searched(history)) == [(39, 40)]
    assert [(q.old, q.new) for q in history.asked] == [("0", "64"), ("39", "40")]


def test_inconclusive_gets_more_pairs_and_is_never_taken_for_good():
    def hook(question):
        return Answer("inconclusive") if "32" in (question.old, question.new) else None

    history = Recorded({20: 1.2}, hook=hook)
    assert named(searched(history)) == [(19, 20)]
    pairs = [q.max_pairs for q in history.asked if q.new == "32"]
    assert pairs[1] == 2 * pairs[0]
    assert named(searched(Recorded({32: 1.2}, hook=hook))) == [(31, 33)]


def test_a_wrong_turn_is_made_up_for():
    lies = [Answer("same")]
    history = Recorded({20: 1.2}, hook=lambda q: lies.pop() if lies and q.new == "32" else None)
    assert named(searched(history)) == [(19, 20)]
    assert not lies
    strict = [q.false_alarm_rate for q in history.asked if q.false_alarm_rate < 0.01]
    assert len(strict) > 1
    assert sum(strict) < ERROR_BOUND


def test_steps_time_only_the_series_that_regressed():
    history = Recorded({20: 1.2})
    searched(history)
    assert [q.series for q in history.asked[:2]] == [(), ("time",)]


@pytest.mark.parametrize(
    ("regressed", "timed"),
    [
        ((), ["sum [n=1]", "sum [n=2]", "max [n=2]"]),
        (("sum [n=2]",), ["sum [n=2]"]),
        (("sum bandwidth [n=2]",), ["sum [n=2]"]),
        (("process peak_memory",), ["sum [n=1]", "sum [n=2]", "max [n=2]"]),
    ],
)
def test_turns_pass_over_the_other_series_from_the_first_pair_on(regressed, timed):
    question = Question("old", "new", "timing", regressed, 0.05, 0.01)
    case = expected().case
    side = Side.of(case, case.treatment)
    referee = CaseReferee(experiment_for(question, case, side, side), References())
    asked = [Series(name, {"n": n}) for name, n in [("sum", "1"), ("sum", "2"), ("max", "2")]]
    assert [series.title for series in asked if referee.is_open(series)] == timed


def test_the_budget_leaves_a_range_that_holds_the_culprit():
    search = searched(Recorded({20: 1.2}), max_launches=40)
    (left,) = search.unresolved
    assert (left.why, search.culprits) == ("budget", [])
    assert left.good < 20 <= left.bad < 64


def test_outputs_that_are_wrong_now_and_then_blame_nobody():
    answers = itertools.cycle([Answer("wrong"), Answer("same")])
    history = Recorded({}, hook=lambda question: replace(next(answers), launches=1))
    search = Search([str(n) for n in range(COMMITS + 1)], history, 100, lambda _: None)
    search.find_wrong_outputs()
    assert (search.culprits, [part.why for part in search.unresolved]) == ([], ["unsteady"])
