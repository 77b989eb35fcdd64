import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchplan._judge.series import compare_series, findings_for
from benchplan._model.matching import pair_up, selected
from benchplan._model.references import BASELINE, Baseline
from benchplan._model.series import Series
from benchplan._model.verdict import Finding, status_of


def one(name, value=1, unit="us", **params):
    return Series(name, params, unit, [value], {"p50": value}, 1)


def verdicts(reference, current, direction=None):
    rows = compare_series(reference, current, 0.05, direction or {})
    return [(row.name, row.verdict) for row in rows]


def findings(reference, current):
    return findings_for(compare_series(reference, current, 0.05, {}))


@pytest.mark.parametrize(
    ("old", "new", "partners"),
    [
        ([{"dim": "1", "x": "False"}], [{"DIM": "1.0", "x": "FALSE"}], [0]),
        ([{"dim": "1"}], [{"dim": "2"}], [None]),
        ([{"n": "9007199254740993"}], [{"n": "9007199254740992"}], [None]),
        ([{"n": "1"}, {"n": "2"}], [{"n": "2", "new": "x"}, {"n": "1", "new": "y"}], [1, 0]),
        ([{"n": "1", "old": "x"}], [{"n": "1"}], [0]),
        ([{}], [{"new": "x"}, {"new": "y"}], [None, None]),
        ([{}], [{"new": "x"}, {}], [None, 0]),
        ([{}, {"occurrence": "2"}], [{"new": "x"}, {"new": "y"}], [0, 1]),
        ([{}, {}], [{}, {}, {}], [0, 1, None]),
        ([{"old": "1"}, {"old": "2"}], [{"new": "1"}, {"new": "2"}], [None, None]),
        ([{"dim": "1"}, {"dim": "2"}], [{"dim": "1"}, {}], [0, None]),
    ],
)
def test_matching(old, new, partners):
    reference = [one("a", index, **params) for index, params in enumerate(old)]
    pairs = pair_up(reference, [one("a", **params) for params in new])
    assert [first and first.values[0] for first, second in pairs if second] == partners


ROWS = st.lists(
    st.builds(
        Series,
        st.sampled_from("aAb"),
        st.dictionaries(st.sampled_from("xy"), st.sampled_from(["1", "1.0", "2"])),
    ),
    max_size=5,
)


@settings(max_examples=50)
@given(ROWS, ROWS)
def test_matching_loses_and_repeats_nothing(reference, current):
    pairs = pair_up(reference, current)
    for side, rows in enumerate((reference, current)):
        assert sorted(id(pair[side]) for pair in pairs if pair[side]) == sorted(map(id, rows))
    assert all(old is new for old, new in pair_up(reference, reference))


@pytest.mark.parametrize(
    ("current", "verdict"),
    [
        (one("a", 105), "same"),
        (one("a", 105.01), "slower"),
        (one("a", 95.3), "same"),
        (one("a", 95.2), "faster"),
        (one("a", 0.1, "ms"), "same"),
        (one("a", 100, "MB"), "invalid"),
        (one("a", 0), "invalid"),
        (one("a", -1), "invalid"),
        (one("a", 5e-324), "invalid"),
        (Series("a", unit="us", problem="blank"), "invalid"),
        (Series("a", unit="us", summary={"p90": 1}), "invalid"),
        (Series("a", unit="us", info="text"), "missing"),
    ],
)
def test_verdict(current, verdict):
    assert verdicts([one("a", 100)], [current]) == [("a", verdict)]


def test_less_throughput_is_slower_unless_the_plan_says_otherwise():
    sides = [one("a", 100, "img/s")], [one("a", 50, "img/s")]
    expected = Finding("failure", "performance", "a 2.00x slower", "100 img/s", "50 img/s")
    assert findings(*sides) == [expected]
    assert verdicts(*sides, {"a": "lower"}) == [("a", "faster")]


def test_order():
    current = {"same": 1, "new": 1, "zero": 0, "good": 0.5, "best": 0.1, "bad": 2, "worst": 3}
    reference = [one(name) for name in (*current, "gone") if name != "new"]
    rows = verdicts(reference, [one(*item) for item in current.items()])
    assert " ".join(name for name, _ in rows) == "worst bad best good zero new gone same"


@pytest.mark.parametrize(
    ("reference", "current", "status"),
    [
        ([one("a")], [one("a"), one("b")], "PASS"),
        ([one("a")], [one("a", 2)], "FAIL"),
        ([one("a"), one("b", 0)], [one("a"), one("b")], "ERROR"),
        ([one("a")], [one("a"), one("b", 0)], "ERROR"),
        ([], [one("a")], "ERROR"),
        ([], [], "ERROR"),
    ],
)
def test_status(reference, current, status):
    assert status_of(findings(reference, current)) == status


def test_findings_are_capped():
    sides = [[one(str(index), value) for index in range(25)] for value in (1, 2)]
    assert [finding.message for finding in findings(*sides)][10:] == ["and 15 more slower series"]


@pytest.mark.parametrize(("time", "listed"), [(2, "add ["), (1, "add E2E total [")])
def test_end_to_end_is_listed_only_when_its_operator_is_not(time, listed):
    def rows(operator, total):
        return [one("add", operator, n="1", op_name="add"), one("add E2E total", total, n="1")]

    (finding,) = findings(rows(1, 5), rows(time, 10))
    assert finding.message.startswith(listed)


def test_metrics_select_by_name_or_parameter():
    rows = [one("a[1]"), one("b", backward="True"), one("b"), Series("a[1]", info="text")]
    assert selected(rows, ["a[1]", "*backward=True*"]) == rows[:2]


@pytest.fixture
def compare(tmp_path, benchplan):
    def run(old, new, *options):
        for name, baseline in (("old.json", old), ("new.json", new)):
            (tmp_path / name).write_text(json.dumps(BASELINE.encode(baseline)))
        return benchplan("compare", tmp_path / "old.json", tmp_path / "new.json", *options)

    return run


@pytest.mark.parametrize(
    ("current", "code", "text"),
    [
        ([one("a"), one("b", 0.5), one("c")], 0, "b 2.00x faster: 1 \N{MICRO SIGN}s -> 500 ns"),
        ([one("a"), one("b", 2)], 1, "regressions (1):\n  b 2.00x slower"),
        ([one("a"), one("b", 0)], 1, "b cannot be compared: the value is zero"),
        ([one("a")], 1, "missing (1)"),
        ([one("c")], 1, "nothing could be compared"),
    ],
)
def test_compare_command(compare, current, code, text):
    result = compare(Baseline([one("a"), one("b")]), Baseline(current))
    assert result.code == code
    assert text in result.out + result.err


def test_compare_uses_stored_direction_and_reports_other_hardware(compare):
    old, new = Baseline([one("a", 2)], "x", {"a": "higher"}), Baseline([one("a")], "y")
    result = compare(old, new, "--json")
    assert json.loads(result.out)["regressions"][0]["slowdown"] == 2
    assert "hardware differs: x; now y" in result.err
    assert compare(old, new, "--tolerance", "1").code == 0


@pytest.mark.parametrize("tolerance", ["nan", "-1", "5%"])
def test_compare_refuses_a_bad_tolerance(compare, tolerance):
    result = compare(Baseline([]), Baseline([]), f"--tolerance={tolerance}")
    assert (result.code, "write 5% as 0.05" in result.err) == (2, True)


def test_read_command(tmp_path, benchplan):
    path = tmp_path / "a.log"
    path.write_text('{"type": "NET", "metric": "latency", "unit": "ms", "value": 2}\n')
    assert benchplan("read", path).out.endswith("2 ms  2 ms  0 ms     1  NET latency\n")
    data = json.loads(benchplan("read", path, "--json", "--statistics", "p5,mean").out)
    assert (data["series"][0]["summary"], data["checks"]) == ({"p5": 2, "mean": 2, "p50": 2}, [])
    assert benchplan("read", path, "--summaries", tmp_path).code == 2
    assert "check the path" in benchplan("read", tmp_path / "absent").err
