import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchplan._base.errors import InputError
from benchplan._model.series import Series
from benchplan._model.verdict import Comparison, Finding
from benchplan._report.publishing import write_outputs
from benchplan._report.run import Overview
from benchplan._results.gather import gather
from tests.unit.report_samples import NOON, expected, log_test, outcomes, put, report, store


@pytest.mark.parametrize("zipped", [False, True])
def test_reads_a_report_and_its_siblings(tmp_path, zipped):
    log_test(tmp_path, report(), zipped=zipped)
    (result,) = gather([tmp_path], [], None)
    assert result.report == report()
    with result.open("workload.log") as stream:
        assert stream.read() == b"conv"
    with pytest.raises(FileNotFoundError):
        result.open("result.npy")


def test_an_absent_case_is_an_error_unless_its_platform_is_unreachable(tmp_path):
    log_test(tmp_path, report("removed"))
    plan = [expected("a"), expected("b", "gpu", reachable=False)]
    absent, unreachable = gather([tmp_path], [], plan)
    assert (absent.report.case.name, absent.report.red) == ("infer/a/cpu", True)
    assert absent.report.reproduce == "bazel test //ci:infer/a/cpu"
    assert (unreachable.report.status, unreachable.unreachable) == ("SKIP", True)


@pytest.mark.parametrize(
    ("inputs", "reachable", "status"),
    [("new", True, "PASS"), ("new", False, "PASS"), ("old", True, "ERROR"), ("old", False, "SKIP")],
)
def test_only_this_builds_result_counts(tmp_path, inputs, reachable, status):
    log_test(tmp_path, report(inputs=inputs))
    (result,) = gather([tmp_path], [], [expected(reachable=reachable, inputs="new")])
    assert result.report.status == status
    assert ("older build" in result.report.reason) == (status == "ERROR")


@pytest.mark.parametrize(("plain_minute", "status"), [(30, "PASS"), (10, "FAIL")])
def test_takes_the_worst_of_the_newest_run(tmp_path, plain_minute, status):
    log_test(tmp_path, report(status="FAIL", minute=20), "run_1_of_2")
    log_test(tmp_path, report(minute=21), "run_2_of_2")
    log_test(tmp_path, report(minute=plain_minute))
    assert outcomes(gather([tmp_path], [], None)) == [("conv", status)]


def test_ignores_an_old_shard_count_and_names_a_missing_shard(tmp_path):
    log_test(tmp_path, report(shard=1, shards=2, minute=1), "shard_2_of_2")
    for shard in (0, 2):
        log_test(tmp_path, report(shard=shard, shards=3), f"shard_{shard + 1}_of_3_run_1_of_1")
    found = [(r.report.shard, r.report.status) for r in gather([tmp_path], [], None)]
    assert found == [(0, "PASS"), (1, "ERROR"), (2, "PASS")]


@pytest.mark.parametrize("later", [{"status": "SKIP"}, {"shards": 2}])
def test_no_later_result_hides_another_agents_failure(tmp_path, later):
    store(tmp_path / "one", report("a", "FAIL", minute=1))
    store(tmp_path / "two", report("a", minute=2, **later))
    rows = Overview(gather([tmp_path / "one", tmp_path / "two"], [], None)).rows
    assert any(row.notable and "a is wrong" in row.reason for row in rows)


def test_a_wrong_answer_stays_red_after_a_later_pass(tmp_path):
    store(tmp_path / "one", report("a", "FAIL", minute=1))
    store(tmp_path / "two", report("a", minute=2))
    folder = log_test(tmp_path / "two", report("b"))
    put(folder / "test_attempts", {"attempt_1.log": ""})
    wrong = json.dumps(report("b", "FAIL").to_json())
    put(folder / "test_attempts/attempt_1.outputs", {"report.json": wrong})
    assert outcomes(gather([tmp_path], [], None)) == [("a", "FAIL"), ("b", "FAIL")]


@pytest.mark.parametrize(
    ("commit", "statuses"),
    [("new", ["PASS", "ERROR"]), ("", ["PASS", "ERROR"]), ("old", ["FAIL", "PASS"])],
)
def test_a_result_of_another_commit_is_an_error(tmp_path, commit, statuses):
    old = {"minute": 1, "stamp": {"commit": "old"}}
    store(tmp_path / "one", report("a", "FAIL", **old), report("b", **old))
    store(tmp_path / "two", report("a", stamp={"commit": "new"}))
    for plan in (None, [expected("a"), expected("b", reachable=False)]):
        assert [r.report.status for r in gather([tmp_path], [], plan, commit=commit)] == statuses


def test_agents_merge_and_the_newest_wins(tmp_path):
    crashed = report("a", "ERROR", minute=1, findings=[Finding("error", "crash", "a crashed")])
    store(tmp_path / "one", crashed, report("b"))
    store(tmp_path / "two", report("a", minute=2), report("c"))
    results = gather([tmp_path / "one", tmp_path / "two"], [], None)
    assert outcomes(results) == [("a", "PASS"), ("b", "PASS"), ("c", "PASS")]
    overruled = Overview(results).rows[0]
    assert (overruled.outcome.key, overruled.report.case.workload) == ("flaky", "a")
    assert (
        f"It failed in {tmp_path / 'one'}" in overruled.reason and "a crashed" in overruled.reason
    )


def test_cases_of_another_package_stay_apart(tmp_path):
    log_test(tmp_path, report(status="FAIL", minute=1))
    log_test(tmp_path, report(label="//other:infer/conv/cpu", minute=2))
    assert len(gather([tmp_path], [], None)) == 2
    assert outcomes(gather([tmp_path], [], [expected()])) == [("conv", "FAIL")]


def test_a_test_that_died_is_not_hidden_by_a_stale_pass(tmp_path):
    log_test(tmp_path, report(), "run_1_of_1")
    folder = put(tmp_path / "ci/infer/conv/cpu", {"test.log": "\x1b[31mKilled"})
    os.utime(folder / "test.log", (NOON + 60, NOON + 60))
    (result,) = gather([tmp_path], [], [expected()])
    assert (result.report.status, result.report.log_tail) == ("ERROR", "Killed")


def test_without_a_plan_only_a_failed_stranger_gets_a_row(tmp_path):
    for name, errors in (("fine", 0), ("dead", 1)):
        xml = f'<testsuites><testsuite name="t" errors="{errors}">'
        put(tmp_path / "ci/infer" / name / "cpu", {"test.log": "", "test.xml": xml})
    assert outcomes(gather([tmp_path], [], None)) == [("dead", "ERROR")]


def test_earlier_attempts_make_a_pass_flaky(tmp_path):
    folder = log_test(tmp_path, report())
    put(folder / "test_attempts", {"attempt_1.log": ""})
    put(folder / "test_attempts/attempt_1.outputs", {"report.json": "{"})
    put(folder / "test.outputs/nested", {"report.json": "{"})
    (result,) = gather([tmp_path], [], None)
    assert (result.report.status, result.report.flaky, result.report.attempts) == ("PASS", True, 2)


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_reads_plaidmls_own_report(tmp_path, separator):
    path = tmp_path / separator.join(
        ["test", "infer", "conv", "win", "BATCH_SIZE=8", "report.json"]
    )
    text = (
        '{"status": "FAIL", "errors": [], "failures": ["slow"], "reason": "slow", "ratio": 0.5, '
        '"efficiency": NaN, "cur.execution_duration": 2, "build_url": "https://ci.example/1#2"}'
    )
    put(path.parent, {path.name: text, path.name.replace("report.json", "result.json"): "{}"})
    (result,) = gather([tmp_path], [], None)
    found = result.report
    assert (found.folder, found.reason) == ("infer/conv/win/BATCH_SIZE=8", "slow")
    assert (found.ratio, found.efficiency, found.execution_duration) == (0.5, None, 2)
    with result.open("result.json") as stream:
        assert stream.read() == b"{}"


def test_reads_bazels_layout_from_a_windows_agent(tmp_path):
    prefix = "ci\\infer\\conv\\cpu\\"
    text = json.dumps(report().to_json())
    put(tmp_path, {f"{prefix}test.log": "", f"{prefix}test.outputs\\report.json": text})
    assert outcomes(gather([tmp_path], [], [expected()])) == [("conv", "PASS")]


@pytest.mark.parametrize(
    "damage",
    [
        "",
        '{"format_version": 1, "sta',
        "[]",
        "[" * 100_000,
        {"format_version": 2},
        {"status": "GREEN"},
        {"ratio": "fast"},
        {"ratio": float("nan")},
        {"interval": [1.0]},
        {"shard": 3},
        {"shards": 10**9},
        {"findings": [{"severity": "failure", "kind": "x", "message": 3}]},
        {"series": [{"name": "s", "values": [None]}]},
    ],
    ids=lambda damage: str(damage)[:30],
)
def test_one_corrupt_file_spoils_one_row(tmp_path, damage):
    store(tmp_path, report("a"), report("b"))
    text = damage if isinstance(damage, str) else json.dumps(report("a").to_json() | damage)
    put(tmp_path / report("a").folder, {"report.json": text})
    results = gather([tmp_path], [], None)
    assert outcomes(results) == [("a", "ERROR"), ("b", "PASS")]
    assert "report.json cannot be read" in results[0].report.reason


def test_a_damaged_archive_spoils_one_row(tmp_path):
    archive = log_test(tmp_path, report(), zipped=True) / "test.outputs/outputs.zip"
    archive.write_bytes(archive.read_bytes()[:200])
    assert outcomes(gather([tmp_path], [], [expected()])) == [("conv", "ERROR")]


NUMBERS = st.sampled_from([0, -1.0, 1, 5e-324, 1e-40, 1e308, -1e308, 10**300, 1.0000000000000002])


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(NUMBERS, min_size=6, max_size=6))
def test_any_report_that_is_accepted_renders(tmp_path_factory, numbers):
    a, b, c, d, e, f = numbers
    first = report(platform="x-cpu", ratio=a, interval=[b, c], efficiency=d, execution_duration=e)
    first.series = [Series("s", values=[a, b])]
    first.comparisons = [Comparison("s", "same", slowdown=f, control_values=[a, c])]
    second = replace(
        first, case=first.case.on("y-cpu"), execution_duration=f, false_alarm_rate=e, elapsed=d
    )
    folder = store(tmp_path_factory.mktemp("run"), first, second)
    write_outputs(Overview(gather([folder], [], None)), folder)
    assert (folder / "status.txt").read_text() == "success\n"


def test_a_folder_that_is_not_there_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="typo: not a folder"):
        gather([tmp_path / "typo"], [], None)
