import json
import shutil
import signal
import zipfile
from pathlib import Path

import numpy as np
import pytest

from benchplan._base.atomic import write_json
from benchplan._formats.format import read_baseline
from benchplan._judge.series import compare_series, findings_for
from benchplan._model.case_id import CaseId
from benchplan._model.report import Report
from benchplan._model.series import Series
from benchplan._model.verdict import Finding
from tests.support.killing import run_killed_at_rename

pytestmark = pytest.mark.slow

PLAN = """
CONST: {efficiency_baseline: cpu}
PLATFORMS: {cpu: {}, arm: {}}
SUITES:
  net:
    platforms: {cpu: {pipelines: [ci]}, arm: {pipelines: [nightly]}}
    runner: sh
    precision: high
    workloads:
      both: {}
      outputs: {compare: outputs}
      paired: {control: {args: [old]}}
      untested: {precision: untested}
      known_wrong: {correct: no}
      smoke: {compare: no}
  ops:
    platforms: {cpu: {pipelines: [ci]}}
    runner: sh
    format: observer
    workloads:
      table: {}
      filtered: {metrics: [a]}
      sharded: {shards: 2}
"""
BOTH, TABLE = "net/both/cpu/BATCH_SIZE=0", "ops/table/cpu/BATCH_SIZE=0"
GOLDEN = Path("golden")
WRONG = Finding("failure", "correctness", "2 of 2 outputs differ")


@pytest.fixture
def accept(tmp_path, monkeypatch, benchplan):
    workspace = tmp_path / "a workspace"
    workspace.mkdir()
    monkeypatch.chdir(workspace)
    Path("plan.yml").write_text(PLAN)
    return lambda *args: benchplan("accept", "plan.yml", "--results", "out", *args)


def write_report(name, **fields):
    report = Report(CaseId(*name.split("/")), **{"status": "PASS", "hardware": "box", **fields})
    write_json(Path("out", report.folder, "report.json"), report.to_json())
    return Path("out", report.folder)


def ran(name="net/both/cpu", seconds=2.0, outputs=(1.0, 2.0), extra=None, **fields):
    timed = rows("s", execution_duration=seconds) if seconds > 0 else []
    folder = write_report(name, **{"series": timed, **fields})
    (folder / "result.json").write_text(json.dumps({"execution_duration": seconds} | (extra or {})))
    np.save(folder / "result.npy", np.array(outputs))
    return folder


def rows(unit="ms", **values):
    return [Series(name, {}, unit, [value], {"p50": value}, 1) for name, value in values.items()]


def ran_table(series, name="ops/table/cpu", **fields):
    """Leaves a report with the findings that the stored baseline gives."""
    path = GOLDEN / TABLE / "baseline.json"
    if path.exists():
        fields["comparisons"] = compare_series(read_baseline(path).series, series, 0.05, {})
        fields.setdefault("findings", findings_for(fields["comparisons"]))
    write_report(name, format="observer", series=series, **fields)


def table(folder=TABLE):
    return {s.name: s.typical for s in read_baseline(GOLDEN / folder / "baseline.json").series}


def stored():
    return json.loads((GOLDEN / BOTH / "result.json").read_text())


def outputs(folder=BOTH):
    return np.load(GOLDEN / folder / "result.npy").tolist()


def files():
    found = (path for path in GOLDEN.rglob("*") if path.is_file())
    return {path: (path.stat().st_ino, path.read_bytes()) for path in found}


def test_first_result_becomes_the_golden(accept):
    missing = Finding("error", "golden", "no golden")
    ran(extra={"model": "m", "loss": float("nan")}, status="ERROR", findings=[missing])
    result = accept("--commit", "rev1")
    assert result.code == 0
    assert (
        "create golden/net/both/cpu/.../result.json\n  execution_duration: added, 2 s" in result.out
    )
    assert stored() == {
        "execution_duration": 2,
        "model": "m",
        "loss": None,
        "benchplan": {"format_version": 1, "hardware": "box", "commit": "rev1"},
    }
    assert outputs() == [1, 2]


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("net/both/arm", ["result.json"]),
        ("net/outputs/cpu", ["result.npy"]),
        ("net/outputs/arm", []),
        ("net/paired/cpu", ["result.npy"]),
        ("net/untested/cpu", ["result.json"]),
        ("net/smoke/cpu", []),
    ],
)
def test_only_what_the_case_is_judged_against_is_stored(accept, case, names):
    ran(case)
    assert accept(case).code == 0
    assert [path.name for path in files()] == names


def test_dry_run_shows_the_change_and_writes_nothing(accept):
    ran()
    accept()
    before = files()
    ran(seconds=4)
    assert "execution_duration 2.00x slower: 2 s -> 4 s" in accept("--dry-run").out
    assert files() == before


def test_same_result_at_another_commit_rewrites_nothing(accept):
    ran()
    ran_table(rows(a=1))
    accept("--commit", "rev1")
    before = files()
    ran(outputs=(1.00001, 2.0))
    result = accept("--commit", "rev2", "--replace-outputs")
    assert "0 to write, 3 unchanged" in result.out
    assert files() == before


def test_median_of_repeats_is_stored_under_the_key_that_is_read(accept):
    ran(extra={"duration_per_example": 0.3}, series=rows("s", execution_duration=0.25))
    accept()
    assert (stored()["duration_per_example"], stored()["execution_duration"]) == (0.25, 2)


@pytest.mark.parametrize("findings", [[WRONG], []])
def test_wrong_outputs_are_replaced_only_when_told(accept, findings):
    ran()
    accept()
    ran(seconds=1, outputs=(5.0, 6.0), findings=findings)
    result = accept()
    assert (result.code, "--replace-outputs" in result.out) == (1, True)
    assert (outputs(), stored()["execution_duration"]) == ([1, 2], 2)
    assert accept("--replace-outputs").code == 0
    assert (outputs(), stored()["execution_duration"]) == ([5, 6], 1)


def test_time_of_a_wrong_answer_is_refused_on_another_platform_too(accept):
    ran("net/both/arm", findings=[WRONG])
    assert (accept().code, files()) == (1, {})


def test_known_wrong_outputs_are_not_stored(accept):
    ran("net/known_wrong/cpu")
    assert accept().code == 0
    assert [path.name for path in files()] == ["result.json"]


@pytest.mark.parametrize(
    "spoil",
    [
        *(
            lambda kind=kind: ran(findings=[Finding("error", kind, "broken")])
            for kind in ("crash", "timeout", "exception", "setup", "result")
        ),
        lambda: ran(seconds=0),
        lambda: ran(seconds=float("nan")),
        lambda: ran(outputs=(1, float("nan"))),
        lambda: (ran() / "result.npy").unlink(),
        lambda: (ran() / "result.npy").write_text("cut"),
        lambda: (ran() / "result.json").write_text("{"),
        lambda: (ran() / "report.json").write_text("{"),
    ],
)
def test_broken_result_is_refused_and_the_others_accepted(accept, spoil):
    spoil()
    ran_table(rows(a=1))
    result = accept("--replace-outputs")
    assert (result.code, "refuse net/both/cpu\n" in result.out) == (1, True)
    assert list(files()) == [GOLDEN / TABLE / "baseline.json"]


def test_expected_exception_is_skipped_without_failing(accept):
    ran(status="SKIP", findings=[Finding("excused", "exception", "known")])
    assert (accept().code, files()) == (0, {})


@pytest.mark.parametrize("series", [rows(a=1, b=0), [*rows(a=1), Series("b", problem="blank")], []])
def test_table_with_a_zero_or_blank_is_refused(accept, series):
    ran_table(rows(a=1, b=2))
    accept()
    ran_table(series)
    assert (accept().code, table()) == (1, {"a": 1, "b": 2})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], {"slower": 20, "faster": 5, "new": 1}),
        (["--policy", "best"], {"slower": 10, "faster": 5, "new": 1, "gone": 10}),
        (["--policy", "best", "--remove-missing"], {"slower": 10, "faster": 5, "new": 1}),
    ],
)
def test_policies_and_vanished_rows(accept, flags, expected):
    ran_table(rows(slower=10, faster=10, gone=10))
    accept()
    ran_table(rows(slower=20, faster=5, new=1), status="ERROR")
    result = accept(*flags)
    assert (result.code, table(), "gone: " in result.out) == (0, expected, True)


def test_crash_is_refused_although_its_vanished_rows_would_not_be(accept):
    ran_table(rows(a=1, b=1))
    accept()
    ran_table(rows(a=1), findings=[Finding("error", "crash", "signal 9")])
    assert (accept().code, table()) == (1, {"a": 1, "b": 1})


def test_best_respects_units_and_direction(accept):
    ran_table([*rows(time=500), *rows("items/s", rate=10)])
    accept()
    ran_table([*rows("s", time=1), *rows("items/s", rate=20)])
    accept("--policy", "best")
    assert table() == {"time": 500, "rate": 20}


@pytest.mark.parametrize(("seconds", "kept"), [(3, 2), (1, 1)])
def test_best_duration(accept, seconds, kept):
    ran()
    accept()
    ran(seconds=seconds)
    assert (accept("--policy", "best").code, stored()["execution_duration"]) == (0, kept)


def test_other_hardware_is_reported_and_never_mixed(accept):
    ran()
    ran_table(rows(a=2))
    accept()
    before = files()
    ran(seconds=1, hardware="big")
    ran_table(rows(a=1), hardware="big")
    assert (accept("--policy", "best").code, files()) == (1, before)
    assert accept().out.count("hardware differs: stored from box, measured on big") == 2
    assert (stored()["benchplan"]["hardware"], table()) == ("big", {"a": 1})


def test_unreadable_baseline_is_replaced_but_a_newer_one_is_not(accept):
    ran_table(rows(a=1))
    path = GOLDEN / TABLE / "baseline.json"
    write_json(path, {"format_version": 2})
    assert "newer release" in accept().out
    path.write_text("<<<<<<< HEAD")
    assert accept("--policy", "best").code == 1
    assert (accept().code, table()) == (0, {"a": 1})


def test_unjudged_series_are_left_out_and_shards_kept_apart(accept):
    ran_table(rows(a=1, b=0), "ops/filtered/cpu")
    for shard in range(2):
        ran_table(rows(a=shard + 1), "ops/sharded/cpu", shard=shard, shards=2)
    assert accept().code == 0
    assert table("ops/filtered/cpu/BATCH_SIZE=0") == {"a": 1}
    assert table("ops/sharded/cpu/BATCH_SIZE=0/shard_1") == {"a": 2}


@pytest.mark.parametrize(
    ("word", "platforms"),
    [
        ("net/untested/cpu", {"cpu"}),
        ("//ci:net/untested/arm", {"arm"}),
        ("net/untested/", {"cpu", "arm"}),
        ("*/arm", {"arm"}),
        ("//ci:nightly", {"arm"}),
        ("//ci:all", {"cpu", "arm"}),
    ],
)
def test_selection(accept, word, platforms):
    ran("net/untested/cpu")
    ran("net/untested/arm")
    assert accept("--dry-run", word).code == accept(word).code == 0
    assert {path.parts[3] for path in files()} == platforms


def test_asking_for_what_is_not_there_is_never_silent(accept):
    Path("out").mkdir()
    assert "run them first" in accept().err
    ran()
    assert "no case of the plan matches 'net/bo'" in accept("net/bo").err
    result = accept("net/both", "ops/table")
    assert (result.code, "refuse ops/table/cpu\n" in result.out, outputs()) == (1, True, [1, 2])


def test_zipped_outputs_go_to_a_folder_outside_the_tree(accept, tmp_path):
    folder = ran()
    archive = Path("out/ci/net/both/cpu/test.outputs/outputs.zip")
    archive.parent.mkdir(parents=True)
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in folder.iterdir():
            zipped.write(path, path.name)
    shutil.rmtree("out/net")
    assert (accept("--golden", tmp_path / "nightly").code, files()) == (0, {})
    assert np.load(tmp_path / "nightly" / BOTH / "result.npy").tolist() == [1, 2]


@pytest.mark.parametrize("moment", ["before 1", "after 1", "before 2"])
def test_kill_leaves_whole_files_and_the_next_run_finishes(accept, moment):
    ran()
    accept()
    ran(seconds=1, outputs=(5.0, 6.0), findings=[WRONG])
    arguments = ["accept", "plan.yml", "--results", "out", "--replace-outputs"]
    assert run_killed_at_rename(moment, arguments) == -signal.SIGKILL
    assert outputs() == ([1, 2] if moment == "before 1" else [5, 6])
    assert stored()["execution_duration"] == 2
    assert accept("--replace-outputs").code == 0
    assert (outputs(), stored()["execution_duration"]) == ([5, 6], 1)
    assert sorted(path.name for path in files()) == ["result.json", "result.npy"]
