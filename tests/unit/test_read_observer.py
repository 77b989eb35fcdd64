import json
import tracemalloc

import pytest

from benchplan._base.errors import InputError
from benchplan._formats import lines, samples
from benchplan._formats.format import FORMATS
from benchplan._formats.reading import read
from benchplan._model.case import Reading
from benchplan._model.pooling import pool
from benchplan._model.series import Check, Measurements, Series


def record(marker="PyTorchObserver ", **fields):
    return marker + json.dumps({"type": "NET", "metric": "latency", "unit": "ms", **fields}) + "\n"


@pytest.fixture
def log(tmp_path):
    def write(*parts, name="run.log", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes("".join(parts).encode(encoding))
        return path

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_records_are_found_among_other_output(log, encoding):
    path = log(
        "PyTorchObserver is on\r\n50%\r",
        record("I0101 \x1b[32mCaffe2Observer\x1b[0m ", value="1.5"),
        record(value=2).rstrip() + record(value=4),
        encoding=encoding,
    )
    (series,) = read(path).series
    assert (series.name, series.values, series.typical) == ("NET latency", [1.5, 2, 4], 2)


def test_invalid_bytes_do_not_hide_records(log):
    assert read(log("\xff\xc3\n", record(value=1), encoding="latin-1")).series[0].values == [1]


def test_a_marker_of_ones_own(log):
    path = log(record("RESULT ", value=1), record(value=2))
    assert read(path, Reading("", marker="RESULT")).series[0].values == [1]


def test_plain_json_ignores_unrelated_objects(log):
    path = log(
        '{"type": "log", "text": "hi"}\n', "set {1, 2}\n", record("", value=3), name="a.json"
    )
    assert [series.values for series in read(path).series] == [[3]]


def test_first_text_last_summary_and_every_custom_row_stay(log):
    path = log(
        *(record(metric="device", info_string=text) for text in ("gpu0", "gpu1")),
        *(record(num_runs=runs, summary={"p50": runs}) for runs in (5, 7)),
        *(f'PyTorchObserver {{"custom_output": {{"row": {row}}}}}\n' for row in (1, 2)),
    )
    device, latency, table = read(path).series
    assert (device.info, latency.summary, latency.num_runs) == ("gpu0", {"p50": 7}, 7)
    assert (table.name, table.info) == ("Custom Output", '{"row": 1}\n{"row": 2}')


@pytest.mark.parametrize("marker", ["PyTorchObserver ", ""])
@pytest.mark.parametrize(
    ("second", "message"),
    [
        (record("", value=1)[:30], "cut off"),
        (record("", value=1)[:4], "cut off"),
        (record("", value=float("nan")), "finite number"),
        (record("", value=1e300), "finite number"),
        (record("", value=True), "finite number"),
        (record("", summary={"p50": float("inf")}), "finite number"),
        (record(""), "has no value"),
        (record("", value=1, unit="us"), "unit of NET latency changes"),
    ],
)
def test_a_bad_record_names_its_line(log, marker, second, message):
    with pytest.raises(InputError, match=f"run.log:2: .*{message}"):
        read(log(record(marker, value=1), marker + second))


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        (None, "no results found"),
        (Reading("observer"), "no results found; expected lines with the marker"),
        (Reading("obsrever"), "unknown format"),
        (Reading("observer", statistics=["p101"]), "unknown statistic 'p101'"),
    ],
)
def test_refusals(log, reading, message):
    with pytest.raises(InputError, match=message):
        read(log("nothing\n"), reading)


def test_a_huge_line_takes_little_memory(log):
    path = log("." * 30 * 2**20, "\n", record(value=1), record(value="x"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"run\.log:3: "):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 12 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("before", [0, 195, 500])
def test_a_record_in_a_huge_line_is_not_lost_silently(log, monkeypatch, before):
    monkeypatch.setattr(lines, "MAX_LINE", 200)
    with pytest.raises(InputError, match="print it on its own"):
        read(log("." * before, record(value=1).rstrip(), "." * 300))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_SAMPLES", "20 samples"), ("MAX_SERIES", "20 series"), ("MAX_TEXT", "20 characters")],
)
def test_limits_are_stated(log, monkeypatch, limit, message):
    monkeypatch.setattr(samples, limit, 20)
    with pytest.raises(InputError, match=f"more than {message}"):
        read(log(*(record(type=index, value=1) for index in range(21))))


def test_records_with_other_params_are_other_series(log):
    path = log("\n".join(record(value=n, params={"n": n}) for n in (1, 2, 1)))
    assert [(s.params, s.values) for s in read(path).series] == [
        ({"n": "1"}, [1, 1]),
        ({"n": "2"}, [2]),
    ]


def test_a_folder_of_repeated_runs_is_pooled(log, tmp_path):
    log(record(value=1), name="run1.log")
    log(record(value=3), name="run2.log")
    log("unrelated", name="notes.txt")
    (series,) = read(tmp_path, Reading("", statistics=["mean"])).series
    assert (series.values, series.summary) == ([1, 3], {"mean": 2, "p50": 2})


def test_pooling_keeps_problems_and_checks_and_leaves_its_input_alone():
    first = Measurements([Series("a", values=[1])], [Check("m", "pass")])
    merged = pool([first, Measurements([Series("a", problem="zero")], [Check("m", "OOM")])])
    assert (merged.series[0].problem, len(merged.checks)) == ("zero", 2)
    assert first.series == [Series("a", values=[1])]


def test_pooling_takes_the_middle_of_ready_made_summaries():
    launches = [Measurements([Series("a", summary={"p50": value})]) for value in (1, 5, 90)]
    assert pool(launches).series[0].typical == 5


def test_pooling_refuses_a_unit_that_changes():
    with pytest.raises(ValueError, match="between launches"):
        pool([Measurements([Series("a", unit=unit, values=[1])]) for unit in ("ms", "us")])


def test_only_logs_are_read_from_the_output_even_beside_files():
    formats = FORMATS.all().items()
    from_output = [name for name, format in formats if format.in_output and not format.in_results]
    assert from_output == ["json", "observer", "profiler", "regex"]
