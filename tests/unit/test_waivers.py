"""A waiver lets one measured change through, against one base."""

import random
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from benchplan._gate.trial import Sample, Trial
from benchplan._judge.control import subject_of
from benchplan._model.case import Build, Case, Platform
from benchplan._model.case_id import CaseId
from benchplan._model.experiment import Experiment
from benchplan._model.rules import Waiver
from benchplan._model.series import Series
from tests.support.plans import duration, kinds, metric

REASON = "Fixes <b>overflow</b> | for large n"
# As the first release with waivers wrote it.
VERSION_1 = """\
format_version: 1
plan: plan.yml
case: s/w/cpu
reason: Fixes an overflow
up_to:
  NET a: 1.26x
base:
  kind: another commit
  command: 0123456789abcdef
  commit: 1111111111111111111111111111111111111111
"""


def script(a=1, b=1, memory=1):
    return metric(a, "a") + metric(b, "b") + metric(memory, "memory", "MB")


class Project:
    """`new.sh` is held against `old.sh`, as a control or as the baseline that it gave."""

    def __init__(self, bench, paired):
        self.bench, self.paired, self.benchplan = bench, paired, bench.benchplan
        control = {"control": {"args": ["old.sh"]}} if paired else {}
        options = {"args": ["new.sh"], "data": ["*.sh"], "compare": "timing", **control}
        bench.plan(format="observer", **options)
        self.move_base()

    def move_base(self, **values):
        Path("old.sh").write_text(script(**values))
        if not self.paired:
            self.run(**values)
            assert self.bench.accept().code == 0

    def run(self, **values):
        Path("new.sh").write_text(script(**values))
        return self.bench.run()

    def waive(self, *flags, results="out"):
        words = ["plan.yml", self.bench.case, "--results", results, "--reason", REASON]
        return self.benchplan("waive", *words, *flags)


@pytest.fixture(params=["baseline", "control"])
def project(request, bench):
    return Project(bench, request.param == "control")


@pytest.fixture
def stored(bench):
    return Project(bench, paired=False)


def states(done):
    return [use["state"] for use in done.report["waivers"]]


@pytest.mark.slow
def test_a_waiver_excuses_its_series_up_to_its_size_against_its_base(project):
    assert project.run(a=1.2).code == 1
    assert "NET a: 1.20x slower, accepted up to 1.26x slower" in project.waive().out

    done = project.run(a=1.25)
    assert (done.code, done.status, states(done)) == (0, "SKIP", ["applied"])
    assert f"NET a 1.25x slower, waived up to 1.26x slower: {REASON}" in done.out
    done = project.run(a=1.27)
    assert (done.status, states(done)) == ("FAIL", ["exceeded"])
    done = project.run(a=1.2, b=1.2)
    assert (done.status, done.report["failures"]) == ("FAIL", ["NET b 1.20x slower"])
    done = project.run()
    assert (done.status, states(done)) == ("PASS", ["idle"])
    assert "spent" not in project.benchplan("check", "plan.yml").out

    project.move_base(a=1.2)
    done = project.run(a=1.44)
    assert (done.status, states(done)) == ("FAIL", ["spent"])
    checked = project.benchplan("check", "plan.yml", "--strict")
    assert (checked.code, checked.out) == (0, "plan.yml: 1 case, 1 spent waiver\n")
    assert re.match(r"waivers/s\.w\.cpu\.\w+\.yml: note: .* spent, as its \w+ has", checked.err)


@pytest.mark.slow
def test_a_control_that_only_a_switch_sets_apart_is_known_by_all_its_files(bench):
    Path("waivers").mkdir()

    def run(text):
        options = {"env": {"X": 1.2}, "control": {"env": {"X": 1}}, "data": ["work.sh", "waivers"]}
        return bench.plan(text + duration("$X"), compare="timing", **options).run()

    run("")
    bench.benchplan("waive", "plan.yml", bench.case, "--results", "out", "--reason", "r")
    assert states(run("")) == ["applied"]
    assert states(run("# another program\n")) == ["spent"]


def test_memory_beside_a_slowdown_is_waived_only_by_name(stored):
    stored.run(a=1.2, memory=2)
    assert "not waived: NET memory, 2.00x more; to accept" in stored.waive().out
    assert stored.run(a=1.2, memory=2).report["failures"] == ["NET memory 2.00x more"]
    assert stored.waive("--series", "*memory").code == 0
    assert states(stored.run(a=1.2, memory=2)) == ["applied", "applied"]


def test_waiving_again_replaces_a_waiver_that_was_exceeded(stored):
    for slowdown in (1.2, 2):
        assert stored.run(a=slowdown).code == 1
        stored.waive()
    assert states(stored.run(a=2)) == ["applied"]


def test_no_waiver_excuses_wrong_outputs_or_a_limit(bench):
    np.save("wrong.npy", [2.0])
    text = duration(2) + 'cp wrong.npy "$1/result.npy"'
    limits = {"execution_duration": {"max": "1.5 s"}}
    bench.plan(text, compare="yes", limits=limits).golden(1, [1.0]).run()
    waived = bench.benchplan("waive", "plan.yml", bench.case, "--results", "out", "--reason", "r")
    assert waived.out.count("no waiver excuses") == 2
    done = bench.run()
    assert done.status == "FAIL"
    expected = [("excused", "waiver"), ("failure", "correctness"), ("failure", "limit")]
    assert sorted(kinds(done.report)) == expected


def test_there_must_be_something_to_waive(stored):
    stored.run()
    assert stored.waive().code == 1
    Path("empty").mkdir()
    assert "no result of s/w/cpu; run it first" in stored.waive(results="empty").err
    stored.run(a=2)
    assert stored.waive("--reason", " ").code == 2
    assert stored.waive("--series", "other").code == 1
    assert not Path("waivers").exists()


def test_every_report_shows_a_waiver_made_from_a_downloaded_report(stored):
    def report():
        return stored.benchplan("report", "out", "--out", "report")

    stored.run(a=1.2)
    report()
    assert stored.waive(results="report").code == 0
    stored.run(a=1.2)
    done = report()
    summary, page = (Path("report", name).read_text() for name in ("summary.md", "report.html"))
    for text in (done.out, summary, page):
        assert "Waiver applied" in text and "1.20x slower (waived)" in text
    assert "3 series compared: 1 waived" in done.out and done.code == 0
    assert "<b>overflow" not in summary + page


def write_waiver(text):
    Path("waivers").mkdir(exist_ok=True)
    Path("waivers/w.yml").write_text(text)


def test_a_waiver_against_a_commit_is_spent_once_merged(stored):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *words], check=True, capture_output=True)

    git("init", "--initial-branch=main")
    git("commit", "--allow-empty", "-m", "base")
    git("switch", "-c", "change")
    write_waiver(VERSION_1)
    git("add", "waivers")
    git("commit", "-m", "waive")
    assert stored.benchplan("check", "plan.yml").err == ""
    done = stored.run(a=1.2)  # It is held against no commit.
    assert (done.status, states(done)) == ("FAIL", [])
    git("branch", "--force", "main")
    assert "it has been merged into main" in stored.benchplan("check", "plan.yml").err


@pytest.mark.parametrize(
    ("old", "new", "code", "message"),
    [
        ("1.26x", "26%", 2, ":6: 'NET a' must be a factor above 1, not '26%'; write such as 1.25x"),
        ("1.26x", "0.8x", 2, ":6: 'NET a' must be a factor above 1"),
        ("reason: Fixes an overflow", "reason:", 2, ":4: the waiver has no 'reason'; give one"),
        ("  kind: another commit\n", "", 2, ":7: 'base' is incomplete; make the waiver again"),
        ("version: 1", "version: 2", 2, ":1: this is from a newer release; upgrade"),
        ("up_to:", "<<<<<<< HEAD\nup_to:", 2, ":5: not valid YAML"),
        ("version: 1", "version:\xa01", 2, "replace the no-break spaces"),
        (VERSION_1, "other: tool", 0, ":1: warning: this is no waiver"),
        ("s/w/cpu", "s/gone/cpu", 0, ": note: this waiver is spent, as the plan no longer has"),
    ],
)
def test_a_bad_waiver_is_named_with_its_line(bench, old, new, code, message):
    bench.plan()
    write_waiver(VERSION_1.replace(old, new))
    done = bench.benchplan("check", "plan.yml")
    assert done.code == code and done.err.startswith("waivers/w.yml") and message in done.err


def test_a_waiver_of_another_plan_in_the_folder_is_left_alone(bench):
    bench.plan()
    Path("other.yml").touch()
    write_waiver(VERSION_1.replace("plan.yml", "other.yml").replace("s/w", "s/theirs"))
    assert bench.benchplan("check", "plan.yml").err == ""


@pytest.mark.parametrize(("slowdown", "fewest", "most"), [(1.0, 0, 0), (1.2, 0, 0), (1.4, 39, 40)])
def test_under_noise_a_waiver_passes_its_slowdown_and_no_larger_one(slowdown, fewest, most):
    waiver = Waiver("w.yml", "r", {"t": 1.26}, {}, holds=True)
    case = Case(CaseId("s", "w", "p"), Platform("p"), "w", Build("r"), Build("r"), waivers=[waiver])
    noise, failures, experiment = random.Random(0), 0, Experiment.of(case)
    for _ in range(40):
        trial = Trial([subject_of(experiment, Series("t", unit="s"))], 0.05, 0.001, 100)
        while not trial.finished:
            trial.add({0: Sample(1, slowdown * noise.lognormvariate(0, 0.05))})
        failures += trial.results()[0].verdict == "slower"
    assert fewest <= failures <= most
