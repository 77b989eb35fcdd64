"""What PlaidML's and FAI-PEP's harnesses get wrong when they run a case."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.support.plans import duration, kinds, lines, metric

OUTPUTS = 'cp outputs.npy "$1/result.npy"\n'


@pytest.mark.parametrize("level", ["suite", "workload", "override"])
@pytest.mark.parametrize(
    ("key", "strict", "lenient", "seconds", "output"),
    [
        ("perf_threshold", 0.9, 0.4, 2, 1.0),
        ("precision", "high", "low", 1, 1.1),
        ("compare", "yes", "no", 2, 9.0),
    ],
)
def test_plaidml_1_verdict_options_follow_precedence(
    bench, level, key, strict, lenient, seconds, output
):
    bench.plan().golden(1, [1.0]).golden(seconds, [output], folder="new")
    plan = json.loads(Path("plan.yml").read_text())
    suite = plan["SUITES"]["s"]
    suite.update({"compare": "yes", key: strict})
    workload, override = suite["workloads"]["w"], {}
    workload["platform_overrides"] = {"cpu": override}
    for value, status in [(strict, "FAIL"), (lenient, "PASS")]:
        {"suite": suite, "workload": workload, "override": override}[level][key] = value
        Path("plan.yml").write_text(json.dumps(plan))
        assert bench.judge("new").status == status


def test_plaidml_2_the_exit_code_is_in_the_verdict(bench):
    crash = bench.plan(duration(1) + "exit 3", compare="no").run()
    assert (crash.code, crash.status) == (1, "ERROR")
    script = """echo '{"exception": "no kernel for op"}' > "$1/result.json"; exit 1"""
    known = bench.plan(script, expected="no kernel").run()
    assert (known.code, known.status) == (0, "SKIP")


def test_plaidml_4_each_shard_keeps_its_report(bench):
    done = bench.plan('shift; echo "$@" >> launches; [ $2 != 1 ]', shards=3).run()
    reports = [bench.report(shard=f"shard_{shard}") for shard in range(3)]
    assert lines("launches") == [f"--shard {shard} --shard-count 3" for shard in range(3)]
    assert [(r["shard"], r["status"]) for r in reports] == [(0, "PASS"), (1, "ERROR"), (2, "PASS")]
    assert done.code == 1


def test_plaidml_5_shapes_are_not_broadcast_and_the_rate_is_the_verdicts(bench):
    bench.plan(duration(1) + OUTPUTS, compare="yes", precision="low").golden(1, np.ones((2, 2)))
    np.save("outputs.npy", np.ones(2))
    (failure,) = bench.run().report["failures"]
    assert failure == "the output result.npy is float64 [2], but the golden is float64 [2, 2]"
    # Only a tolerance relative to the current value lets 1.24 pass and 0.82 fail.
    np.save("outputs.npy", [[1.24, 1.24], [1, 0.82]])
    (failure,) = bench.run().report["failures"]
    assert "differs from the golden in 1 of 4 elements (25%); the worst, at [1, 1]" in failure


def test_plaidml_8_device_ids_may_be_unset(bench):
    assert "PLAIDML_DEVICE_IDS" not in bench.variables(platform="keras-plaid-llvm-cpu")


def test_fai_pep_1_a_timeout_and_no_metrics_are_errors(bench):
    late = bench.plan(metric(1) + "sleep 60", format="observer", timeout=0.003).run()
    assert (late.code, kinds(late.report)) == (1, [("error", "timeout")])
    silent = bench.plan("echo done", format="observer").run()
    assert (silent.code, kinds(silent.report)) == (1, [("error", "result")])


def test_fai_pep_3_a_pass_after_a_failure_is_flaky(bench):
    done = bench.plan("[ -e ran ] || { touch ran; exit 1; }", retry=3).run()
    assert (done.code, done.report["flaky"], done.report["attempts"]) == (0, True, 2)
    assert "PASS: s/w/cpu (flaky" in done.out
    assert not bench.run().report["flaky"]


def test_fai_pep_6_min_samples_keeps_so_many(bench):
    script = "echo >> launches; n=$(wc -l < launches)\n"
    script += "".join(metric(f"${{n}}{sample}") for sample in (1, 2, 3))
    (series,) = bench.plan(script, format="observer", min_samples=5).run().report["series"]
    assert series["values"] == [12, 13, 21, 22, 23]


def test_fai_pep_9_pinning_fits_the_machine_and_the_machine_is_named(bench):
    report = bench.plan("grep Cpus_allowed_list /proc/self/status", pin_cpus=True).run().report
    assert report["log_tail"].split()[1] == str(max(os.sched_getaffinity(0)))
    assert report["host"]["cpu"] and report["host"]["cpu"] in report["hardware"]


@pytest.mark.slow
def test_fai_pep_11_sides_interleave_and_variables_do_not_leak(bench):
    script = 'echo "$AIBENCH_TREATMENT_GROUP$ONLY" >> launches\n' + metric(1)
    control = {"env": {"ONLY": "control"}}
    # With no tolerance, equal sides use every pair.
    options = {"format": "observer", "compare": "timing", "tolerance": 0, "max_pairs": 30}
    bench.plan(script, control=control, **options).run()
    launches = lines("launches")
    pairs = set(zip(launches[::2], launches[1::2], strict=True))
    assert pairs == {("1", "0control"), ("0control", "1")}
    assert "ONLY" not in bench.variables()
