import hashlib
import json
from dataclasses import replace

import pytest

from benchplan._base.errors import InputError
from benchplan._results.gather import gather
from tests.unit.report_samples import NOON, at, expected, log_test, outcomes, put, report


def label(workload):
    return f"//ci:infer/{workload}/cpu"


def ran(workload, folder, status="PASSED", remote=False, attempt=1, shard=1, run=1, **fields):
    """Returns the events of a test that built and ran."""
    files = {"test.log": folder / "test.log"}
    for name, path in (("/report.json", "report.json"), ("__outputs.zip", "outputs.zip")):
        if (folder / "test.outputs" / path).exists():
            files[f"test.outputs{name}"] = folder / "test.outputs" / path
    uris = {name: blob(path) if remote else path.as_uri() for name, path in files.items()}
    key = {"testResult": {"label": label(workload), "run": run, "shard": shard, "attempt": attempt}}
    result = {
        "status": status,
        "testAttemptStart": at(13),
        "testActionOutput": [{"name": name, "uri": uri} for name, uri in uris.items()],
    }
    built = completed(workload, children=[key], completed={"success": True})
    return [*built, {"id": key, "testResult": result | fields}]


def blob(path):
    content = path.read_bytes()
    return f"bytestream://cache/blobs/{hashlib.sha256(content).hexdigest()}/{len(content)}"


def completed(workload, **event):
    return [{"id": {"targetCompleted": {"label": label(workload)}}, **event}]


def write_events(path, events, exit_code="SUCCESS", command="test", start=NOON):
    started = {"command": command, "startTimeMillis": str(start * 1000)}
    finished = {"exitCode": {"name": exit_code}, "finishTimeMillis": str((start + 5) * 1000)}
    lines = [{"id": {"started": {}}, "started": started}, *events]
    if exit_code:
        lines.append({"id": {"buildFinished": {}}, "finished": finished})
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def logs(tmp_path):
    return put(tmp_path / "test logs", {})


@pytest.fixture
def run(tmp_path, logs):
    def gather_events(events, plan=None, complete=False, **options):
        path = write_events(tmp_path / "events.json", events, **options)
        return gather([logs], [path], plan, complete=complete)

    return gather_events


def test_follows_encoded_file_uris_without_any_folder(tmp_path, logs):
    path = write_events(tmp_path / "events.json", ran("a", log_test(logs, report("a"))))
    assert outcomes(gather([], [path], None)) == [("a", "PASS")]


def test_leaves_out_what_was_not_requested_unless_asked(run, logs):
    log_test(logs, report("b"))
    events = ran("a", log_test(logs, report("a"))) + completed("b", completed={"success": True})
    plan = [expected("a"), expected("b")]
    assert outcomes(run(events)) == outcomes(run(events, plan)) == [("a", "PASS")]
    assert outcomes(run(events, plan, complete=True)) == [("a", "PASS"), ("b", "ERROR")]


def test_a_plan_without_a_package_matches_by_target_name(run, logs):
    plan = [replace(expected("a"), label="infer/a/cpu")]
    assert outcomes(run(ran("a", log_test(logs, report("a"))), plan)) == [("a", "PASS")]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_remote_result_must_have_the_digest_that_bazel_names(run, logs, zipped):
    events = ran("a", log_test(logs, report("a"), zipped=zipped), remote=True)
    assert outcomes(run(events)) == [("a", "PASS")]
    log_test(logs, report("a", run_id="another"), zipped=zipped)
    (result,) = run(events)
    assert result.report.red
    assert "--remote_download_regex" in result.report.reason


def test_a_report_that_a_later_run_wrote_is_refused(run, logs):
    events = ran("a", log_test(logs, report("a", minute=59)))
    assert outcomes(run(events)) == [("a", "ERROR")]


@pytest.mark.parametrize(
    "fields", [{}, {"cachedLocally": True}, {"executionInfo": {"cachedRemotely": True}}]
)
def test_cached_results_say_so(run, logs, fields):
    (result,) = run(ran("a", log_test(logs, report("a", minute=1)), **fields))
    assert (result.report.status, result.cached) == ("PASS", bool(fields))


def test_the_last_attempt_counts_and_is_flaky(run, logs):
    folder = log_test(logs, report("a"))
    (result,) = run(ran("a", folder, attempt=2) + ran("a", folder, "FAILED"))
    assert (result.report.status, result.report.flaky) == ("PASS", True)


def test_each_shard_has_its_worst_run(run, logs):
    events = []
    for shard, number, status in [(1, 1, "PASS"), (1, 2, "PASS"), (2, 1, "FAIL"), (2, 2, "PASS")]:
        item = report("a", status, shard=shard - 1, shards=2)
        folder = log_test(logs, item, f"shard_{shard}_of_2_run_{number}_of_2")
        events += ran("a", folder, f"{status}ED", remote=True, shard=shard, run=number)
    assert outcomes(run(events, exit_code="TESTS_FAILED")) == [("a", "PASS"), ("a", "FAIL")]


def test_a_test_that_died_shows_its_log_and_never_an_older_report(run, logs):
    events = ran("a", put(logs / "ci/infer/a/cpu", {"test.log": "Terminated"}), "TIMEOUT")
    (result,) = run(events)
    assert "TIMEOUT" in result.report.reason
    assert result.report.log_tail == "Terminated"
    log_test(logs, report("a", minute=1))
    assert run(events)[0].outputs is None


def test_a_green_report_of_a_test_that_bazel_failed_is_an_error(run, logs):
    assert outcomes(run(ran("a", log_test(logs, report("a")), "FAILED"))) == [("a", "ERROR")]


def test_a_passing_test_without_a_report_is_an_error_only_if_it_is_the_plans(run, logs):
    events = ran("a", put(logs / "ci/infer/a/cpu", {"test.log": ""}))
    assert run(events) == []
    assert outcomes(run(events, [expected("a")])) == [("a", "ERROR")]


def test_a_skipped_target_is_unreachable_unless_required(run, logs):
    log_test(logs, report("a"))
    events = completed("a", aborted={"reason": "SKIPPED"})
    assert run(events, [expected("a")])[0].unreachable
    assert run(events, [replace(expected("a"), required=True)])[0].report.red


def test_an_agent_that_ran_a_case_wins_over_a_later_one_that_skipped_it(tmp_path, logs):
    first = write_events(tmp_path / "1.json", ran("a", log_test(logs, report("a"))))
    skipped = completed("a", aborted={"reason": "SKIPPED"})
    second = write_events(tmp_path / "2.json", skipped, start=NOON + 9)
    assert outcomes(gather([logs], [second, first], [expected("a")])) == [("a", "PASS")]


@pytest.mark.parametrize(("earlier", "status"), [("ERROR", "PASS"), ("FAIL", "FAIL")])
def test_a_later_agents_pass_overrules_all_but_a_wrong_answer(tmp_path, logs, earlier, status):
    failed = ran("a", log_test(logs / "one", report("a", earlier)), "FAILED")
    first = write_events(tmp_path / "1.json", failed, "TESTS_FAILED")
    passed = ran("a", log_test(logs / "two", report("a", minute=14)), testAttemptStart=at(14))
    second = write_events(tmp_path / "2.json", passed, start=NOON + 60)
    (result,) = gather([logs], [second, first], [expected("a")])
    assert (result.report.status, result.report.flaky) == (status, status == "PASS")
    assert (str(first) in result.report.findings[0].message) == (status == "PASS")


def test_a_build_failure_shows_bazels_error_and_not_the_old_result(run, logs):
    log_test(logs, report("a"))
    progress = {"id": {"progress": {}}, "progress": {"stderr": "Loading\nERROR: conv.c:3: oops"}}
    events = [progress, *completed("a", completed={})]
    (result,) = run(events, [expected("a")], exit_code="BUILD_FAILURE")
    assert "failed to build" in result.report.reason
    assert result.report.log_tail == "ERROR: conv.c:3: oops"


def test_a_command_that_broke_before_any_test_is_red(run):
    (result,) = run([], [expected("a")], exit_code="PARSING_FAILURE")
    assert result.report.red
    assert "PARSING_FAILURE" in result.report.reason


def test_a_file_that_was_cut_off_keeps_what_came_first(tmp_path, logs):
    asked = {
        "id": {"pattern": {}},
        "children": [{"targetConfigured": {"label": f"@@{label('b')}"}}],
    }
    events = [asked, *ran("a", log_test(logs, report("a")))]
    path = write_events(tmp_path / "events.json", events, exit_code="")
    path.write_text(path.read_text() + '{"id": {"testRes')
    results = gather([logs], [path], [expected("a"), expected("b")])
    assert outcomes(results) == [("a", "PASS"), ("b", "ERROR")]


def test_other_files_are_refused(run, tmp_path):
    with pytest.raises(InputError, match=r"events\.json:1: written by `bazel run`"):
        run([], command="run")
    for text in ("", "hello\n", "[1]\n", '{"id": 3}\n'):
        with pytest.raises(InputError, match=r"other:1: .*--build_event_json_file"):
            gather([], [put(tmp_path, {"other": text}) / "other"], None)
