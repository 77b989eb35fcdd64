import pytest

from benchplan._base.errors import InputError
from benchplan._formats.expected_status import read_expected_status
from benchplan._formats.reading import read
from benchplan._judge.series import compare_series
from benchplan._model.case import Reading

SUMMARY = """\
case_name;op_name;shape;dim;P;backward;time(us)
add;add;(2 x 2);1;0.5;False;12.125
mul;mul;(2 x 2);;;True;1250.5
"""


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        SUMMARY.replace(";", ","),
        SUMMARY.replace(";", "\t"),
        SUMMARY.replace(".", ","),
        SUMMARY.replace(".", ",").replace("1250", "1.250"),
        SUMMARY.replace("1250", "1,250"),
        SUMMARY.replace("1250", "1\u00a0250"),
        "\ufeffsep=;\nNightly run;;\n\n" + SUMMARY.replace("\n", "\r\n;;;\r\n"),
        SUMMARY.upper(),
        SUMMARY.replace("False", "FALSCH").replace(";1;", ";1.0;"),
        SUMMARY.replace("case_name", '"Case Name"').replace("time(us)", "Time (µs)"),
        SUMMARY.replace("(us)", "(ms)").replace("12.125", "0.012125").replace("1250.5", "1.2505"),
        SUMMARY + "Total;;;1;0.5;;1262.625\nChecked on Monday\n",
        "".join(f"{index or ''};{line}" for index, line in enumerate(SUMMARY.splitlines(True))),
    ],
)
def test_a_resaved_summary_gives_the_same_answer(save, text):
    clean, resaved = read(save(SUMMARY, "clean.csv")), read(save(text))
    rows = compare_series(clean.series, resaved.series, 1e-9, {})
    assert [row.verdict for row in rows] == ["same", "same"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SUMMARY.replace("12.125", "12,125").replace("1250.5", "7"), ":2: 12,125 may have a dec"),
        (SUMMARY.replace(";", ",").replace("12.125", "12,125"), ":2: more cells than headings"),
        (SUMMARY.replace("time(us)", "duration"), r":1: no column `time\(us\)`"),
        (SUMMARY.replace("dim", "shape"), ":1: two columns are `shape`"),
        (SUMMARY.replace("mul;mul", ";mul"), ":3: `case_name` is blank"),
        (SUMMARY.replace("False", "maybe"), ":2: backward is 'maybe'"),
        (SUMMARY.replace("add;add", 'add;"add'), ":2: a quote is never closed"),
        (SUMMARY.replace("case_name", "case"), "expected rows under case_name"),
        (SUMMARY.splitlines()[0], "no results found"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        read(save(text))


@pytest.mark.parametrize("time", ["0,125", "\uff10\uff0e\uff11\uff12\uff15"])
def test_a_leading_zero_and_full_width_digits_leave_no_doubt(save, time):
    assert read(save(f"case_name;time(us)\nadd;{time}\n")).series[0].values == [0.125]


def test_a_file_that_is_no_workbook(save):
    with pytest.raises(InputError, match="not a workbook"):
        read(save(SUMMARY, "table.xlsx"))


@pytest.mark.parametrize(
    ("time", "problem"), [("", "blank"), ("0.0", "zero"), ("nan", "'nan'"), ("-3", "'-3'")]
)
def test_an_unusable_time_is_a_problem(save, time, problem):
    series = read(save(SUMMARY.replace("12.125", time))).series[0]
    assert (series.values, series.problem) == ([], f"the value is {problem}")


def test_rows_with_one_identity_both_stay(save):
    series = read(save("case_name;time(us)\nadd;1\nadd;2\n")).series
    assert [(s.title, s.values) for s in series] == [("add", [1]), ("add [occurrence=2]", [2])]


def test_dynamo_accuracy_is_found_by_heading(save):
    heading = "dev,name,batch_size,tag,accuracy,graph_breaks\n"
    checks = read(save(f"{heading}cuda,a,1,pass,OOM,0\n{heading}cuda,b,0,x,timeout\n")).checks
    assert [(check.name, check.status) for check in checks] == [("a", "OOM"), ("b", "timeout")]
    assert checks[0].params == {"dev": "cuda", "batch_size": "1", "tag": "pass"}


def test_dynamo_performance_tables_of_one_run_stay_apart(save, tmp_path):
    text = "dev,name,batch_size,speedup,abs_latency\nxpu,m,8,1.5,20\n"
    for dtype in ("amp_bf16", "float32"):
        save(text, f"inductor_timm_models_{dtype}_inference_xpu_performance.csv")
    save("dev,name,batch_size,compile_seconds\nxpu,m,8,9\n", "compilation_metrics.csv")
    series = read(tmp_path, Reading("dynamo")).series
    assert [(s.name, s.params["dtype"], s.values, s.unit) for s in series] == [
        ("m speedup", "amp_bf16", [1.5], "x"),
        ("m abs_latency", "amp_bf16", [20], "ms"),
        ("m speedup", "float32", [1.5], "x"),
        ("m abs_latency", "float32", [20], "ms"),
    ]


def test_expected_status_with_an_accuracy_column(save):
    path = save("name,accuracy,graph_breaks\n\n\n\na,pass,4\n\n\n\norg/b,fail_to_run,\n")
    assert read_expected_status(path) == {"a": "pass", "org/b": "fail_to_run"}


def test_expected_status_with_a_column_for_each_dtype(save):
    path = save('name,float32,amp_bf16\n# a, "known" bug\na,pass,OOM # why\n#b,pass,OOM\nc,pass,\n')
    assert read_expected_status(path, "amp_bf16") == {"a": "OOM"}
    for column in ("", "float64"):
        with pytest.raises(InputError, match="set `expected_column` to one of: float32, amp_bf16"):
            read_expected_status(path, column)


def test_expected_status_may_not_contradict_itself(save):
    with pytest.raises(InputError, match=":3: a is both pass and OOM"):
        read_expected_status(save("name,accuracy\na,pass\na,OOM\n"))


@pytest.mark.parametrize("total", ["Total,,8,3.25", ",TOTAL,,3.25", "Geomean,,,1.6\nTotal,,8,3.25"])
def test_a_row_that_sums_up_the_models_is_passed_over(save, total):
    text = f"dev,name,batch_size,speedup\ncuda,a,4,1.25\ncuda,total,4,2.0\n{total}\n"
    assert [series.name for series in read(save(text)).series] == ["a speedup", "total speedup"]
