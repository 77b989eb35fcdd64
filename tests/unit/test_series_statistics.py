import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchplan._model.direction import direction_of, higher_is_better, is_speed, is_time
from benchplan._model.series import Series
from benchplan._model.statistics import diff_summary, summarize
from benchplan._model.units import conversion


@settings(max_examples=40)
@given(st.lists(st.floats(1e-3, 1e6), min_size=1, max_size=20))
def test_statistics_agree_with_numpy(values):
    array = np.array(values)
    expected = {
        **{f"p{rank}": np.percentile(array, rank) for rank in (0, 10, 50, 90, 100)},
        "mean": array.mean(),
        "stdev": array.std(),
        "MAD": np.median(abs(array - np.median(array))),
        "cv": array.std() / array.mean(),
    }
    assert summarize(values) == pytest.approx(expected, rel=1e-9, abs=1e-8)


def test_edges():
    assert summarize([]) == {}
    assert summarize([-1, 1], ["cv"]) == {"cv": None, "p50": 0}
    with pytest.raises(ValueError, match="unknown statistic 'median'"):
        summarize([1], ["median"])


def test_a_diff_crosses_percentiles_and_omits_what_it_cannot_compute():
    treatment = {"p99.9": 10, "p5": 1, "mean": 4, "cv": None}
    assert diff_summary(treatment, {"p0.1": 3, "p5": 1, "mean": 1, "cv": 1}) == {
        "p99.9": 7,
        "mean": 3,
    }


@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("ms", "µs", 1000),
        ("Seconds", "msec", 1000),
        ("GiB", "MiB", 1024),
        ("GB/s", "MB/ms", 1),
        ("TFLOPS", "GFLOPS", 1000),
        ("tokens per second", "token/min", 60),
        ("widgets", "widgets", 1),
        ("", "", 1),
    ],
)
def test_conversion(source, target, factor):
    assert conversion(source, target) == pytest.approx(factor)


@pytest.mark.parametrize(
    ("source", "target"), [("ms", "img/s"), ("ms", ""), ("img/s", "tokens/s"), ("Mb", "MB")]
)
def test_incompatible_units(source, target):
    with pytest.raises(ValueError, match="cannot be converted"):
        conversion(source, target)


@pytest.mark.parametrize(
    ("name", "unit", "higher"),
    [
        ("NET latency", "ms", False),
        ("BM_throughput", "ns", False),
        ("step", "s/it", False),
        ("memory", "MB", False),
        ("conv flops", "flops", False),
        ("conv", "GFLOPS", True),
        ("NET", "img/s", True),
        ("NET", "FPS", True),
        ("m speedup", "x", True),
        ("NET Throughput", "", True),
    ],
)
def test_direction(name, unit, higher):
    series = Series(name, unit=unit)
    assert higher_is_better(series, {"other": "higher"}) is higher
    assert higher_is_better(series, {name: "lower" if higher else "higher"}) is not higher


@pytest.mark.parametrize(
    ("name", "unit", "by_star", "by_pattern"),
    [
        ("a score", "points", "higher", "higher"),
        ("a step", "ms", "lower", "guess"),
        ("a latency", "", "guess", "higher"),
        ("a peak", "MB", "guess", "higher"),
    ],
)
def test_a_wildcard_turns_round_only_what_is_less_sure(name, unit, by_star, by_pattern):
    found = [direction_of(Series(name, unit=unit), {text: "higher"}) for text in ("*", "a *")]
    assert found == [by_star, by_pattern]


@pytest.mark.parametrize(
    ("direction", "spellings"),
    [
        ("higher", "x|GFlops x|TFLOPs x|gflop/s x|TOPS x|MBps x|Gbps x|it/s x|tok/sec x|s^-1"),
        ("higher", "x|samplesPerSecond x|Items_Per_Second x|1/s x|QPS x|kHz x|MIPS x|GB/ms"),
        ("higher", "tokensPerSecond| tokens_per_s| images/sec| TFLOPS| gemm_gflops| FrameRate|"),
        ("higher", "GPU_Utilisation|% sm_util|% MFU| occupancy| cacheHitRate|% memory_bw|GB"),
        ("lower", "latency| time_ms| ttft| x|ms/token x|MiB x|J recompiles|count val_loss|"),
        ("lower", "speedup|ms error_rate|% peakMemory| x|cycles"),
        ("guess", "score|points rate| conv|flops x|GFLOP x|count errors_per_second| x|%"),
        (
            "higher",
            "images_sec| iters_sec|it IPC|instructions/cycle mem_copy|GBs power_eff|images/J",
        ),
        ("higher", "compile_throughput| throughput_size_8| power_efficiency| real_time_speedup|"),
        ("lower", "bw_peak_memory|MB memory_utilization|MB time/ms| wall_sec| latency|ticks"),
        (
            "guess",
            "fw_bw_latency| efficiency_net_allocations|count x|errors/s mem_busy|% mem_rate|",
        ),
        ("guess", "accuracy_drop|% latency_reduction_pct| memorySavings|MB loss_scale|"),
        ("guess", "free_gpu_memory|GB mem_free|GB inverse_throughput| max_batch_size|"),
        ("lower", "reduction|ms reduction_latency| binary_size|kB inverse_peak_memory|MB"),
    ],
)
def test_rates_and_utilisations_are_known_however_they_are_spelled(direction, spellings):
    for spelling in spellings.split():
        name, unit = spelling.split("|")
        assert direction_of(Series(name, unit=unit), {}) == direction, spelling


@pytest.mark.parametrize(
    ("name", "unit", "may_be_zero"),
    [
        ("latency", "ms (avg)", False),
        ("latency", "ticks", False),
        ("time", "cycles", False),
        ("fw_bw latency", "", False),
        ("throughput", "", False),
        ("throughput", "samples", False),
        ("runtime_errors", "", True),
        ("stall", "cycles", True),
        ("idle time", "%", True),
    ],
)
def test_what_may_be_zero(name, unit, may_be_zero):
    series = Series(name, unit=unit)
    assert (is_time(series) or is_speed(series, {})) is not may_be_zero
