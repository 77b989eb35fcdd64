from pathlib import Path

import openpyxl
import pytest

from benchplan._base.errors import InputError
from benchplan._formats.readers.op_summary import write_op_summaries
from benchplan._formats.reading import read
from benchplan._model.case import Reading

SAMPLES = Path(__file__).with_name("tool_samples")
HEADER = "shape: (4, 4) ; datatype: torch.float32 ; backward: False\n"
BACKWARD = HEADER.replace("False", "True")


def table(rows, device="CUDA"):
    """Each row takes 1us on the CPU, and the given time on the device."""
    headings = [
        "Self CPU %",
        "CPU time avg",
        *([f"{device} time avg"] if device else []),
        "CPU Mem",
    ]

    def line(name, cells):
        return f"{name:>55}  " + "".join(f"{cell:>13}  " for cell in cells) + "\n"

    rule = line("-" * 55, ["-" * 13] * len(headings))
    body = (
        line(name, ["5.00%", "1.000us", *([time] if device else []), "0 b"])
        for name, time in rows.items()
    )
    return rule + line("Name", headings) + rule + "".join(body) + rule


@pytest.fixture
def series_of(tmp_path):
    def run(case, text, **options):
        path = tmp_path / "workload.log"
        path.write_text(text)
        return read(path, Reading("", **options), case).series

    return run


@pytest.mark.parametrize(
    ("case", "decoy", "row"),
    [
        ("eltwise.add", "aten::scatter_add", "aten::add"),
        ("mm", "aten::addmm", "aten::mm"),
        ("softmax", "aten::_softmax", "aten::softmax"),
        ("log_softmax", "aten::exp", "aten::log_softmax"),
        ("normalize", "aten::normal_", "normalize"),
        ("distribution.log_normal", "aten::normal_", "aten::log_normal_"),
        ("pooling.max_pool2d", "aten::max_pool2d", "aten::max_pool2d_with_indices"),
        ("batch_norm_1d", "aten::native_batch_norm", "aten::batch_norm"),
        ("unique", "aten::sort", "aten::_unique2"),
        ("nms", "at::native::nms", "torchvision::nms"),
    ],
)
def test_the_forward_row_is_the_operators_own(series_of, case, decoy, row):
    (series,) = series_of(case, HEADER + table({decoy: "9.000ms", row: "1.001ms"}))
    assert (series.name, series.values, series.unit) == (case, [1001], "us")


@pytest.mark.parametrize(
    ("case", "decoy", "row"),
    [
        ("layer_norm", "NativeLayerNormBackward0", "aten::native_layer_norm_backward"),
        ("matmul", "autograd::engine::evaluate_function: MmBackward0", "MmBackward0"),
        ("loss.l1_loss", "SubBackward0", "AbsBackward0"),
        ("loss.l1_loss", "AbsBackward0", "MeanBackward0"),
        ("loss.smooth_l1_loss", "MeanBackward0", "aten::smooth_l1_loss_backward"),
        ("mul", "aten::mul", "MulBackward0"),
    ],
)
def test_the_backward_row_is_the_operators_own(series_of, case, decoy, row):
    _, series = series_of(case, BACKWARD + table({decoy: "9.000us", row: "2.000s"}))
    assert (series.params["backward"], series.values) == ("True", [2e6])


def test_a_named_row_may_be_shortened_and_needs_no_header(series_of):
    kernel = "void my kernel<" + "x" * 60
    text = "".join(table({kernel[:52] + "...": time}, "XPU") for time in ("3.000us", "4.000us"))
    assert [item.values for item in series_of("any", text, profiler_row=kernel)] == [[3], [4]]


def test_every_header_parameter_is_kept(series_of):
    header = "Layout: nchw ; shape=8 ; dims: 1 ; p: 0.5 ; divisor: -1.5\nWarning: bad shape: 3\n"
    (series,) = series_of("add", header + table({"aten::add": "1.000us"}))
    assert series.params == {
        "layout": "nchw",
        "shape": "8",
        "dim": "1",
        "P": "0.5",
        "divisor": "-1.5",
        "op_name": "add",
        "backward": "False",
    }


def test_lines_may_carry_a_time_stamp(series_of):
    text = HEADER + table({"aten::add": "7.000us"}) + "E2E total time: 0.5\n"
    stamped = "".join(f"2024-01-01T10:00:00Z {line}" for line in text.splitlines(True))
    assert series_of("add", stamped) == series_of("add", text)


def test_which_clock(series_of):
    both, cpu_only = (HEADER + table({"aten::add": "7.000us"}, name) for name in ("CUDA", ""))
    assert series_of("add", both)[0].values == [7]
    assert series_of("add", both, profiler_time="cpu")[0].values == [1]
    assert series_of("add", cpu_only)[0].values == [1]
    with pytest.raises(InputError, match=r"workload\.log:1: device time was asked for"):
        series_of("add", cpu_only, profiler_time="device")


def test_what_was_not_measured_is_a_problem(series_of):
    text = HEADER + table({"aten::add": "0.000us"}) + HEADER + table({"aten::mm": "1.000us"})
    zero, absent, crashed = series_of("add", text + HEADER)
    assert zero.problem == "the value is zero"
    assert "no row add; set `profiler_row` to one such as aten::mm" in absent.problem
    assert "no profiler table" in crashed.problem


def test_a_gradient_without_a_kernel_is_only_remarked(series_of):
    _, series = series_of("add", BACKWARD + table({"add": "1.000us", "AddBackward0": "0.000us"}))
    assert (series.problem, series.info) == ("", "AddBackward0 launches no device kernel")


def test_a_log_of_end_to_end_times_only(series_of):
    (series,) = series_of("add", HEADER + "E2E total time: 0.25\n")
    assert (series.name, series.values) == ("add E2E total", [250_000])


@pytest.mark.parametrize("cut", [118, 145])
def test_a_cut_off_table_is_refused(series_of, cut):
    with pytest.raises(InputError, match="cut off"):
        series_of("add", (HEADER + table({"aten::add": "1.000us"}))[:-cut])


def test_summaries_read_back_the_same_and_run_no_formula(series_of, tmp_path):
    header = BACKWARD.replace("\n", " ; mode: =1+1 ; divisor: -1.5 ; note: '@x\n")
    block = table({"aten::roll": "2.000us", "RollBackward0": "3.000us"}) + "E2E total time: 1\n"
    series = series_of("#.roll", (header + block) * 2)
    paths = write_op_summaries(series, tmp_path / "out")

    def facts(items):
        return sorted((s.name, sorted(s.params.items()), s.values) for s in items)

    assert facts(read(tmp_path / "out").series) == facts(series)
    assert facts(read(paths[1]).series) == facts(read(paths[0]).series)
    assert ";'=1+1;" in paths[0].read_text()
    assert ";-1.5;" in paths[0].read_text()
    cells = {cell.value: cell.data_type for cell in openpyxl.load_workbook(paths[1]).active[2]}
    assert (cells["=1+1"], cells[2]) == ("s", "n")


def test_summaries_beside_their_logs_are_not_counted_twice(tmp_path, benchplan):
    (tmp_path / "add.log").write_text(HEADER + table({"aten::add": "7.000us"}))
    assert benchplan("read", tmp_path, "--summaries", tmp_path).code == 0
    assert (tmp_path / "forward_op_summary.xlsx").exists()
    assert [series.values for series in read(tmp_path).series] == [[7]]


def test_each_input_shape_is_a_series():
    first, second = read(SAMPLES / "profiler_shapes.log", name="mm").series
    assert (first.params["input_shapes"], first.values) == ("[[128, 128], [128, 128]]", [13711])
    assert (second.params["input_shapes"], second.values) == ("[[8, 8], [8, 8]]", [20.961])


@pytest.mark.parametrize(("time", "code"), [(13711, 0), (5000, 1)])
def test_a_reference_without_shapes_is_held_against_the_first_row(benchplan, tmp_path, time, code):
    (tmp_path / "old.csv").write_text(f"case_name;op_name;time(us)\nmm;mm;{time}\n")
    (tmp_path / "mm.log").write_bytes((SAMPLES / "profiler_shapes.log").read_bytes())
    done = benchplan("compare", tmp_path / "old.csv", tmp_path / "mm.log")
    assert (done.code, "missing" in done.out, "added (1)" in done.out) == (code, False, True)


def test_summaries_of_several_shapes_read_back_the_same(series_of, tmp_path):
    text = HEADER + (SAMPLES / "profiler_shapes.log").read_text() + "E2E total time: 1\n"
    series = series_of("mm", text)
    stored = read(write_op_summaries(series, tmp_path / "out")[0]).series
    assert sorted(item.values for item in stored) == [[20.961], [13711], [1e6]]


def test_rows_that_nothing_tells_apart_are_all_kept(series_of):
    text = table({"aten::add": "1.000us", "again": "2.000us"}).replace("    again", "aten::add")
    assert [series.values for series in series_of("add", text)] == [[1], [2]]


@pytest.mark.parametrize(
    ("file", "row", "time"),
    [("profiler_shapes.log", "keep 50% of  them", 17281), ("profiler_overloads.log", "add", 1293)],
)
def test_a_name_ends_where_the_numbers_begin(file, row, time):
    (series,) = read(SAMPLES / file, Reading(profiler_row=row)).series
    assert series.values == [time]


@pytest.mark.parametrize(
    ("old", "new"), [(" ", "\u00a0"), (" 5.00%", "-5.00%"), ("5.00%", "  NaN"), ("5.00%", "    0")]
)
def test_what_does_not_change_a_table(series_of, old, new):
    text = HEADER + table({"aten::add": "7.000us"})
    assert series_of("add", text.replace(old, new)) == series_of("add", text)


def test_a_table_without_some_columns(series_of):
    text = table({"aten::add": "7.000us"}).replace("CPU time avg", "   CPU total")
    assert series_of("add", text)[0].values == [7]
    with pytest.raises(InputError, match="CPU time was asked for"):
        series_of("add", text, profiler_time="cpu")
    with pytest.raises(InputError, match="no column such as `CPU time avg`"):
        series_of("add", text.replace("CUDA time avg", "   # of Calls"))
