import json

import pytest

from benchplan._base.errors import InputError
from benchplan._formats.reading import read
from benchplan._judge.series import compare_series
from benchplan._model.case import Reading
from benchplan._model.pooling import pool
from benchplan._model.statistics import diff_summary


@pytest.fixture
def observer(conformance):
    return conformance / "observer"


def original(folder):
    data = json.loads((folder / "original/data.json").read_text())
    return {name: series for name, series in data.items() if name != "meta"}


def assert_same(series_list, expected):
    assert {series.name for series in series_list} == set(expected)
    for series in series_list:
        theirs = expected[series.name]
        assert (series.unit, series.info) == (theirs["unit"], theirs.get("info_string", ""))
        assert (series.values, series.num_runs) == (
            theirs.get("values", []),
            theirs.get("num_runs", 0),
        )
        assert series.summary == pytest.approx(theirs.get("summary", {}), rel=1e-9)


@pytest.mark.parametrize(
    "case",
    ["basic", "legacy_nested", "plain_json", "summary_line", "treatment_control"],
)
def test_ordinary_logs_match(observer, case):
    assert_same(read(observer / case / "treatment.log").series, original(observer / case))


def test_repeats_are_pooled(observer):
    launches = [read(observer / "repeat/treatment.log") for _ in range(3)]
    assert_same(pool(launches).series, original(observer / "repeat"))


def sides(folder, statistics=()):
    reading = Reading(format="observer", statistics=list(statistics))
    return [read(folder / f"{side}.log", reading).series[0] for side in ("treatment", "control")]


def test_control_and_diff_summaries_match(observer):
    treatment, control = sides(observer / "treatment_control")
    theirs = original(observer / "treatment_control")["NET latency"]
    assert control.summary == pytest.approx(theirs["control_summary"], rel=1e-9)
    diff = diff_summary(treatment.summary, control.summary)
    assert diff == pytest.approx(theirs["diff_summary"], rel=1e-9)


def test_custom_statistics_gain_the_diff_that_the_original_loses(observer):
    folder = observer / "custom_statistics"
    names = json.loads((folder / "benchmark.json").read_text())["tests"][0]["statistics"]
    treatment, control = sides(folder, names)
    assert_same([treatment], original(folder))
    expected = {**original(folder)["NET latency"]["diff_summary"], "p99.9": 19.981 - 2.038}
    assert diff_summary(treatment.summary, control.summary) == pytest.approx(expected, rel=1e-9)


def test_five_iterations_keep_five_samples(observer):
    launches = [read(observer / "iter_reruns/treatment.log") for _ in range(2)]
    assert pool(launches, keep_last=5).series[0].values == [2, 3, 1, 2, 3]


def test_a_summary_before_the_first_value_stays(observer):
    load, net = read(observer / "summary_before_first_value/treatment.log").series
    assert (load.name, load.num_runs, load.typical, net.values) == ("load latency", 50, 3, [1, 2])


def test_units_are_converted_between_sides(observer):
    treatment, control = sides(observer / "unit_mismatch_between_sides")
    (row,) = compare_series([control], [treatment], 0.05, {})
    assert (row.verdict, row.reference, row.unit) == ("same", 2, "ms")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("nan_value", "treatment.log:2: NET latency is 'nan'"),
        ("no_metrics", "no results found"),
        ("unit_changes_within_run", "treatment.log:2: the unit of NET latency changes"),
    ],
)
def test_bad_logs_are_refused(observer, case, message):
    with pytest.raises(InputError, match=message):
        read(observer / case / "treatment.log")
