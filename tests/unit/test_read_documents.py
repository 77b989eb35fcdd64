import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchplan._base.errors import InputError
from benchplan._formats.format import read_baseline
from benchplan._formats.reading import read
from benchplan._model.case_id import CaseId
from benchplan._model.references import BASELINE, Baseline
from benchplan._model.report import Report
from benchplan._model.series import Check, Series

SERIES = Series("a", {"n": "1"}, "ms", [1.0, 3.0], {"p50": 2.0}, 2)


@pytest.fixture
def save(tmp_path):
    def write(data, name="data.json"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(data, indent=1))
        return path

    return write


def google(name, time, aggregate="", **more):
    row = {"name": name, "run_name": name, "run_type": "iteration", "time_unit": "us"}
    if aggregate:
        row.update(name=f"{name}_{aggregate}", run_type="aggregate", aggregate_name=aggregate)
    return {**row, "real_time": time, "repetitions": 2, **more}


def test_google_benchmark(save):
    rows = [
        *(google("repeated", time) for time in (1, 3)),
        google("repeated", 2, "mean"),
        *(google("brief", *row) for row in [(5, "mean"), (4, "median"), (float("nan"), "cv")]),
        google("broken", 0, error_occurred=True, error_message="no device"),
        google("skipped", 0, skipped=True, skip_message="no AVX"),
        google("family", None, "BigO"),
    ]
    repeated, brief, broken, skipped = read(save({"context": {}, "benchmarks": rows})).series
    assert (repeated.values, repeated.unit) == ([1, 3], "us")
    assert (brief.summary, brief.num_runs) == ({"mean": 5, "p50": 4}, 2)
    assert (broken.problem, skipped.info) == ("error: no device", "skipped: no AVX")


def test_pytest_benchmark(save):
    rows = [
        {"name": "test_a[1]", "fullname": "t.py::test_a[1]", "stats": {"data": [0.5, 1.5]}},
        {"name": "test_b", "stats": {"min": 1, "median": 2, "rounds": 9}},
        {"name": "test_c", "stats": None},
    ]
    raw, brief, empty = read(save({"machine_info": {}, "benchmarks": rows})).series
    assert (raw.title, raw.typical, raw.unit) == ("test_a[1] [module=t.py]", 1, "s")
    assert (brief.summary, brief.num_runs) == ({"p0": 1, "p50": 2}, 9)
    assert empty.problem == "the value is blank"


def test_a_cut_off_document_is_refused(save):
    path = save({"context": {}, "benchmarks": [google("a", 1)]})
    path.write_text(path.read_text()[:-20])
    with pytest.raises(InputError, match="cut off"):
        read(path)


def test_a_baseline_reads_back_and_tolerates_new_keys(save):
    baseline = Baseline([SERIES], "cpu", {"a": "higher"}, {"commit": "abc"})
    data = {**BASELINE.encode(baseline), "later": 1}
    data["series"][0]["later"] = 1
    assert read_baseline(save(data)) == baseline
    assert read(save(data)).series == [SERIES]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"format_version": 2, "series": []}, "format_version is 2"),
        ([], "format_version is None"),
        ({"format_version": 1}, "required field `series`"),
        ({"format_version": 1, "series": [{}]}, "required field `name`"),
        (
            {"format_version": 1, "series": [{"name": "a", "values": 3}]},
            r"Expected `array`.*series.0..values",
        ),
        (
            {"format_version": 1, "series": [{"name": "a", "values": [float("nan")]}]},
            "Expected `float`",
        ),
        ({"format_version": 1, "series": [{"name": "a", "values": [1e200]}]}, "beyond"),
        ({"format_version": 1, "series": [{"name": ""}]}, "no `name`"),
    ],
)
def test_a_damaged_baseline_is_refused(save, data, message):
    with pytest.raises(InputError, match=message):
        read_baseline(save(data))


def test_a_folder_of_reports_keeps_cases_apart(save, tmp_path):
    for workload in ("x", "y"):
        report = Report(
            CaseId("s", workload, "cpu"),
            status="PASS",
            series=[SERIES],
            checks=[Check("m", "pass")],
        )
        save(report.to_json(), f"{workload}/report.json")
        save({"execution_duration": 1}, f"{workload}/result.json")
    result = read(tmp_path)
    assert [series.title for series in result.series] == ["a [case=x, n=1]", "a [case=y, n=1]"]
    assert len(result.checks) == 2


def test_plaidml_result(save):
    (series,) = read(save({"duration_per_example": 0.5}, "result.json")).series
    assert (series.name, series.typical) == ("execution_duration", 0.5)
    with pytest.raises(InputError, match="failed: no device"):
        read(save({"exception": "no device"}, "result.json"))


KEYS = ["name", "stats", "data", "median", "real_time", "values", "summary", "params", "checks"]
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "a", "1"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=4,
)


@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(row=st.dictionaries(st.sampled_from(KEYS), JUNK, max_size=3))
def test_any_document_gives_strict_json_or_a_message(save, benchplan, row):
    rows = [{"name": "a", **row}]
    for data in ({"benchmarks": rows}, {"format_version": 1, "series": rows, **row}):
        result = benchplan("read", save(data), "--json")
        assert json.loads(result.out)["series"] if result.code == 0 else result.err


def test_a_golden_from_a_newer_release_is_refused(tmp_path, benchplan):
    path = tmp_path / "result.json"
    path.write_text('{"execution_duration": 1, "benchplan": {"format_version": 2}}')
    answer = benchplan("read", path)
    assert answer.code == 2
    assert "newer release" in answer.err
