"""What each tool's reader makes of that tool's output, which is the real one's where it can be."""

import json
import struct
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._formats.reading import read
from benchplan._model.case import Reading
from benchplan._model.direction import direction_of
from benchplan._model.matching import selected
from tests.support.tool_outputs import NCCL_HEADING, nccl_row, nvbench_state, nvbench_summary

SAMPLES = Path(__file__).with_name("tool_samples")


def sample(name):
    """Returns the file's own JSON, and what is read from it."""
    return json.loads((SAMPLES / name).read_text()), read(SAMPLES / name)


def judged(result, *metrics):
    return [
        (s.name, s.values, s.unit, direction_of(s, {})) for s in selected(result.series, metrics)
    ]


def failures(result):
    return {check.name: check.detail for check in result.checks if not check.passed}


@pytest.fixture
def reading(tmp_path):
    def run(content, name="out.json", **options):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return read(tmp_path / name, Reading(**options))

    return run


def test_google_benchmark_gives_cpu_time_and_the_counters_that_are_rates():
    document, result = sample("google_benchmark.json")
    name = "BM_copy/4096/repeats:2"

    def column(key):
        return [row[key] for row in document["benchmarks"][:2]]

    assert judged(result) == [
        (name, column("real_time"), "ns", "lower"),
        (f"{name} cpu_time", column("cpu_time"), "ns", "lower"),
        (f"{name} GFLOPS", column("GFLOPS"), "", "higher"),
        (f"{name} bytes_per_second", column("bytes_per_second"), "B/s", "higher"),
        ("BM_broken", [], "ns", "lower"),
    ]
    assert result.series[-1].problem == "error: no device"


@pytest.mark.parametrize(
    ("options", "is_judged"),
    [
        ({"metrics": ["BM_*"]}, False),
        ({"metrics": ["BM_*", "* misses"]}, True),
        ({"direction": {"* misses": "lower"}}, True),
    ],
)
def test_a_counter_that_may_be_a_sum_is_judged_on_request(options, is_judged):
    result = read(SAMPLES / "google_benchmark.json", Reading(**options))
    names = [name for name, *_ in judged(result, *options.get("metrics", []))]
    assert ("BM_copy/4096/repeats:2 misses" in names) == is_judged


def test_google_benchmarks_cpu_time_is_not_judged_under_another_clock(reading):
    row = {"name": "BM_kernel/manual_time", "real_time": 5, "cpu_time": 900}
    assert judged(reading({"benchmarks": [row]})) == [(row["name"], [5], "ns", "lower")]


@pytest.mark.parametrize(("name", "typical"), [("BM_sum_median", 12), ("BM_sum", None)])
def test_an_aggregate_is_known_by_its_name_or_refused(reading, name, typical):
    row = {"name": name, "run_type": "aggregate", "real_time": 12}
    (series,) = reading({"benchmarks": [row]}).series
    assert (series.name, series.typical) == ("BM_sum", typical)
    assert ("aggregate" in series.problem) == (typical is None)


def test_pytest_benchmark():
    document, result = sample("pytest_benchmark.json")
    rounds = document["benchmarks"][0]["stats"]["data"]
    assert judged(result) == [("test_sort[100]", rounds, "s", "lower")]


def test_hyperfine():
    document, result = sample("hyperfine.json")
    assert judged(result) == [(r["command"], r["times"], "s", "lower") for r in document["results"]]
    assert result.series[0].params == {"seconds": "0.01"}
    assert [check.passed for check in result.checks] == [True, True]


def test_hyperfines_exit_codes_are_a_check(reading):
    detail = "2 of 2 runs failed, the first with exit code 1"
    assert failures(sample("hyperfine_failing.json")[1]) == {"false exit_code": detail}
    killed = reading({"results": [{"command": "a", "times": [1, 1], "exit_codes": [0, None]}]})
    assert failures(killed) == {"a exit_code": "1 of 2 runs failed, the first with a signal"}


@pytest.mark.parametrize(("file", "unit"), [("pyperf.json", "s"), ("pyperf_memory.json", "B")])
def test_pyperf_leaves_out_calibration_and_warm_ups(file, unit):
    document, result = sample(file)
    calibration, *runs = document["benchmarks"][0]["runs"]
    assert "values" not in calibration
    assert judged(result) == [("sort", [v for run in runs for v in run["values"]], unit, "lower")]


def test_a_pyperf_benchmark_that_was_only_calibrated_is_a_problem(reading):
    benchmark = {"metadata": {"name": "a"}, "runs": [{"warmups": [[1, 0.5]]}]}
    (series,) = reading({"version": "1.0", "benchmarks": [benchmark]}).series
    assert "only calibrated" in series.problem


def test_llama_bench():
    (prompt, generation), result = sample("llama_bench.log")
    assert judged(result) == [
        ("pp8", prompt["samples_ts"], "tokens/s", "higher"),
        ("pp8 time", prompt["samples_ns"], "ns", "lower"),
        ("tg4", generation["samples_ts"], "tokens/s", "higher"),
        ("tg4 time", generation["samples_ns"], "ns", "lower"),
    ]


def test_a_llama_bench_row_is_known_by_its_settings_and_not_by_its_build(reading):
    text = (SAMPLES / "llama_bench.jsonl").read_text()
    ours = [series.params for series in reading(text, "out.jsonl").series]
    assert [params["flash_attn"] for params in ours] == ["False", "False", "True", "True"]
    other = text.replace("3c585b3", "0123abc").replace("tiny.gguf", "/sandbox/7/tiny.gguf")
    noise = "load_backend: loaded CPU backend\n[INFO] {'threads': 1}\n"
    assert [series.params for series in reading(noise + other, "out.log").series] == ours


def test_vllm_serve():
    document, result = sample("vllm.json")
    rates, latencies = result.series[:3], result.series[3:-2]
    assert [(s.values, direction_of(s, {})) for s in rates] == [
        ([document[f"{kind}_throughput"]], "higher")
        for kind in ("request", "output", "total_token")
    ]
    assert [(s.name, s.typical, s.summary["p99"], s.unit) for s in latencies] == [
        (name, document[f"median_{name}_ms"], document[f"p99_{name}_ms"], "ms")
        for name in ("ttft", "tpot", "itl", "e2el")
    ]
    assert [check.passed for check in result.checks] == [True]


def test_vllms_failed_requests_are_a_check_and_give_no_samples():
    document, result = sample("vllm_detailed.json")
    assert failures(result) == {"requests": "1 of 4 failed (Service Unavailable)"}
    for series in result.series[3:-2]:
        assert len(series.values) == {"ttft": 3, "tpot": 0, "itl": 6, "e2el": 3}[series.name]
        assert series.typical == pytest.approx(document[f"median_{series.name}_ms"], rel=1e-12)


def test_an_older_vllm_counts_only_the_completed_requests(reading):
    result = reading({"num_prompts": 10, "completed": 7, "request_throughput": 2.5})
    assert failures(result) == {"requests": "3 of 10 failed"}


@pytest.fixture
def comparing(benchplan, tmp_path):
    def run(old, new, *flags, suffix=".json"):
        paths = [tmp_path / f"{side}{suffix}" for side in ("old", "new")]
        for path, content in zip(paths, (old, new), strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return benchplan("compare", *paths, *flags)

    return run


@pytest.mark.parametrize(
    ("key", "old", "new", "code"),
    [
        ("total_output_tokens", 400, 100, 1),
        ("total_input_tokens", 400, 100, 1),
        ("total_output_tokens", 400, 396, 0),
        ("request_goodput:", 4.8, 1.2, 1),
        ("request_goodput", 4.8, 0, 1),
        ("request_goodput", 0, 0, 0),
        ("request_goodput", 0, 4.8, 0),
    ],
)
def test_vllm_may_not_do_less_work(comparing, key, old, new, code):
    done = comparing(*({"completed": 4, "request_throughput": 5, key: n} for n in (old, new)))
    assert (done.code, f"regressions (1):\n  {key.rstrip(':')}" in done.out) == (code, bool(code))


def test_the_runs_of_a_vllm_sweep_count_once(tmp_path):
    runs = [{"completed": 4, "request_throughput": 5 + n, "run_number": n} for n in range(3)]
    for number, run in enumerate(runs):
        (tmp_path / f"run={number}.json").write_text(json.dumps(run))
    (tmp_path / "summary.json").write_text(json.dumps(runs))
    for path in (tmp_path, tmp_path / "summary.json"):
        assert [(s.title, s.values) for s in read(path).series] == [
            ("request_throughput", [5, 6, 7])
        ]


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        ([], 1, "changed (1)"),
        (["--direction", "higher"], 1, "regressions (1)"),
        (["--direction", "Ours [M=8]=lower", "--direction", "higher"], 0, "improvements (1)"),
        (["--direction", "Our=lower"], 2, "'Our' matches no series"),
        (["--direction", "up"], 2, "is not `higher`"),
    ],
)
def test_compare_is_told_which_way_is_better(comparing, flags, code, said):
    tables = (f"M,Ours\n8.000000,{value:.6f}\n" for value in (28.4, 14.2))
    done = comparing(*tables, *flags, suffix=".csv")
    assert (done.code, said in done.out + done.err) == (code, True)


def test_vllm_latency_and_throughput(reading):
    latency = reading({"avg_latency": 2, "latencies": [1, 3], "percentiles": {"50": 2}})
    assert judged(latency) == [("latency", [1, 3], "s", "lower")]
    rates = reading({"elapsed_time": 2, "requests_per_second": 4, "tokens_per_second": 64})
    assert judged(rates) == [
        ("requests_per_second", [4], "requests/s", "higher"),
        ("tokens_per_second", [64], "tokens/s", "higher"),
    ]


@pytest.mark.parametrize(
    ("file", "unit", "params", "values"),
    [
        ("triton.csv", "GB/s", {"M": "256", "N": "256"}, [73.142857, 24.380952]),
        ("triton_3_1.csv", "", {"M": "256", "N": "256"}, [73.142857, 24.380952]),
        ("triton_mixed.csv", "ms", {"dtype": "fp16", "N": "256"}, [36.571429, 12.190476]),
        ("triton_3_1_mixed.csv", "", {"dtype": "fp16", "N": "256"}, [36.571429, 12.190476]),
    ],
)
def test_triton(file, unit, params, values):
    series = read(SAMPLES / file, Reading("triton")).series
    assert len(series) == 4
    assert [(s.name, s.params, s.unit, s.values) for s in series[:2]] == [
        ("Triton", params, unit, values[:1]),
        ("Torch", params, unit, values[1:]),
    ]


def test_a_triton_table_that_is_not_detected_is_read_with_those_that_are(tmp_path):
    for name in ("triton_3_1.csv", "triton_3_1_mixed.csv"):
        (tmp_path / name).write_bytes((SAMPLES / name).read_bytes())
    assert len(read(tmp_path).series) == 8


def test_a_triton_line_that_measured_nothing_is_a_problem(reading):
    result = reading("N,A (ms),B (ms)\n1.000000,2.000000,\n2.000000,3.000000,inf\n", "a.csv")
    assert [bool(series.problem) for series in result.series] == [False, True, False, True]


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("N,A (fp16),B (fp8)\n8.0,1.5,2.5\n", ["A (fp16) [N=8]", "B (fp8) [N=8]"]),
        ("N,A,B (fused)\n8.0,1.5,2.5\n", ["A [N=8]", "B (fused) [N=8]"]),
        ("N,A,B\n8.0,6.0,3.0\n", ["A [N=8]", "B [N=8]"]),
        ("N,A,B (fused)\n8.0,6.0,2.5\n", ["A [N=8]", "B (fused) [N=8]"]),
        ("M,N,A\n8.0,1.0,2.5\n8.0,2.0,2.5\n", ["A [M=8, N=1]", "A [M=8, N=2]"]),
        ("N,A,B\n1,1.5,2\n2,OOM,3.5\n", ["A [N=1]", "B [N=1]", "A [N=2]", "B [N=2]"]),
        ("N,dtype,A\n8,fp16,2.5\n", ["A [N=8, dtype=fp16]"]),
        ("N,sparsity,A (ms)\n8.0,0.5,2.5\n", ["A [N=8, sparsity=0.5]"]),
        ("B (ms),A (ms),N\n2.5,1.5,8.0\n", ["B [N=8]", "A [N=8]"]),
        ("op,N,A (ms)\na,8,1.5\nb,8,1.5\nTotal,16,3.0\n", ["A [op=a, N=8]", "A [op=b, N=8]"]),
    ],
)
def test_which_of_tritons_columns_are_lines(reading, text, titles):
    assert [series.title for series in reading(text, "a.csv", format="triton").series] == titles


def test_pytorch_v3():
    records, result = sample("pytorch_v3.json")
    assert judged(result) == [
        (f"org/tiny {metric['name']}", metric["benchmark_values"], "ms", "lower")
        for metric in (record["metric"] for record in records)
        if not metric["name"].startswith("std_")
    ]


def test_pytorch_v3_records_are_told_apart_by_what_differs(reading):
    def record(batch, metric):
        benchmark = {"name": "b", "extra_info": {"batch": batch, "date": "today"}}
        return json.dumps({"benchmark": benchmark, "model": {"name": "m"}, "metric": metric})

    speedup = {"name": "speedup", "benchmark_values": [1.5, 2]}
    accuracy = {"name": "accuracy", "extra_info": {"benchmark_values": ["fail_accuracy"]}}
    result = reading("\n".join([record(1, speedup), record(8, speedup), record(1, accuracy)]))
    assert [(s.title, s.values, direction_of(s, {})) for s in result.series] == [
        (f"m speedup [benchmark=b, batch={batch}]", [1.5, 2], "higher") for batch in (1, 8)
    ]
    assert failures(result) == {"m accuracy": "fail_accuracy"}


def test_bencher(reading):
    measures = {"latency": {"value": 88, "lower_value": 87}, "throughput": {"value": 5}}
    result = reading({"throughput_test": measures, "old_bencher_ignore": measures})
    assert judged(result) == [
        ("throughput_test latency", [88], "ns", "lower"),
        ("throughput_test throughput", [5], "ops/s", "higher"),
    ]


def test_bencher_with_parameters(reading):
    entry = {"parameters": {"size": 16}, "measures": {"latency": {"value": 42, "p99": 97}}}
    assert [(s.title, s.values, s.aside) for s in reading({"read": [entry]}).series] == [
        ("read latency [size=16]", [42], False),
        ("read latency p99 [size=16]", [97], True),
    ]


def nvbench(*states):
    return {"benchmarks": [{"name": "copy", "states": list(states)}]}


def test_nvbench_takes_the_median_where_there_is_one_and_each_device_apart(reading):
    older = [
        nvbench_summary("nv/cold/time/gpu/mean", 2.5e-05),
        nvbench_summary("nv/cold/sample_size", 500, "sample_size"),
        nvbench_summary("nv/cold/time/cpu/mean", 9e-05),
        nvbench_summary("nv/cold/bw/global/bytes_per_second", 4e11, "byte_rate"),
    ]
    newer = [
        *older,
        nvbench_summary("nv/cold/time/gpu/median", 2e-05),
        nvbench_summary("nv/batch/time/gpu/mean", 1e-05),
    ]
    result = reading(nvbench(nvbench_state(older), nvbench_state(newer, device=1)))
    assert [(s.title, s.typical, s.unit, s.num_runs) for s in selected(result.series)] == [
        ("copy [Device=0, Elements=256]", 2.5e-05, "s", 500),
        ("copy [Device=1, Elements=256]", 2e-05, "s", 500),
        ("copy batch_time [Device=1, Elements=256]", 1e-05, "s", 0),
    ]
    assert [(s.name, s.typical) for s in result.series[1:3]] == [
        ("copy cpu_time", 9e-05),
        ("copy bytes_per_second", 4e11),
    ]


def test_nvbench_states_without_a_time(reading):
    states = [
        nvbench_state(None, 1, is_skipped=True, skip_reason="Too small."),
        nvbench_state(None, 2, is_skipped=True, skip_reason="Unexpected error: out of memory"),
        nvbench_state([], 3),
    ]
    result = reading(nvbench(*states))
    skipped, _, blank = result.series
    assert (skipped.info, bool(blank.problem)) == ("skipped: Too small.", True)
    assert failures(result) == {"copy": "Unexpected error: out of memory"}


def test_nvbenchs_samples_come_from_the_file_beside_it(reading, tmp_path):
    data = [{"name": "filename", "value": "out.json-bin/0.bin"}, {"name": "size", "value": "2"}]
    summaries = [
        nvbench_summary("nv/cold/time/gpu/mean", 0.375),
        {"tag": "nv/json/bin:nv/cold/sample_times", "data": data},
    ]
    samples = tmp_path / "out.json-bin/0.bin"
    samples.parent.mkdir()
    samples.write_bytes(struct.pack("<2f", 0.25, 0.5))
    assert reading(nvbench(nvbench_state(summaries))).series[0].values == [0.25, 0.5]
    samples.write_bytes(struct.pack("<f", 0.25))
    with pytest.raises(InputError, match="not the 2 samples"):
        reading(nvbench(nvbench_state(summaries)))


def test_nccl_tests_judge_the_time_as_bandwidths_round_to_zero(reading):
    text = NCCL_HEADING + nccl_row(0, 0.1) + nccl_row(8, 12.5) + nccl_row(8, 13.5)
    result = reading(text, "out.log")
    shared = {"collective": "all_reduce", "ranks": "2", "size": "8", "type": "float"}
    assert [(s.name, s.params, s.values, s.unit) for s in selected(result.series)] == [
        ("time", {**shared, "redop": "sum", "place": place}, [12.5, 13.5], "us")
        for place in ("out-of-place", "in-place")
    ]
    assert not any(series.problem for series in result.series)
    assert [check.passed for check in result.checks] == [True, True]


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        (
            "size count type redop time algbw busbw error time algbw busbw error",
            "1024 256 float sum 20.5 0.05 0.07 1e-07 21.5 0.05 0.07 1e-07",
        ),
        (
            "size count type time algbw busbw error time algbw busbw error",
            "1024 256 float 20.5 0.05 0.07 0e+00 21.5 0.05 0.07 N/A",
        ),
        (
            "size count type redop root " + "cputime algbw busbw #wrong i_min i_cv% " * 2,
            "1024 256 float none -1 20.5 0.05 0.07 N/A 19 2.0 21.5 0.05 0.07 N/A 20 1.0",
        ),
        (
            "size count type redop root " + "time algbw busbw #wrong " * 2 + "timestamp",
            "1024 256 float sum 0 20.5 0.05 0.07 0 21.5 0.05 0.07 0 2025-01-31 10:00:00",
        ),
    ],
)
@pytest.mark.parametrize("margin", ["", "[1,0]<stdout>:"])
def test_the_columns_of_other_nccl_releases(reading, heading, row, margin):
    result = reading(f"{margin}#  {heading}\n{margin}   {row}\n", "out.log")
    assert [series.values for series in selected(result.series)] == [[20.5], [21.5]]
    assert [s.values for s in result.series if s.name == "busbw"] == [[0.07], [0.07]]


def test_nccl_tests_that_validate_nothing_give_no_check(reading):
    text = NCCL_HEADING + nccl_row(8, 1, wrong="N/A") + "# Out of bounds values : 0 OK\n"
    assert reading(text, "out.log").checks == []


def test_nccls_own_failures_are_checks(reading):
    ending = "# Out of bounds values : 2 FAILED\nnode: Test NCCL failure common.cu:1 'x'\n"
    assert failures(reading(NCCL_HEADING + nccl_row(8, 1, wrong=3) + ending, "out.log")) == {
        "#wrong": "3 wrong elements",
        "Out of bounds values": "2",
        "run": "Test NCCL failure common.cu:1 'x'",
    }


@pytest.mark.parametrize(
    "row", [nccl_row(8, 1)[:60], nccl_row(8, 1)[:60] + "NCCL INFO\n", "NCCL INFO" + nccl_row(8, 1)]
)
def test_a_broken_nccl_row_is_refused(reading, row):
    with pytest.raises(InputError, match=":7: a row is cut off or mixed"):
        reading(NCCL_HEADING + row, "out.log")


@pytest.mark.parametrize(
    ("direction", "status"),
    [("lower", "PASS"), ({"BM_*": "lower"}, "PASS"), ({"* items_per_second": "lower"}, "FAIL")],
)
def test_a_direction_for_google_benchmarks_times_leaves_its_rates_alone(bench, direction, status):
    row = '{"name": "BM_a", "real_time": $T, "items_per_second": $((100 / T))}'
    script = f'cat > "$1/out.json" <<END\n{{"benchmarks": [{row}]}}\nEND\n'
    sides = {"env": {"T": 5}, "control": {"env": {"T": 10}}}
    bench.plan(script, format="google_benchmark", compare="timing", direction=direction, **sides)
    assert bench.run().status == status
