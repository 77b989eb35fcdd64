"""Ways to pass without measuring, each through a plan and real launches."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support.plans import as_against_a_commit, duration, kinds, lines, metric, wait_until

pytestmark = pytest.mark.slow

SERIES = {"format": "observer", "compare": "timing"}
SHARD = '[ "$3" = {} ] && '


def move_to_suite(option):
    plan = json.loads(Path("plan.yml").read_text())
    suite = plan["SUITES"]["s"]
    suite[option] = suite["workloads"]["w"].pop(option)
    Path("plan.yml").write_text(json.dumps(plan))


def report_on(bench, *flags):
    return bench.benchplan("report", "out", "--out", "page", *flags)


@pytest.mark.parametrize(
    ("option", "value"), [("metrics", ["*latency", "nope"]), ("direction", {"nope": "higher"})]
)
def test_a_pattern_that_matches_nothing(bench, option, value):
    own = bench.plan(metric(1), format="observer", **{option: value}).run()
    assert (own.status, f"'nope' in `{option}`" in own.report["reason"]) == ("ERROR", True)
    assert bench.judge(bench.folder).status == "ERROR"
    move_to_suite(option)
    inherited = bench.run()
    assert (inherited.status, kinds(inherited.report)) == ("PASS", [("note", "pattern")])
    assert "warning:   the pattern 'nope'" in inherited.out
    assert f"'nope' in `{option}` matched no series in any case" in report_on(bench).out
    complete = report_on(bench, "--plan", "plan.yml")
    assert complete.code == 1 and "1 pattern of the plan matched nothing" in complete.out
    # It may be meant for a platform that has not run.
    plan = json.loads(Path("plan.yml").read_text())
    plan["PLATFORMS"]["gpu"], plan["SUITES"]["s"]["platforms"]["gpu"] = {"devices": [0]}, {}
    Path("plan.yml").write_text(json.dumps(plan))
    assert report_on(bench, "--plan", "plan.yml").code == 0


def test_a_pattern_need_match_in_one_shard_only(bench):
    script = metric(1) + SHARD.format(1) + metric(1, "rare") + "true"
    done = bench.plan(script, format="observer", shards=2, metrics=["*latency", "*rare"]).run()
    assert (done.code, kinds(bench.report(shard="shard_0"))) == (0, [("note", "pattern")])
    assert "in any case" not in report_on(bench).out


@pytest.mark.parametrize("pattern", ["NET *", "*compile*"])
def test_a_suites_patterns_leave_a_plaidml_workload_its_duration(bench, pattern):
    bench.plan(duration(2), compare="timing", metrics=[pattern]).golden()
    move_to_suite("metrics")
    assert bench.run().report["failures"] == ["execution_duration 2.00x slower"]


def test_a_control_may_be_the_treatment_on_purpose(bench):
    assert bench.plan(metric(1), control={"x-why": "noise"}, **SERIES).run().status == "PASS"


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (metric(1), {"compare": "outputs", "format": "observer"}),
        ("dev,name,speedup\ncpu,w,2", {"compare": "outputs", "format": "dynamo"}),
        ("dev,name,accuracy\ncpu,w,pass", {"compare": "timing", "format": "dynamo"}),
    ],
)
def test_what_compare_asks_for_must_be_there(bench, script, options):
    if script.startswith("dev,"):
        script = f"echo '{script}' > \"$1/t.csv\""
    assert kinds(bench.plan(script, **options).run().report) == [("error", "result")]


def test_an_accuracy_table_needs_no_timing_against_a_control(bench):
    script = "printf 'dev,name,accuracy\\ncpu,w,pass' > \"$1/t.csv\""
    assert bench.plan(script, format="dynamo", compare="yes", control={}).run().status == "PASS"
    assert bench.plan(script, format="dynamo", compare="yes", direction="higher").run().code == 0


@pytest.mark.parametrize("lost", ["accuracy", "speedup"])
def test_one_table_does_not_stand_in_for_the_other(bench, lost):
    script = f"""
        printf 'dev,name,accuracy\\ncpu,w,pass' > "$1/accuracy.csv"
        printf 'dev,name,speedup\\ncpu,w,2' > "$1/speedup.csv"
        [ -n "$OLD" ] || rm "$1/{lost}.csv"
    """
    bench.plan(script, format="dynamo", compare="yes", control={"env": {"OLD": 1}})
    assert ("error", "result") in kinds(bench.run().report)


def test_no_ratio_is_invented_for_a_count_that_leaves_zero(bench):
    record = json.dumps({"type": "NET", "metric": "allocs", "unit": "count", "value": "%s"})
    script = f"printf 'PyTorchObserver {record}' ${{N:-4}}"
    done = bench.plan(script, control={"env": {"N": 0}}, max_pairs=3, **SERIES).run()
    assert "worse in every pair, with 0 on one side" in done.report["reason"]


@pytest.mark.parametrize(
    ("script", "options"),
    [
        (SHARD.format(0) + metric(1), SERIES),
        (SHARD.format(0) + metric(1), {**SERIES, "control": {}}),
        (SHARD.format(0) + duration(1), {"compare": "timing"}),
    ],
)
def test_a_later_shard_may_be_empty(bench, script, options):
    bench.plan(script + "true", shards=2, **options).run()
    assert bench.accept().code == 0
    assert bench.run().code == 0
    assert kinds(bench.report(shard="shard_1")) == [("excused", "empty")]


@pytest.mark.parametrize(
    ("script", "shard", "options"),
    [
        (SHARD.format(1) + metric(1) + "true", 0, {}),
        (SHARD.format(0) + metric(1), 1, {}),
        ("echo 'PyTorchObserver {cut'", 1, {}),
        ('[ "$AIBENCH_TREATMENT_GROUP" = 0 ] && ' + metric(1) + "true", 1, {"control": {}}),
        (metric(1, "$3"), 1, {"metrics": ["NET 0"]}),
    ],
    ids=["the first", "a crash", "a broken record", "the control has results", "none selected"],
)
def test_no_other_shard_is_excused_as_empty(bench, script, shard, options):
    bench.plan(script, shards=2, **SERIES, **options).run()
    assert bench.report(shard=f"shard_{shard}")["status"] == "ERROR"


def test_a_shard_with_a_baseline_may_not_fall_silent(bench):
    bench.plan(metric(1), shards=2, **SERIES).run()
    bench.accept()
    bench.plan(SHARD.format(0) + metric(1) + "true", shards=2, **SERIES).run()
    assert bench.report(shard="shard_1")["status"] == "ERROR"


def durations(**keys):
    return f"echo '{json.dumps(keys)}' > \"$1/result.json\"\n"


@pytest.mark.parametrize("control", [False, {"args": ["old.sh", "{results}"]}])
def test_the_duration_key_that_both_have_is_compared(bench, control):
    Path("old.sh").write_text(duration(1))
    script = durations(execution_duration=2, duration_per_example=0.01)
    report = bench.plan(script, compare="timing", control=control).golden(1).run().report
    assert (report["status"], report["ratio"]) == ("FAIL", pytest.approx(0.5))
    assert (report["cur.execution_duration"], report["ref.execution_duration"]) == (2, 1)


def test_unlike_duration_keys_pass_only_against_plaidmls_own_goldens(bench):
    done = bench.plan(durations(duration_per_example=0.01), compare="timing").golden(1).run()
    assert done.status == "PASS" and "but by the reference as `execution_duration`" in done.out
    assert bench.accept().code == 0
    assert bench.plan(duration(0.01), compare="timing").run().status == "ERROR"


def test_accept_stores_the_median_of_each_duration(bench):
    script = "echo >> launches; n=$(wc -l < launches)\n" + durations(
        execution_duration="N0", duration_per_example="N", compile_duration="N00"
    ).replace('"N', "\"'$n'")
    bench.plan(script, compare="timing", repeat=3, metrics="*").run()
    assert bench.accept().code == 0
    stored = json.loads(next(Path("golden").rglob("result.json")).read_text())
    del stored["benchplan"]
    assert stored == {"execution_duration": 20, "duration_per_example": 2, "compile_duration": 200}


@pytest.mark.parametrize(
    ("golden", "current", "precision", "status"),
    [
        (np.int32([100_000]), np.int32([100_001]), "high", "FAIL"),
        (np.int64([2**60]), np.int64([2**60 + 1]), "high", "FAIL"),
        (np.int32([100_000]), np.float32([100_001]), "high", "FAIL"),
        (np.int32([100]), np.uint8([100]), "high", "PASS"),
        (np.int32([100]), np.int32([101]), "low", "PASS"),
        (np.ones((2, 4)), np.ones((0, 4)), "low", "ERROR"),
    ],
)
def test_whole_numbers_match_exactly(bench, golden, current, precision, status):
    bench.plan(compare="outputs", precision=precision).golden(1, golden)
    assert bench.golden(1, current, folder="new").judge("new").status == status


@pytest.mark.parametrize("compare", ["no", "timing"])
def test_every_launch_is_held_against_the_controls_outputs(bench, compare):
    np.save("0.npy", [1.0])
    np.save("1.npy", [2.0])
    script = 'echo >> "$HOME/n"; wrong=$((AIBENCH_TREATMENT_GROUP && $(wc -l < "$HOME/n") == 2))\n'
    script += 'cp $wrong.npy "$1/result.npy"\n' + duration(1)
    done = bench.plan(script, compare=compare, repeat=3, control={"compare_outputs": True}).run()
    (failure,) = done.report["failures"]
    assert failure.startswith("in 1 of ") and "result.npy differs from the control's" in failure


@pytest.mark.parametrize("theirs", ["true", "echo > $1/result.npy", "cp empty.npy $1/result.npy"])
@pytest.mark.parametrize("is_commit", [False, True])
def test_only_another_commit_may_give_no_result_npy(bench, monkeypatch, theirs, is_commit):
    np.save("ours.npy", [1.0])
    np.save("empty.npy", [])
    if is_commit:
        as_against_a_commit(monkeypatch, identical=False)
    script = f'case $1 in */old) {theirs};; *) cp ours.npy "$1/result.npy";; esac\n'
    done = bench.plan(script + duration(1), control={"compare_outputs": True}).run()
    assert done.status == ("PASS" if is_commit else "ERROR"), done.out


def test_judge_holds_outputs_against_the_control_that_a_run_left(bench):
    np.save("0.npy", [1.0])
    np.save("1.npy", [2.0])
    script = 'cp $AIBENCH_TREATMENT_GROUP.npy "$1/result.npy"\n' + duration(1)
    bench.plan(script, compare="no", control={"compare_outputs": True}).run()
    assert bench.judge(bench.folder).status == "FAIL"
    shutil.rmtree(bench.folder / "control")
    done = bench.benchplan("judge", "plan.yml", bench.case, "--results", bench.folder)
    assert done.code == 2 and "needs the control's files" in done.err


def test_each_launch_is_on_record(bench):
    report = bench.plan(metric(1) + metric(2), warmup=1, control={}, **SERIES).run().report
    launches = report["launches"]
    assert [(item["index"], item["warmup"]) for item in launches] == [(n, n < 2) for n in range(14)]
    assert sorted(launches, key=lambda item: item["started"]) == launches
    assert sum(item["side"] == "control" for item in launches) == 7
    assert report["series"][0]["per_launch"] == [2] * 6
    assert report["comparisons"][0]["control_per_launch"] == [2] * 6


def test_both_sides_get_paths_of_one_length(bench):
    script = 'echo "${#HOME} ${#TMPDIR} ${#1} $(env | wc -c)" >> lengths\n' + metric(1)
    bench.plan(script, control={}, **SERIES).run()
    # The padding that shifts the heap changes from pair to pair.
    assert (len(lines("lengths")), lines("lengths")[::2]) == (12, lines("lengths")[1::2])


def test_output_is_utf8_whatever_it_starts_with(bench):
    bench.plan("printf '\\377\\376a\\000b\\000\\n'\n" + metric(2), format="observer")
    assert bench.start().wait() == 0
    assert bench.judge(bench.folder).status == "PASS"
    Path("saved.log").write_bytes((bench.folder / "workload.log").read_bytes()[2:])
    assert bench.benchplan("read", "saved.log").code == 0


@pytest.mark.parametrize("name", ["a\\n::error::b", "a\\r::error::b", "::error::b"])
def test_a_series_name_starts_no_line(bench, name):
    record = f'{{"type": "{name}", "metric": "m", "unit": "ms", "value": \'$X\'}}'
    script = f"printf '%s' 'PyTorchObserver {record}'"
    said = [bench.plan(script, env={"X": 1}, **SERIES).run(), bench.accept()]
    said += [bench.plan(script, env={"X": 9}, **SERIES).run(), report_on(bench), bench.accept()]
    said.append(bench.benchplan("read", bench.folder / "report.json"))
    said.append(bench.benchplan("calibrate", "plan.yml", bench.case, "--pairs", 5))
    for done in said:
        assert ":error::b" in done.out or "Missing baseline" in done.out
        assert not [line for line in done.out.splitlines() if line.lstrip().startswith("::")]


def test_accept_refuses_a_name_that_was_redacted(bench, monkeypatch):
    monkeypatch.setenv("MODEL", "resnet50")
    bench.plan(metric(1, "$MODEL"), pass_env="MODEL", **SERIES).run()
    done = bench.accept()
    assert (done.code, "`pass_env`" in done.out, Path("golden").exists()) == (1, True, False)


def test_a_run_that_cannot_start_leaves_an_error_and_not_the_last_pass(bench):
    Path("libk.so").touch()
    assert bench.plan(libraries="libk.so", skip=True).run().status == "PASS"
    Path("libk.so").unlink()
    done = bench.run()
    assert (done.code, done.status, report_on(bench).code) == (2, "ERROR", 1)


def test_a_broken_plan_leaves_no_earlier_verdict(bench):
    bench.plan(name="other").run()
    bench.plan().run()
    assert report_on(bench).code == 0
    Path("plan.yml").write_text("SUITES: [")
    assert (bench.run().code, report_on(bench, "--plan", "plan.yml").code) == (2, 2)
    assert {path.parts[2] for path in Path("out").rglob("*.*")} == {"other"}
    assert list(Path("page").iterdir()) == []


def test_a_case_that_left_the_plan_leaves_no_verdict(bench):
    bench.plan().run()
    name = bench.report()["label"]
    bench.plan(name="other")
    assert bench.benchplan("run", "plan.yml", name, "--out", "out").code == 2
    assert list(Path("out").rglob("*.json")) == []


def test_two_runs_into_one_folder_take_turns(bench):
    script = (
        'echo in >> events; until [ -e go ]; do sleep 0.01; done; ls "$1" && echo out >> events'
    )
    first = bench.plan(script).start()
    wait_until(lambda: lines("events"))
    second = bench.start()
    wait_until(lambda: "-> FLOCK" in Path("/proc/locks").read_text())
    Path("go").touch()
    assert (first.wait(), second.wait(), lines("events")) == (0, 0, ["in", "out"] * 2)


def test_files_of_the_control_and_the_workload_are_no_results(bench):
    rows = json.dumps({"benchmarks": [{"name": "t", "stats": {"data": ["T"]}}]})
    script = (
        f'mkdir "$1/sub"; echo \'{rows}\' | sed s/T/$T/ | tee "$1/report.json" "$1/sub/report.json"'
    )
    options = {"format": "pytest_benchmark", "compare": "timing", "env": {"T": 1}}
    assert bench.plan(script, control={"env": {"T": 2}}, **options).run().status == "PASS"
    assert "The one case passed" in report_on(bench).out
    assert set(bench.judge(bench.folder).report["series"][0]["values"]) == {1}


def test_a_report_of_excuses_says_that_nothing_was_measured(bench):
    assert bench.plan("exit 3", skip=True).run().status == "SKIP"
    done = report_on(bench)
    assert (done.code, "Nothing was measured" in done.out) == (0, True)
