import itertools
import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._base.atomic import write_json
from benchplan._cli._case_options import chosen_case, load_chosen_plan
from benchplan._cli.main import parse
from benchplan._history.samples import run_of
from benchplan._history.store import Alarm, add_alarm, add_run
from benchplan._history.trends import load_trends
from benchplan._model.case_id import CaseId
from benchplan._model.report import Report
from benchplan._model.series import Series
from benchplan._model.verdict import Comparison, Finding
from tests.support.killing import run_killed_at_rename
from tests.support.plans import duration, lines

CASE = CaseId("s", "w", "cpu")
GOOD = [100, 101, 99, 100, 102, 98, 100, 101]


def series(value, name="time", unit="ms", **params):
    return Series(name, params, unit, [value], {"p50": value}, 1)


class Project:
    def __init__(self, root, benchplan):
        self.root, self.store, self.benchplan = root, root / "the store", benchplan
        self.numbers = itertools.count()

    def arguments(self, value, commit=None, minute=None, flags=(), **fields):
        number = next(self.numbers)
        fields = {
            "status": "PASS",
            "run_id": f"run{number}",
            "hardware": "box",
            "series": [series(value)],
            **fields,
        }
        report = Report(CASE, **fields)
        results = self.root / f"results{number}"
        write_json(results / report.folder / "report.json", report.to_json())
        seconds = 1_700_000_000 + 60 * (number if minute is None else minute)
        stamp = ["--commit", commit or f"rev{number}", "--commit-time", str(seconds)]
        return ["history", str(self.store), *stamp, *flags, str(results)]

    def add(self, *args, **options):
        return self.benchplan(*self.arguments(*args, **options))

    def codes(self, values, **options):
        return [self.add(value, **options).code for value in values]

    def fill(self, values, **options):
        """Adds runs as `add` does, without looking for steps."""
        for value in values:
            number = next(self.numbers)
            stamp = {"commit": f"rev{number}", "commit_time": str(1_700_000_000 + 60 * number)}
            fields = {"hardware": "box", "series": [series(value)], **options}
            report = Report(CASE, status="PASS", run_id=f"run{number}", stamp=stamp, **fields)
            add_run(self.store, run_of(report))

    def ask(self, *flags):
        return self.benchplan("history", self.store, *flags)

    def states(self):
        return [(s.commit, s.kind, s.state) for t in load_trends(self.store) for s in t.steps]

    def files(self):
        return {path: path.read_bytes() for path in self.store.rglob("*.json")}

    def points(self):
        (trend,) = load_trends(self.store)
        return [(point.commit, point.value) for point in trend.points]


@pytest.fixture
def project(tmp_path, benchplan, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("BUILDKITE_COMMIT", "GITHUB_SHA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return Project(tmp_path, benchplan)


def test_a_step_is_announced_once_with_its_commits(project):
    assert project.codes([*GOOD, 130]) == [0] * 9
    arguments = project.arguments(130)
    result = project.benchplan(*arguments)
    assert result.code == 1
    assert "time is 1.30x slower: first bad commit rev8, last good rev7" in result.out
    stored = project.files()
    assert project.benchplan(*arguments).code == 0
    assert project.files() == stored
    assert project.codes([131, 129]) == [0, 0]
    listing = project.benchplan("history", project.store)
    assert (listing.code, "first bad commit rev8" in listing.out) == (0, True)


def test_runs_of_commits_in_between_narrow_a_step_without_a_second_alarm(project):
    project.codes(GOOD)
    assert [project.add(130, minute=minute).code for minute in (20, 21)] == [0, 1]
    assert project.add(130, "culprit", minute=15).code == 0
    assert project.add(100, "innocent", minute=14).code == 0
    listing = project.benchplan("history", project.store)
    assert "first bad commit culprit, last good innocent" in listing.out


def test_cached_result_is_no_new_sample(project):
    project.codes(GOOD)
    assert project.codes([300, 300, 300], run_id="cached") == [0, 0, 0]
    assert project.points()[7:] == [("rev7", 101), ("rev8", 300)]


def test_commits_go_by_time_then_arrival_and_pool_their_runs(project):
    for value, commit, minute in [(1, "z", 5), (2, "y", 5), (3, "x", 1), (5, "z", 5), (90, "z", 5)]:
        project.add(value, commit, minute)
    assert project.points() == [("x", 3), ("z", 5), ("y", 2)]


@pytest.mark.parametrize(
    "fields",
    [
        {"status": "ERROR"},
        {"status": "SKIP", "findings": [Finding("error", "timeout", "late")]},
        {"status": "FAIL", "findings": [Finding("failure", "crash", "signal 11")]},
        {"series": [series(0.0)]},
        {"series": [Series("time", values=[1.0], summary={"p50": 1.0}, problem="NaN")]},
    ],
)
def test_broken_result_is_no_sample(project, fields):
    assert "1 without a valid measurement" in project.add(1, **fields).out
    assert load_trends(project.store) == []


def test_result_that_failed_its_gate_is_a_sample(project):
    project.add(7, status="FAIL", findings=[Finding("failure", "performance", "slow")])
    assert project.points() == [("rev0", 7)]


def test_hardware_and_incompatible_units_have_their_own_trends(project):
    project.add(1000)
    project.add(0, series=[series(2.0, unit="s")])
    project.add(5, hardware="other")
    project.add(0, series=[series(9.0, unit="MB")])
    found = [(t.hardware, t.unit, [p.value for p in t.points]) for t in load_trends(project.store)]
    assert found == [("box", "s", [1, 2]), ("box", "MB", [9]), ("other", "ms", [5])]


def test_direction_is_respected_and_unjudged_series_never_alarm(project):
    for value in [*GOOD[:5], 200, 200]:
        rising = [series(value, name) for name in ("time", "score", "compile_duration", "loss")]
        project.add(
            0,
            series=[*rising, series(1e4 / value, "rate", "items/s")],
            direction={"score": "higher"},
            comparisons=[Comparison(name, "same") for name in ("time", "score", "rate")],
        )
    found = {t.metric: [round(s.slowdown, 2) for s in t.steps] for t in load_trends(project.store)}
    assert found == {"time": [2], "rate": [2], "score": [], "compile_duration": [], "loss": []}


def test_compile_time_never_alarms(project):
    for value in [*GOOD[:5], 200, 200]:
        assert project.add(0, series=[series(value, "compile_duration")]).code == 0


def against_control(project, value, slowdown, **fields):
    row = Comparison("time", "same", slowdown=slowdown, pairs=6)
    return project.add(value, comparisons=[row], **fields).code


def test_one_control_cancels_the_machine(project):
    runs = [(100, 0.5)] * 5 + [(200, 0.5)] * 3 + [(100, 0.6)] * 2
    assert [against_control(project, *run) for run in runs] == [0] * 9 + [1]


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("allocations", [0] * 6 + [500] * 2, "allocations is up from 0 to 500"),
        ("hit rate", [90] * 6 + [0] * 2, "hit rate is down from 90 to 0"),
        ("score", [1000] * 6 + [100] * 2, "score is 10.00x lower"),
        ("score", [100] * 6 + [1000] * 2, "score is 10.00x higher"),
    ],
)
def test_zeros_and_either_way_of_an_unknown_direction_are_steps(project, name, values, said):
    runs = [project.add(0, series=[series(value, name, "")]) for value in values]
    assert ([run.code for run in runs], said in runs[-1].out) == ([0] * 7 + [1], True)


@pytest.mark.slow
def test_a_control_that_moves_to_a_faster_release_is_no_step(bench):
    for day, control in enumerate([20] * 5 + [10] * 2, 1):
        sides = {"env": {"T": 10}, "control": {"env": {"T": control}}}
        assert bench.plan(duration("$T"), compare="timing", **sides).run().code == 0
        flags = ["--commit", f"c{day}", "--commit-time", f"2026-01-0{day}T00:00:00+00:00"]
        assert bench.benchplan("history", "store", "out", *flags).code == 0


def test_moving_control_leaves_the_measured_values(project):
    runs = [(100, 1.0)] * 5 + [(200, 2.0), (200, 1.0)]
    codes = [
        against_control(project, *run, stamp={"control_commit": f"parent{at}"})
        for at, run in enumerate(runs)
    ]
    assert codes == [0] * 6 + [1]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: json.dumps(data)[:40], "not valid JSON"),
        (lambda data: json.dumps({**data, "format_version": 2}), "upgrade"),
        (lambda data: json.dumps({**data, "commit": 3}), "restore the file"),
        (lambda data: json.dumps(data).replace('"value": 1.0', '"value": NaN'), "restore the file"),
        (lambda data: "[]", "restore the file"),
    ],
)
def test_damaged_record_is_named(project, damage, message):
    project.add(1)
    ((path, content),) = project.files().items()
    path.write_text(damage(json.loads(content)))
    result = project.benchplan("history", project.store)
    assert (result.code, str(path) in result.err, message in result.err) == (2, True, True)


def test_missing_store_and_unknown_commit_are_bad_input(project):
    assert "no history here" in project.benchplan("history", project.store).err
    result = project.benchplan("history", project.store, project.arguments(1)[-1])
    assert (result.code, "--commit" in result.err) == (2, True)


@pytest.mark.slow
def test_concurrent_writers_lose_nothing_and_announce_once(project):
    project.codes(GOOD)
    commands = [[sys.executable, "-m", "benchplan", *project.arguments(130)] for _ in range(4)]
    writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands * 2]
    assert sorted(writer.wait() for writer in writers) == [0] * 7 + [1]
    assert [commit for commit, _ in project.points()] == [f"rev{n}" for n in range(12)]


@pytest.mark.parametrize("moment", ["before 1", "after 1", "before 2"])
@pytest.mark.slow
def test_killed_writer_loses_neither_sample_nor_alarm(project, moment):
    project.codes([*GOOD, 130])
    arguments = project.arguments(130)
    assert run_killed_at_rename(moment, arguments) == -signal.SIGKILL
    result = project.benchplan(*arguments)
    assert (result.code, "first bad commit rev8" in result.out) == (1, True)
    assert [value for _, value in project.points()] == [*GOOD, 130, 130]


def test_a_case_of_the_plan_without_a_result_fails_the_command(bench):
    bench.plan(duration(1)).run()
    command = ["history", "store", "out", "--plan", "plan.yml", "--commit", "c"]
    assert bench.benchplan(*command).code == 0
    bench.plan(name="absent")
    done = bench.benchplan(*command)
    assert (done.code, "s/absent/cpu: No result" in done.err) == (1, True)


def test_a_damaged_history_does_not_cost_the_report(bench):
    bench.plan(duration(1)).run()
    command = ["report", "out", "--out", "page", "--history", "store"]
    assert (bench.benchplan(*command).code, lines("page/status.txt")) == (2, ["success"])
    bench.benchplan("history", "store", "out", "--commit", "c")
    (record,) = Path("store").rglob("run-*.json")
    record.with_name(f"run-{'0' * 24}.json").touch()
    done = bench.benchplan(*command)
    assert (done.code, f"run-{'0' * 24}.json" in done.err) == (0, True)
    assert 'id="trends"' in Path("page/report.html").read_text()


def test_an_excursion_that_was_announced_is_forgotten_and_hides_no_later_step(project):
    project.fill(GOOD)
    assert project.codes([130, 131, 100, 101, 99]) == [0, 1, 0, 0, 0]
    assert project.states() == []
    assert project.codes([130, 131, 130, 129, 130]) == [0, 0, 0, 0, 1]


def test_recovery_is_said_once_and_fails_nothing(project):
    project.fill([*GOOD, *[130] * 9])
    assert project.codes([130, 100]) == [1, 0]
    result = project.add(101)
    assert (result.code, "Recovered step" in result.out) == (0, True)
    assert "time was 1.30x slower" in result.out and "recovered at rev18" in result.out
    assert "Recovered step" not in project.add(100).out
    assert "0 new, 0 known, 1 recovered" in project.ask().out


def test_drift_is_announced_again_only_when_it_has_doubled(project):
    project.fill([100] * 10)
    results = [project.add(100 * 1.005**commit) for commit in range(45)]
    alarms = [result.out for result in results if result.code]
    assert len(alarms) in (2, 3) and all("time has drifted 1." in text for text in alarms)
    assert [kind for _, kind, _ in project.states()] == ["drift"]


def test_an_accepted_step_stays_listed_and_the_next_one_alarms(project):
    project.fill([*GOOD, 130, 131])
    assert project.ask().code == 1
    accepted = project.ask("--accept", "rev8", "--reason", "bounds checks")
    assert (accepted.code, "time 1.30x slower" in accepted.out) == (0, True)
    listing = project.ask()
    assert listing.code == 0
    assert "Accepted step" in listing.out and "reason: bounds checks" in listing.out
    assert project.codes([130, 170, 171]) == [0, 0, 1]
    Path(accepted.out.rpartition("delete ")[2].strip()).unlink()
    assert [state for *_, state in project.states()] == ["open", "open"]


def test_drift_is_counted_anew_from_where_it_was_accepted(project):
    project.fill(100 * 1.003**commit for commit in range(60))
    ((first_bad, *_),) = project.states()
    assert project.ask("--accept", first_bad, "--reason", "more checks").code == 0
    assert project.add(100 * 1.003**60).code == 0
    project.fill(100 * 1.003**commit for commit in range(61, 100))
    assert [(kind, state) for _, kind, state in project.states()] == [
        ("drift", "accepted"),
        ("drift", "open"),
    ]
    assert project.ask().code == 1


def test_accepting_can_be_narrowed_to_a_metric(project):
    for value in [*GOOD, 130, 131]:
        project.fill([0], series=[series(value), series(value, "peak", "MB")])
    assert "peak is 1.30x more" in project.ask().out
    project.ask("--accept", "rev8", "--reason", "a cache", "--case", "s/w", "--metric", "pe*")
    assert [state for *_, state in project.states()] == ["accepted", "open"]


def test_a_change_is_worded_as_the_report_words_it(project):
    for value in [*[100] * 6, 124.2, 124.2]:
        spills = Series("spills", values=[value], summary={"p50": value}, better="lower")
        falling = [series(1e4 / value, "rate", "items/s"), series(1e4 / value, "accuracy", "")]
        project.fill([0], series=[spills, *falling])
    said = ["rate is 1.24x slower", "accuracy is 1.24x lower", "spills is 1.24x more"]
    assert all(words in project.ask().out for words in said)
    for path, content in project.files().items():  # As the first release wrote them.
        path.write_bytes(content.replace(b'"worse"', b'"unknown"'))
    assert all(words in project.ask().out for words in said)


def test_a_change_of_machine_parts_what_came_before_from_what_follows(project):
    project.fill([*GOOD, 130, 131])
    assert project.ask("--machine-change", "rev8", "--reason", "new driver").code == 0
    assert project.states() == [("rev8", "machine", "accepted")]
    assert "Change of machine in s/w/cpu" in project.ask().out
    assert project.codes([130, 129, 131, 170, 171]) == [0, 0, 0, 0, 1]


def test_a_faster_machine_is_no_recovery(project):
    project.fill([*GOOD, *[130] * 10, 100, 100, 100])
    assert project.states() == [("rev8", "step", "recovered")]
    project.ask("--machine-change", "rev18", "--reason", "new card")
    assert project.states() == [("rev8", "step", "open")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--accept rev8", "--reason"),
        ("--accept rev3 --reason r", "give one of rev8"),
        ("--accept nothing --reason r", "is no commit"),
        ("--accept rev8 --reason r --case other", "no trend matches"),
        ("results --accept rev8 --reason r", "leave out the results"),
        ("--machine-change rev8 --reason r --metric time", "all its cases"),
        ("--reason r", "need --accept"),
    ],
)
def test_a_mistaken_mark_changes_nothing(project, flags, message):
    project.fill([*GOOD, 130, 131])
    stored, result = project.files(), project.ask(*flags.split())
    assert (result.code, message in result.err, project.files()) == (2, True, stored)


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"label": "//ci:gpu.s/w/cpu"}, ["bazel", "run", "//ci:gpu.bisect", "--"]),
        ({"reproduce": "benchplan run 'my plan.yml' s/w"}, ["benchplan", "bisect", "my plan.yml"]),
        ({}, ["benchplan", "bisect", "PLAN"]),
    ],
)
def test_a_step_comes_with_the_command_that_bisects_it(project, fields, start):
    project.fill([*GOOD, 130, 131], **fields)
    command = project.ask().out.partition("bisect: ")[2].splitlines()[0]
    assert shlex.split(command) == [*start, "s/w/cpu", "--good", "rev7", "--bad", "rev8"]


def test_the_printed_command_chooses_its_case_of_a_matrix(bench):
    bench.plan(duration("$(cat seconds)"), matrix={"shape": ["2 x 2", "4,4"]}, env={"S": "{shape}"})
    for number, seconds in enumerate([1] * 5 + [2] * 2):
        Path("seconds").write_text(str(seconds))
        bench.run("--param", "shape=2 x 2")
        added = bench.benchplan("history", "store", "out", "--commit", f"rev{number}")
    _, *words = shlex.split(added.out.partition("bisect: ")[2].splitlines()[0])
    args = parse(words)
    case, _ = chosen_case(args, load_chosen_plan(args))
    assert (args.command, args.good, args.bad) == ("bisect", "rev4", "rev5")
    assert case.id.axes == (("shape", "2 x 2"),)


def test_a_step_that_the_first_release_announced_is_kept_while_it_lasts(project):
    # After this burst, today's rules would wait for more commits.
    project.fill([*GOOD, 130, 131, 130, *GOOD, 130, 131])
    assert project.states() == []
    for good, bad in [("rev7", "rev8"), ("rev18", "rev19")]:
        add_alarm(project.store, Alarm(CASE.folder, "time", "box", good, bad))
    assert project.states() == [("rev19", "step", "open")]
    assert project.codes([130] * 8) == [0] * 8


def test_a_large_store_asks_for_more_proof_and_keeps_what_it_has_announced(project):
    marginal = [100, 104, 98, 102, 110, 112, 112]
    others = [series(100, f"other {number}") for number in range(50)]
    for value, clear in zip(marginal, [*GOOD[:5], 150, 150], strict=True):
        project.fill([0], series=[series(value), series(clear, "clear time"), *others])
    assert [trend.metric for trend in load_trends(project.store) if trend.steps] == ["clear time"]
    add_alarm(project.store, Alarm(CASE.folder, "time", "box", "rev4", "rev5", "step", 1.1))
    assert len(project.states()) == 2
