"""result.json and result.npy against goldens, and the options that excuse a failure."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.support.plans import duration, kinds, lines

pytestmark = pytest.mark.slow

COPY = 'cp new/* "$1"\n'
GOOD = '{"compile_duration": 3, "execution_duration": 1.0}'
GRID = np.arange(1.0, 13.0).reshape(3, 4)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def exception(text):
    return f"""printf %s '{json.dumps({"exception": text})}' > "$1/result.json"; exit 1"""


def test_a_pass_records_what_was_measured_and_where(bench, monkeypatch):
    monkeypatch.setenv("BUILDKITE_BUILD_URL", "https://ci.example/7")
    monkeypatch.setenv("BUILDKITE_JOB_ID", "job")
    monkeypatch.setenv("BENCHPLAN_WORKER", "rack-3")
    bench.plan(COPY, compare="yes").golden(1, GRID).golden(folder="new", outputs=GRID)
    result = {"compile_duration": 3, "execution_duration": 9, "duration_per_example": 1.25}
    Path("new/result.json").write_text(json.dumps(result))
    next(Path("golden").rglob("result.json")).write_text('{"duration_per_example": 1}')
    done = bench.run()
    expected = {
        "format_version": 1,
        "status": "PASS",
        "ratio": 0.8,
        "compile_duration": 3,
        "cur.execution_duration": 1.25,
        "ref.execution_duration": 1,
        "build_url": "https://ci.example/7#job",
        "compare": True,
        "efficiency": None,
        "errors": [],
        "failures": [],
        "reason": "",
    }
    assert (done.code, {key: done.report[key] for key in expected}) == (0, expected)
    assert (done.report["command"][:2], done.report["host"]["worker"]) == (
        ["sh", "work.sh"],
        "rack-3",
    )
    assert bench.judge(bench.folder).report["ratio"] == 0.8


@pytest.mark.parametrize(
    ("seconds", "options", "status"),
    [(1.26, {}, "FAIL"), (1.09, {"tolerance": "10%"}, "PASS"), (1.11, {"tolerance": 0.1}, "FAIL")],
)
def test_a_duration_is_held_against_the_stored_one(bench, seconds, options, status):
    assert (
        bench.plan(duration(seconds), compare="timing", **options).golden().run().status == status
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_result_json_may_be_saved_in_any_unicode_form(bench, encoding):
    bench.plan(compare="timing").golden().golden(folder="new")
    Path("new/result.json").write_text(GOOD.replace(", ", ",\r\n"), encoding)
    assert bench.judge("new").report["ratio"] == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GOOD[:-4], "cut off"),
        ("", "cut off"),
        ("[1]", "must be a JSON object"),
        ("{}", "is missing"),
        (GOOD.replace("1.0", "0"), "is zero"),
        *[
            (GOOD.replace("1.0", value), "must be a number of seconds")
            for value in ("NaN", "Infinity", "-1", "true", '"fast"', "[1]", "5e-324")
        ],
    ],
)
def test_a_bad_result_json_is_an_error(bench, text, reason):
    bench.plan(COPY, compare="timing").golden().golden(folder="new")
    Path("new/result.json").write_text(text)
    done = bench.run()
    assert (done.code, kinds(done.report)) == (1, [("error", "result")])
    assert reason in done.report["reason"] and ".launch" not in done.report["reason"]


def test_a_median_does_not_hide_a_launch_that_timed_nothing(bench):
    script = "echo >> launches\n" + duration("$(($(wc -l < launches) != 2))")
    done = bench.plan(script, compare="timing", repeat=3).golden().run()
    assert (done.status, kinds(done.report)) == ("ERROR", [("error", "result")])


def test_judging_an_empty_folder_is_never_a_pass(bench):
    Path("new").mkdir()
    assert bench.plan(compare="no").judge("new").status == "ERROR"


def test_a_shard_is_judged_against_its_own_golden(bench):
    bench.plan(duration("$(($3 + 1))"), compare="timing", shards=2).golden(1)
    bench.golden(2, folder=f"golden/{bench.case}/BATCH_SIZE=0/shard_1")
    assert bench.run().code == 0
    assert bench.judge(bench.folder / "shard_1").report["ratio"] == 1


def test_missing_goldens_name_the_command_that_creates_them(bench):
    bench.plan(COPY, compare="yes", retry=1).golden(folder="new", outputs=GRID)
    done = bench.run()
    assert (kinds(done.report), done.report["attempts"]) == ([("error", "golden")] * 2, 1)
    assert "benchplan accept PLAN s/w/cpu" in done.out
    assert (bench.accept().code, bench.run().status) == (0, "PASS")


@pytest.mark.parametrize(
    ("golden", "current", "status"),
    [
        pytest.param(GRID, np.asfortranarray(GRID), "PASS", id="fortran"),
        pytest.param(np.asfortranarray(GRID), GRID, "PASS", id="fortran golden"),
        pytest.param(GRID, GRID.reshape(4, 3).T, "FAIL", id="same bytes, other order"),
        pytest.param(GRID, GRID.astype(">f2"), "PASS", id="big-endian half"),
        pytest.param(GRID, GRID.astype("i1"), "PASS", id="integer"),
        pytest.param(np.uint8([0]), np.uint8([255]), "FAIL", id="unsigned"),
        pytest.param(np.int8([127]), np.int8([-128]), "FAIL", id="overflow"),
        pytest.param([True], [False], "FAIL", id="boolean"),
        pytest.param(GRID * 1j, GRID * 1j, "PASS", id="complex"),
        pytest.param(GRID, GRID + 1j, "FAIL", id="imaginary part"),
        pytest.param([1.0], [np.nan], "FAIL", id="nan"),
        pytest.param([np.nan], [np.nan], "FAIL", id="nan on both sides"),
        pytest.param([1.0], [np.inf], "FAIL", id="infinity"),
        pytest.param([-np.inf, 1], [-np.inf, 1], "PASS", id="equal infinities"),
        pytest.param([-np.inf], [-np.inf], "ERROR", id="only infinities"),
        pytest.param(1.0, 1.0, "PASS", id="scalar"),
        pytest.param(1.0, 2.0, "FAIL", id="wrong scalar"),
        pytest.param([0.0], [1.9e-5], "PASS", id="within the absolute tolerance"),
        pytest.param([0.0], [2.1e-5], "FAIL", id="beyond it"),
        pytest.param([], [], "ERROR", id="empty"),
        pytest.param(["1"], ["1"], "ERROR", id="text"),
    ],
)
def test_outputs_are_compared_by_value(bench, golden, current, status):
    bench.plan(compare="outputs").golden(1, golden).golden(1, current, folder="new")
    assert bench.judge("new").status == status


@pytest.mark.parametrize("order", "CF")
def test_the_first_wrong_output_is_named_beyond_the_first_block(bench, order):
    golden = np.ones((1100, 1000), "f2")
    current = golden.copy(order)
    current[1099, 998] = 5
    bench.plan(compare="outputs").golden(1, golden).golden(1, current, folder="new")
    (finding,) = bench.judge("new").report["findings"]
    assert finding["expected"].startswith("1.0 at [1099, 998]") and finding["got"] == "5.0"


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize(
    "content",
    [npy(np.array([MakesFolder()])), npy(GRID)[:-1], npy(GRID)[:40], b"", b"1,2,3\n", None],
    ids=["pickled", "cut data", "cut header", "empty", "csv", "absent"],
)
def test_an_unreadable_result_npy_is_an_error(bench, content):
    bench.plan(COPY, compare="outputs", correct=False).golden(1, GRID).golden(folder="new")
    if content is not None:
        Path("new/result.npy").write_bytes(content)
    done = bench.run()
    assert (done.code, kinds(done.report)) == (1, [("error", "result")])
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("script", "options", "status", "code"),
    [
        (COPY, {}, "FAIL", 1),
        (COPY, {"soft_fail": True}, "FAIL", 0),
        (COPY, {"skip": True}, "SKIP", 0),
        (COPY, {"correct": False}, "SKIP", 0),
        (COPY + duration(2), {"correct": False}, "FAIL", 1),
        (COPY, {"precision": "untested"}, "PASS", 0),
        (COPY, {"precision": "untested", "skip": True}, "PASS", 0),
        (COPY, {"expected": "no kernel"}, "FAIL", 1),
        ("exit 1", {"soft_fail": True}, "ERROR", 0),
        ("exit 1", {"skip": True}, "SKIP", 0),
        (exception("Trace\nno kernel"), {"expected": "no kernel"}, "SKIP", 0),
        (exception("other"), {"expected": "no kernel"}, "FAIL", 1),
        ("echo Error: no kernel; exit 1", {"expected": "no kernel"}, "SKIP", 0),
        ("echo no kernel; kill -SEGV $$", {"expected": "no kernel"}, "ERROR", 1),
    ],
)
def test_excuses_go_only_as_far_as_they_say(bench, script, options, status, code):
    bench.plan(script, compare="yes", **options).golden(1, GRID).golden(1, -GRID, folder="new")
    done = bench.run()
    assert (done.status, done.code) == (status, code)
    assert ("does not fail the build" in done.out) == (status != "PASS" and not code)


def test_an_exception_shows_its_first_line(bench):
    assert bench.plan(exception("first\nsecond")).run().report["failures"] == ["first"]


def test_retries_run_out(bench):
    done = bench.plan("echo >> launches; exit 1", retry=2).run()
    assert (done.code, done.report["flaky"], len(lines("launches"))) == (1, False, 3)


def test_a_retry_has_a_new_deadline_and_an_empty_results_folder(bench):
    script = f"[ -e ran ] && exit; touch ran\n{duration(1)}sleep 60"
    done = bench.plan(script, compare="timing", retry=1, timeout=0.01).golden().run()
    assert kinds(done.report) == [("error", "result"), ("note", "flaky")]
    assert "timed out" in done.report["findings"][1]["message"]
