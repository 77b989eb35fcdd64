import csv
import json

import pytest

from benchplan._base.errors import InputError
from benchplan._formats.readers.op_summary import write_op_summaries
from benchplan._formats.reading import read
from benchplan._model.case import Reading


@pytest.fixture
def summary(conformance):
    return conformance / "microbench/summary"


@pytest.fixture
def compare(conformance, benchplan):
    def run(case, *options):
        folder = conformance / "microbench/compare" / case
        (baseline,) = folder.glob("baseline_*.csv")
        current = folder / baseline.name.removeprefix("baseline_")
        result = benchplan("compare", baseline, current, "--json", *options)
        original = json.loads((folder / "original/result.json").read_text())["compare"]
        return result.code, json.loads(result.out), original

    return run


def table(path):
    with path.open() as stream:
        reader = csv.DictReader(stream, delimiter=";")
        rows = [
            {
                key: round(float(value), 7) if "time" in key else value
                for key, value in row.items()
                if key != "divisor"
            }
            for row in reader
        ]
    return sorted(rows, key=str), [key for key in reader.fieldnames if key != "divisor"]


def names(rows):
    return [row["name"] for row in rows]


@pytest.mark.parametrize("device", ["xpu", "cuda"])
def test_summaries_match_the_original(summary, tmp_path, device):
    write_op_summaries(read(summary / device / "logs").series, tmp_path)
    for name in ("forward_op_summary.csv", "backward_op_summary.csv"):
        assert table(tmp_path / name) == table(summary / device / "original" / name)


@pytest.mark.parametrize(
    ("case", "clock", "key"),
    [
        ("cpu_only", "auto", "cpu_time_avg_us"),
        ("cuda", "cpu", "cpu_time_avg_us"),
        ("mixed_e2e", "device", "device_time_avg_us"),
    ],
)
def test_times_are_the_profilers_own(summary, case, clock, key):
    truth = json.loads((summary / case / "truth.json").read_text())
    series = read(summary / case / "logs", Reading("profiler", profiler_time=clock)).series
    for name, blocks in truth.items():
        for block in blocks:
            header = {k: v for k, v in block["header"].items() if k != "backward"}
            own = [s for s in series if s.name == name and header.items() <= s.params.items()]
            assert len(own) == 1 + (block["header"]["backward"] == "True")
            for item in own:
                operator = item.params["op_name"]
                spellings = (operator, f"aten::{operator}", f"aten::_{operator}")
                row = next(block["rows"][text] for text in spellings if text in block["rows"])
                assert item.values == [pytest.approx(row[key], abs=0.0011)]


def test_device_time_from_a_cpu_table_is_refused(summary):
    with pytest.raises(InputError, match="CPU columns only"):
        read(summary / "cpu_only/logs", Reading("profiler", profiler_time="device"))


def test_logs_may_differ_in_their_end_to_end_lines(summary, tmp_path):
    series = read(summary / "mixed_e2e/logs").series
    write_op_summaries(series, tmp_path)
    ends = sorted((s.name, s.values) for s in series if "E2E" in s.name)
    assert [name for name, _ in ends].count("softmax E2E forward") == 2
    assert sorted((s.name, s.values) for s in read(tmp_path).series if "E2E" in s.name) == ends


def test_unlisted_parameters_keep_rows_apart(summary):
    series = read(summary / "xpu/logs/remainder.log").series
    times = {s.params["divisor"]: s.values for s in series if s.name == "remainder" and s.values}
    assert times == {"2": [10], "-1.5": [30]}


def test_the_originals_summaries_serve_as_baseline_for_logs(summary, benchplan):
    result = benchplan("compare", summary / "xpu/original", summary / "xpu/logs", "--json")
    lists = json.loads(result.out)
    assert (result.code, lists.pop("same")) == (0, 23)
    assert not any(lists.values())


@pytest.mark.parametrize(
    ("case", "threshold"), [("thresholds", 0.1), ("from_logs", 0.1), ("backward_5_percent", 0.05)]
)
def test_the_converted_threshold_gives_the_originals_lists(compare, case, threshold):
    tolerances = {"regressions": threshold / (1 - threshold), "improvements": threshold}
    for key, tolerance in tolerances.items():
        code, ours, original = compare(case, "--tolerance", tolerance)
        assert code == 1
        assert sorted((r["name"], r["reference"], r["current"]) for r in ours[key]) == sorted(
            (r["case_name"], r["baseline"], r["current"]) for r in original[key]
        )


def test_worst_first_with_added_and_missing(compare):
    _, ours, _ = compare("thresholds")
    assert names(ours["regressions"]) == ["doubled", "slower_11_2", "slower_10_5"]
    assert ours["regressions"][0]["message"].endswith("2.00x slower")
    assert (names(ours["added"]), names(ours["missing"])) == (["added"], ["removed"])


@pytest.mark.parametrize("case", ["new_column", "int_column_gains_blank"])
def test_a_changed_column_hides_no_slowdown(compare, case):
    code, ours, _ = compare(case)
    assert (code, [row["slowdown"] for row in ours["regressions"]], ours["missing"]) == (1, [3], [])


def test_zeros_are_invalid_and_duplicates_stay(compare):
    code, ours, _ = compare("zero_and_duplicate")
    assert (code, names(ours["invalid"])) == (1, ["add", "mul"])
    assert (ours["regressions"][0]["name"], ours["regressions"][0]["slowdown"]) == ("remainder", 50)


def test_a_blank_time_is_invalid(compare):
    code, ours, _ = compare("blank_time")
    assert (code, names(ours["invalid"])) == (1, ["add"])
