"""One plan with a workload for each way of passing or failing, under `bazel test`."""

import io
import json
import uuid

import ml_dtypes
import numpy as np
import pytest
from junitparser import JUnitXml

from tests.support.bazel import PLAN_TESTS, processes_with
from tests.support.outputs import safetensors

SLEEPER = f"9{uuid.uuid4().int % 10**8}"

PLAN = f"""
PLATFORMS:
  cpu: {{}}
  cuda-card: {{}}
  mac: {{variant: macos}}
VARIANTS:
  macos: {{arch: macosx_11_0_arm64, system: Darwin}}
SUITES:
  s:
    platforms: {{cpu: {{pipelines: [ci]}}}}
    runner: sh
    data: [samples]
    prepend_args: [-c]
    append_args: [sh, '{{results}}']
    workloads:
      good: {{args: ['cp samples/fast.json $1/result.json; cp samples/right.npy $1/result.npy']}}
      wrong: {{args: ['cp samples/fast.json $1/result.json; cp samples/wrong.npy $1/result.npy']}}
      slow: {{args: ['cp samples/slow.json $1/result.json; cp samples/right.npy $1/result.npy']}}
      crash: {{args: ['echo last words; kill -SEGV $$'], compare: no}}
      hang: {{args: ['setsid sleep {SLEEPER} & sleep {SLEEPER}'], timeout: 0.02, compare: no}}
      silent: {{args: ['true']}}
      soft: {{args: [exit 3], soft_fail: yes}}
      known: {{args: ['cp samples/oom.json $1/result.json; exit 1'], expected: out of memory}}
      skipped: {{args: [exit 3], skip: yes}}
      flaky: {{args: ['test -e ran || ! touch ran'], retry: 1, compare: no}}
      sharded: {{args: ['echo shard $3 of $5'], shards: 3, compare: no}}
  named:
    platforms: {{cpu: {{pipelines: [ci]}}}}
    runner: sh
    data: [samples]
    args: [-c, 'mkdir $1/outputs; cp samples/y.safetensors $1/outputs', sh, '{{results}}']
    compare: outputs
    outputs: yes
    workloads:
      new: {{}}
      built: {{golden_outputs: ':built'}}
      laid_out: {{golden_outputs: ':laid_out'}}
  elsewhere:
    platforms: {{cuda-card: {{pipelines: [ci]}}, mac: {{pipelines: [ci]}}}}
    runner: 'true'
    compare: no
    workloads: {{w: {{}}}}
"""
GOLDEN_TARGETS = """
genrule(name = "built", srcs = ["y.in"], outs = ["any.safetensors"], cmd = "cp $< $@")
filegroup(name = "laid_out", srcs = glob(["large/**"]))
"""


def bfloat16(*values):
    return safetensors({"y": np.array(values, ml_dtypes.bfloat16)})


def npy(*values):
    stream = io.BytesIO()
    np.save(stream, np.array(values))
    return stream.getvalue()


@pytest.fixture(scope="module")
def ran(consumer):
    files = {
        "samples/fast.json": '{"execution_duration": 1.0}',
        "samples/slow.json": '{"execution_duration": 2.0}',
        "samples/oom.json": '{"exception": "device out of memory"}',
        "samples/right.npy": npy(1.0, 2.0),
        "samples/wrong.npy": npy(1.0, 2.5),
        "samples/y.safetensors": bfloat16(1, 2),
        "ci/y.in": bfloat16(1, 3),
        "ci/large/named/laid_out/cpu/BATCH_SIZE=0/outputs/y.safetensors": bfloat16(1, 2),
        "ci/large/named/another/cpu/BATCH_SIZE=0/outputs/y.safetensors": bfloat16(5, 5),
    }
    for name in ("good", "wrong", "slow", "silent"):
        files[f"ci/golden/s/{name}/cpu/BATCH_SIZE=0/result.json"] = files["samples/fast.json"]
        files[f"ci/golden/s/{name}/cpu/BATCH_SIZE=0/result.npy"] = files["samples/right.npy"]
    consumer.reset(PLAN, PLAN_TESTS + GOLDEN_TARGETS, files)
    return consumer.test("//ci:all", "--sandbox_default_allow_network=false", code=3)


@pytest.mark.parametrize(
    ("name", "bazel", "status", "reason"),
    [
        ("good", "PASSED", "PASS", ""),
        ("wrong", "FAILED", "FAIL", "in 1 of 2 elements (50%)"),
        ("slow", "FAILED", "FAIL", "2.00x slower"),
        ("crash", "FAILED", "ERROR", "signal 11"),
        ("hang", "FAILED", "ERROR", "timed out"),
        ("silent", "FAILED", "ERROR", "wrote no result.json"),
        ("soft", "PASSED", "ERROR", "exit code 3"),
        ("known", "PASSED", "SKIP", "out of memory"),
        ("skipped", "PASSED", "SKIP", "exit code 3"),
        ("flaky", "PASSED", "PASS", ""),
    ],
)
def test_verdict(consumer, ran, name, bazel, status, reason):
    report = consumer.report(f"s/{name}/cpu")
    assert (ran.status[f"s/{name}/cpu"], report["status"]) == (bazel, status)
    assert reason in report["reason"]
    assert report["flaky"] == (name == "flaky")
    junit = JUnitXml.fromfile(str(consumer.logs(f"s/{name}/cpu") / "test.xml"))
    assert junit.failures + junit.errors == (bazel == "FAILED")
    assert junit.skipped == (bazel == "PASSED" and status != "PASS")


def test_a_failure_ends_with_expected_got_and_how_to_reproduce(consumer, ran):
    expected, got, again = (consumer.logs("s/wrong/cpu") / "test.log").read_text().splitlines()[-3:]
    assert "expected:  2.0 at [1]" in expected
    assert "got:       2.5" in got
    assert again.endswith("bazel run //ci:s/wrong/cpu")


def test_goldens_can_come_from_a_label(consumer, ran):
    assert ran.status["named/laid_out/cpu"] == "PASSED"
    assert "at [1], is 2 and should be 3" in consumer.report("named/built/cpu")["reason"]


def test_history_never_counts_a_cached_result_again(consumer, ran, tmp_path):
    for commit in ("aaaa", "bbbb"):
        stamp = ["--commit", commit, "--commit-time", "2026-01-01T00:00:00+00:00"]
        consumer.bazel("run", "//ci:history", "--", tmp_path, *stamp)
    stored = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "aaaa" in stored
    assert "bbbb" not in stored


def test_no_process_survives_a_hang_even_without_the_sandbox(consumer, ran):
    consumer.bazel("run", "//ci:s/hang/cpu", code=1)
    assert processes_with(SLEEPER) == []


def test_each_shard_runs_once_and_keeps_its_report(consumer, ran):
    for shard in range(3):
        name = f"s/sharded/cpu/shard_{shard + 1}_of_3"
        assert consumer.printed(name) == f"shard {shard} of 3\n"
        assert consumer.report(name)["shard"] == shard


def test_bazel_run_takes_every_shard(consumer, ran):
    out = consumer.bazel("run", "--test_sharding_strategy=disabled", "//ci:s/sharded/cpu").stdout
    assert [f"shard {shard} of 3" in out for shard in range(3)] == [True] * 3


def test_unreachable_platforms_are_skipped_and_say_how_to_enable_them(consumer, ran):
    assert ran.status["elsewhere/w/cuda-card"] == ran.status["elsewhere/w/mac"] == "SKIPPED"
    asked = consumer.bazel("test", "//ci:elsewhere/w/cuda-card", code=1)
    assert "--define=benchplan_platforms=default,cuda-card" in asked.text
    assert "not for Linux" in consumer.bazel("test", "//ci:elsewhere/w/mac", code=1).text


def test_the_report_shows_each_result_as_what_it_is(consumer, ran):
    consumer.bazel("run", "//ci:report", code=1)
    rows = consumer.rendered()
    assert rows["s/slow/cpu"]["status"] == "FAIL"
    assert rows["s/flaky/cpu"]["flaky"]
    assert rows["s/soft/cpu"]["soft_fail"]
    assert rows["elsewhere/w/cuda-card"]["outcome"] == "unreachable"
    assert "2.00x slower" in (consumer.root / "benchplan-report/report.html").read_text()


def test_build_events_mark_cached_results_and_limit_the_report(consumer, ran):
    consumer.test("//ci:s/good/cpu", "//ci:s/sharded/cpu", "//ci:elsewhere")
    consumer.bazel("run", "//ci:report", "--", "--build-events", consumer.events)
    rows = consumer.rendered()
    assert set(rows) == {"s/good/cpu", "s/sharded/cpu", "elsewhere/w/cuda-card", "elsewhere/w/mac"}
    assert rows["s/good/cpu"]["cached"]
    assert rows["elsewhere/w/mac"]["outcome"] == "unreachable"


def test_an_older_builds_result_is_not_this_runs(consumer, ran):
    consumer.write({"ci/golden/s/good/cpu/BATCH_SIZE=0/result.npy": npy(7.0, 7.0)})
    consumer.edit("ci/plan.yml", "echo shard", "echo  shard")
    consumer.bazel("run", "//ci:report", code=1)
    rows = consumer.rendered()
    for name in ("s/good/cpu", "s/sharded/cpu"):
        assert "older build" in rows[name]["reason"]
    assert rows["s/flaky/cpu"]["status"] == "PASS"


def test_goldens_can_come_from_outside_the_tree(consumer, ran, tmp_path):
    folder = tmp_path / "s/slow/cpu/BATCH_SIZE=0"
    folder.mkdir(parents=True)
    (folder / "result.json").write_text(json.dumps({"execution_duration": 2.0}))
    consumer.test("//ci:s/slow/cpu", f"--repo_env=BENCHPLAN_GOLDEN={tmp_path}")
    mistyped = consumer.bazel("build", "//ci:all", "--repo_env=BENCHPLAN_GOLDEN=/no/such", code=1)
    assert "BENCHPLAN_GOLDEN=/no/such is not a folder" in mistyped.text
    consumer.test("//ci:s/slow/cpu", code=3)


def test_accept_turns_a_slowdown_into_the_reference_and_refuses_a_crash(consumer, ran):
    golden = consumer.root / "ci/golden/s/slow/cpu/BATCH_SIZE=0/result.json"
    before = golden.read_text()
    consumer.bazel("run", "//ci:accept", "--", "s/slow/cpu", "--dry-run")
    assert golden.read_text() == before
    consumer.bazel("run", "//ci:accept", "--", "s/slow/cpu", "named/new/cpu")
    assert ran.status["named/new/cpu"] == "FAILED"
    consumer.test("//ci:s/slow/cpu", "//ci:named/new/cpu")
    assert "refuse" in consumer.bazel("run", "//ci:accept", "--", "s/silent/cpu", code=1).stdout
