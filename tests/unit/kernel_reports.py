"""The results of a kernel team's pull request, made up, for tests of what people read."""

import random
import statistics

from benchplan._model.case_id import CaseId
from benchplan._model.health import Health
from benchplan._model.observation import Launch
from benchplan._model.report import Report
from benchplan._model.series import Series
from benchplan._model.verdict import Comparison, Finding

SIZES = (256, 1024, 4096)
LONG_SHAPE = "(16384,16384,12288,4096,32768,65536,131072,262144,524288)"
RAW_LINE = '{"event": "sample", "seconds": 0.001}'
REMEDY = "raise `max_pairs` or `timeout`, or use a quieter machine"
_PAIRS = 12


def measured(name, params, before, slowdown, verdict="same", unit="s"):
    """Returns a series and its comparison."""
    chance = random.Random(before)
    control = [before * chance.gauss(1, 0.01) for _ in range(_PAIRS)]
    values = [before * slowdown * chance.gauss(1, 0.01) for _ in range(_PAIRS)]
    series = Series(name, params, unit, values, {"p50": statistics.median(values)}, _PAIRS)
    interval = [slowdown * 0.96, None if verdict == "same" else slowdown * 1.04]
    row = Comparison(name, verdict, params, unit, before * slowdown, before, slowdown, interval)
    row.pairs, row.control_values = _PAIRS, control
    return series, row


def case(workload, platform, measurements, batch_size=0, status="PASS", findings=()):
    series, comparisons = map(list, zip(*measurements, strict=True))
    return Report(
        CaseId("ops", workload, platform, batch_size),
        status=status,
        findings=list(findings),
        series=series,
        comparisons=comparisons,
        ratio=1 / max(row.slowdown for row in comparisons),
        false_alarm_rate=0.001,
        reproduce=f"bazel run //ci:ops/{workload}/{platform}",
        log_tail=RAW_LINE,
    )


def shapes(name, changes=()):
    """`changes` gives the slowdown and the verdict of some sizes."""
    changes = dict(changes)
    return [
        measured(name, {"n": str(n)}, n * 1e-6, *changes.get(n, (1.004, "same"))) for n in SIZES
    ]


def pull_request():
    """softmax is slower in one shape, matmul faster in one, and attention cannot be told."""
    slow = case(
        "softmax",
        "cpu",
        [
            *shapes("softmax", {4096: (1.3, "slower")}),
            measured("memory", {"shape": LONG_SHAPE}, 2e8, 1.23, "slower", unit="B"),
        ],
        status="FAIL",
        findings=[Finding("failure", "performance", "softmax [n=4096] 1.30x slower")],
    )
    for number in range(6):
        throttled = {"heat": 0.4} if number > 3 else {}
        clock, heat = 1980 - 300 * len(throttled), 60 + 4 * number
        card = Health("GPU-0", clock, temperature_celsius=heat, throttled_seconds=throttled)
        slow.launches.append(Launch(("control", "treatment")[number % 2], number, health=[card]))
    reason = f"inconclusive after 100 pairs: attention [{'heads=64, ' * 8}] is noisy; {REMEDY}"
    unsure = case(
        "attention",
        "cpu",
        [measured("attention", {}, 0.004, 1.08, "inconclusive")],
        status="SKIP",
        findings=[Finding("excused", "inconclusive", reason)],
    )
    return [
        slow,
        unsure,
        case("matmul", "cpu", shapes("matmul", {1024: (0.7, "faster")})),
        *(case(name, "cpu-avx512", shapes(name)) for name in ("softmax", "matmul")),
        *(case("norm", "cpu", [measured("norm", {}, n * 1e-4, 1.0)], n) for n in (1, 8, 32)),
    ]
