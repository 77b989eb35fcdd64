"""Several files in one result: repeated runs are pooled, and configurations never are."""

import json
from pathlib import Path

import pytest

from benchplan._formats.reading import read

CONFIGURATIONS = {"run-bfloat16.csv": 11, "run-float16.csv": 10, "run-float32.csv": 30}


def write(folder, latencies):
    for name, latency in latencies.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"dev,name,abs_latency\ncpu,w,{latency}\n")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        "run1.csv run2.csv",
        "perf_run_9.csv perf_run_12.csv",
        "bs=8/run=0.csv bs=8/run=1.csv",
        "run1-perf.csv run2-perf.csv",
        "perf.csv perf_rerun.csv",
        "run1/perf.csv run2/perf.csv",
        "fp16-2025-01-30.csv fp16-2025-02-01.csv",
        "perf_20250130_101500.csv perf_20250130_234501.csv",
        "2025-01-30T10:15:00Z/perf.csv 2025-01-30T11:00:00Z/perf.csv",
    ],
)
def test_repeated_runs_are_pooled(tmp_path, names):
    (series,) = read(write(tmp_path, dict.fromkeys(names.split(), 5))).series
    assert (series.params, series.num_runs) == ({"dev": "cpu"}, len(names.split()))


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("run-fp16-perf.csv run-fp32-perf.csv", "fp16 fp32"),
        ("bs1.csv bs2.csv", "bs1 bs2"),
        ("perf_1024.csv perf_2048.csv", "1024 2048"),
        ("1.csv 2.csv", "1 2"),
        ("a.csv b.csv", "a b"),
        ("gemm_f16f16f32.csv gemm_f32f32f32.csv", "f16f16f32 f32f32f32"),
        ("copy_1610612736.csv copy_1879048192.csv", "1610612736 1879048192"),
        ("first_token.csv second_token.csv", "first second"),
        ("20250130_1024.csv 20250130_2048.csv", "1024 2048"),
        ("run_4gpu.csv run_8gpu.csv", "4gpu 8gpu"),
        ("dim=-1.csv dim=1.csv", "dim=-1 dim=1"),
        ("iter100.csv iter1000.csv", "iter100 iter1000"),
        ("eager/perf.csv inductor/perf.csv", "eager inductor"),
        ("perf.csv perf_compiled.csv", "plain compiled"),
        ("fp16_run1.csv fp16_run2.csv fp32_run1.csv", "fp16 fp32"),
        ("v1.2/fp16-2025-01-30.csv v1.2/fp32-2025-01-31.csv", "fp16 fp32"),
        ("c.csv c++.csv", "c++ c"),
    ],
)
def test_configurations_stay_apart(tmp_path, names, labels):
    series = read(write(tmp_path, dict.fromkeys(names.split(), 5))).series
    assert [item.params["result_file"] for item in series] == labels.split()


def test_files_that_share_no_series_need_no_label(tmp_path):
    write(tmp_path, {"timm.csv": 1})
    (tmp_path / "torchbench.csv").write_text("dev,name,abs_latency\ncpu,other,2\n")
    assert [series.params for series in read(tmp_path).series] == [{"dev": "cpu"}] * 2


def test_a_configuration_that_vanishes_is_missing(benchplan, tmp_path):
    old = write(tmp_path / "old", {"fp16.csv": 5, "fp32.csv": 5})
    done = benchplan("compare", old, write(tmp_path / "new", {"fp16.csv": 5}))
    assert (done.code, "missing" in done.out) == (1, True)


@pytest.mark.slow
def test_collected_files_keep_the_folders_that_tell_them_apart(bench):
    def run(latency):
        write(Path("made"), {"fp16/perf.csv": 10, "bf16/perf.csv": 11, "fp32/perf.csv": latency})
        options = {"format": "dynamo", "compare": "timing", "result_files": "tables/*/*.csv"}
        return bench.plan("cp -r made/. tables", **options).run()

    run(30)
    assert bench.accept().code == 0
    assert run(30).status == "PASS"
    assert "result_file=fp32] 2.00x slower" in run(60).report["reason"]


@pytest.mark.slow
def test_a_baseline_that_pooled_the_configurations_still_holds_each(bench):
    def run(latencies):
        write(Path("made"), latencies)
        return bench.plan('cp made/* "$1"', format="dynamo", compare="timing", repeat=2).run()

    run(CONFIGURATIONS)
    series = {"name": "w abs_latency", "params": {"dev": "cpu"}, "unit": "ms"}
    series.update(values=[11, 10, 30] * 2, summary={"p50": 11})
    baseline = Path("golden", bench.case, "BATCH_SIZE=0/baseline.json")
    baseline.parent.mkdir(parents=True)
    baseline.write_text(json.dumps({"format_version": 1, "series": [series]}))
    assert run(CONFIGURATIONS).status == "PASS"
    slower = run({**CONFIGURATIONS, "run-float32.csv": 60})
    assert (slower.status, "float32] 2.00x slower" in slower.report["reason"]) == ("FAIL", True)
    assert bench.accept().code == 0
    stored = json.loads(baseline.read_text())["series"]
    assert [item["summary"]["p50"] for item in stored] == [11, 10, 60]
