"""The formats that fit any program: `regex`, `csv`, and a file of the user's own."""

import json
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._formats.format import checked_columns
from benchplan._formats.reading import read
from benchplan._model.case import Reading
from tests.support.tool_outputs import PATTERN, USER_FORMAT

TABLE = "op,n,N,time,GB/s,run\nadd,8,1,1.5,20,1\nadd,8,1,2.5,10,2\ntotal,16,2,1250.5,5,1\n"
COLUMNS = checked_columns(["op", "n", "N"], {"time": "ms", "GB/s": "GB/s"}, [])


@pytest.fixture
def facts(tmp_path):
    def run(text, format, **options):
        (tmp_path / "out.txt").write_text(text)
        result = read(tmp_path / "out.txt", Reading(format, **options))
        return [(item.title, item.problem or item.values, item.unit) for item in result.series]

    return run


def test_each_match_is_a_sample_and_other_groups_are_parameters(facts):
    pattern = r"(?P<name>\w+) n=(?P<n>\d+): (?P<value>[\d.]+) (?P<unit>\w+)"
    text = "Starting\n\x1b[1msort n=8: 2.5 ms\x1b[0m, sort n=9: 3 ms\r\nsort n=8: 1500 us\n"
    assert facts(text, "regex", pattern=pattern) == [
        ("sort [n=8]", [2.5, 1.5], "ms"),
        ("sort [n=9]", [3], "ms"),
    ]
    assert facts("1,234,567.5\n", "regex", pattern="(?P<value>.+)") == [("value", [1234567.5], "")]


@pytest.mark.parametrize(
    ("pattern", "line", "message"),
    [
        (r"(?P<value>\d+) ms", "took 2.5 ms", "only part of the number"),
        (r"(?P<value>[\d.]+) ms", "took 1,250.5 ms", "only part of the number"),
        (r"(?P<value>[\d.]+) ms", "took -2.5 ms", "only part of the number"),
        (r"took (?P<value>[\d.]+)", "took 2.5e-05 s", "only part of the number"),
        (r"took.*(?P<value>\d+) ms", "took 125 ms", "only part of the number"),
        (r"took (?P<value>\S+)", "took 1,250 ms", "not a finite number with a plain decimal mark"),
        (r"took (?P<value>\S+)", "took nan ms", "not a finite number"),
        (PATTERN, "took a 1 ms, took a 1 MB", "cannot be converted"),
        (PATTERN, "took a 1 ms" + " " * 2**20, "a line of over"),
    ],
    ids=range(9),
)
def test_a_value_in_doubt_is_refused(facts, pattern, line, message):
    with pytest.raises(InputError, match=f"out.txt:2: .*{message}"):
        facts(f"Starting\n{line}\n", "regex", pattern=pattern)


@pytest.mark.slow
def test_a_program_may_choose_another_unit_in_each_launch(bench):
    script = "if [ -e ran ]; then echo took a 1.5 ms; else touch ran; echo took a 500 us; fi"
    (series,) = bench.plan(script, format="regex", pattern=PATTERN, repeat=2).run().report["series"]
    assert (series["values"], series["unit"]) == ([500, 1500], "us")


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").replace("time", "Time"),
        TABLE.replace("1250.5", '"1,250.5"'),
        "\ufeffNightly,,,,,\r\n\r\n" + TABLE.replace("\n", "\r\n") + "Checked on Monday,,,,,\r\n",
        TABLE + "Total,32,,1254.5,35,4\n",
    ],
    ids=range(6),
)
def test_rows_with_equal_parameters_are_samples_of_one_series(facts, text):
    assert facts(text, "csv", columns=COLUMNS) == [
        ("time [op=add, n=8, N=1]", [1.5, 2.5], "ms"),
        ("GB/s [op=add, n=8, N=1]", [20, 10], "GB/s"),
        ("time [op=total, n=16, N=2]", [1250.5], "ms"),
        ("GB/s [op=total, n=16, N=2]", [5], "GB/s"),
    ]


def test_narrow_tables(facts):
    assert facts("time\n1.5\n2.5\n", "csv", columns=checked_columns([], {"time": "s"}, [])) == [
        ("time", [1.5, 2.5], "s")
    ]
    columns = checked_columns(["op"], {"time, wall": "s"}, [])
    assert facts('op,"time, wall"\nadd,\nTotal,2\n', "csv", columns=columns) == [
        ("time, wall [op=add]", "the value is blank", "s"),
        ("time, wall [op=Total]", [2], "s"),
    ]


@pytest.mark.parametrize(
    ("heading", "first", "second"),
    [("dtype", "f16f16f32", "f32f32f32"), ("step", "1", "2"), ("sparsity", "0.5", "0.9")],
)
def test_a_forgotten_parameter_is_not_pooled(facts, heading, first, second):
    text = f"op,{heading},time\nadd,{first},1\nadd,{second},9\n"
    with pytest.raises(InputError, match=f":3: .* line 2 .* differ in `{heading}`"):
        facts(text, "csv", columns=checked_columns(["op"], {"time": "s"}, []))
    ignoring = checked_columns(["op"], {"time": "s"}, [heading])
    assert facts(text, "csv", columns=ignoring) == [("time [op=add]", [1, 9], "s")]


def test_dates_run_numbers_and_other_measurements_are_no_parameters(facts):
    text = "op,date,trial,watts,time\na,2025-01-30,1,70.5,1\na,2025-01-31,2,71.0,9\n"
    columns = checked_columns(["op"], {"time": "s"}, [])
    assert facts(text, "csv", columns=columns) == [("time [op=a]", [1, 9], "s")]


@pytest.mark.parametrize("row", ['"65,536";1.5', "65.536;1,5", "65 536;1,5", "65'536;1.5"])
def test_a_size_with_a_thousands_separator_is_the_same_size(benchplan, tmp_path, row):
    for name, line in (("old.csv", row), ("new.csv", "65536;1.5")):
        (tmp_path / name).write_text(f"n;time\n{line}\n")
    flags = ["--params", "n", "--values", "time=ms"]
    assert benchplan("compare", tmp_path / "old.csv", tmp_path / "new.csv", *flags).code == 0


def test_a_column_that_is_not_there_is_named(facts):
    with pytest.raises(InputError, match="no row has the headings op, n, N, time, GB/s"):
        facts(TABLE.replace("time", "ms"), "csv", columns=COLUMNS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "regex"}, "needs the option 'pattern'"),
        ({"format": "csv"}, "needs the option 'columns'"),
        ({"format": "regex", "pattern": r"(\d+)"}, "put the number into the group `value`"),
        ({"format": "regex", "pattern": r"(?<value>\d+)"}, "in Python's syntax"),
        ({"format": "csv", "columns": {"params": "op"}}, "no column is named in `values`"),
        ({"format": "csv", "columns": {"params": "a", "values": "a"}}, "'a' is named twice"),
        ({"format": "../own.py"}, "stay inside"),
    ],
)
def test_a_plans_mistakes(bench, options, message):
    bench.plan(**options)
    done = bench.benchplan("check", "plan.yml")
    assert (done.code, message in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--format", "regex"], "needs --pattern"),
        (["--format", "csv"], "needs --values"),
        (["--format", "pyperf", "--values", "a"], "takes no --values"),
        (["--pattern", "("], "--pattern: missing )"),
        (["--format", "xml"], "or a .py file"),
    ],
)
def test_a_commands_mistakes(benchplan, flags, message):
    done = benchplan("read", "out.txt", *flags)
    assert (done.code, message in done.err) == (2, True), done.err


@pytest.mark.slow
def test_the_users_own_format_is_run_accepted_judged_and_read(bench):
    Path("ci").mkdir()
    Path("ci/own.py").write_text(USER_FORMAT)
    options = {"format": "ci/own.py", "compare": "timing", "cwd": "ci", "args": ["../work.sh"]}
    assert bench.plan("echo sort=2.5", **options).run().report["format"] == "ci/own.py"
    assert bench.accept().code == 0
    assert bench.run().status == "PASS"
    slower = bench.plan("echo sort=5", **options).run()
    assert (slower.status, "sort 2.00x slower" in slower.out) == ("FAIL", True)
    assert bench.judge(bench.folder).status == "FAIL"
    baseline = next(Path("golden").rglob("baseline.json"))
    log = bench.folder / "workload.log"
    assert "2.00x slower" in bench.benchplan("compare", baseline, log, "--format", "ci/own.py").out
    assert [path.name for path in Path("ci").iterdir()] == ["own.py"]


def test_what_a_users_format_can_give(benchplan, tmp_path):
    (tmp_path / "own.py").write_text(
        "def read(path):\n"
        "    print('noise')\n"
        "    for value in (1, '3'):\n"
        "        yield {'name': 'score', 'value': value, 'params': {'n': 8}, 'better': 'higher'}\n"
        "    yield {'name': 'sorted', 'passed': False, 'detail': 'at 3'}\n"
    )
    result = json.loads(benchplan("read", __file__, "--format", tmp_path / "own.py", "--json").out)
    (series,), (check,) = result["series"], result["checks"]
    assert (series["params"], series["values"], series["better"]) == ({"n": "8"}, [1, 3], "higher")
    assert (check["status"], check["detail"]) == ("fail", "at 3")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (None, "own.py: no such file"),
        ("", "own.py:1: no function `read(path)`"),
        ("\ndef read(path)\n", "own.py:2: SyntaxError"),
        ("def read(path):\n    yield 1 / 0\n", "own.py:2: ZeroDivisionError"),
        ("def read(path):\n    raise SystemExit(0)\n", "own.py:2: SystemExit"),
        ("def read(path):\n    return []\n", "no results found"),
        ("def read(path):\n    return [('a', 1)]\n", "`read` gave ('a', 1)"),
        ("def read(path):\n    yield {'name': 'a', 'value': 1, 'units': 's'}\n", "`units`"),
        ("def read(path):\n    yield {'name': 'a', 'passed': 'no'}\n", "Expected `bool`"),
        (
            "def read(path):\n    while True:\n        yield {'name': 'a', 'value': 1}\n",
            "more than",
        ),
    ],
)
def test_a_users_mistakes(benchplan, tmp_path, monkeypatch, code, message):
    monkeypatch.setattr("benchplan._formats.samples.MAX_SAMPLES", 20)
    if code is not None:
        (tmp_path / "own.py").write_text(code)
    done = benchplan("read", __file__, "--format", tmp_path / "own.py")
    assert (done.code, message in done.err) == (2, True), done.err
