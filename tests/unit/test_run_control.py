"""Treatment against control, and calibration. Workloads print their own numbers."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.plans import duration, kinds, lines, metric

CONTROL_ONLY = '[ "$AIBENCH_TREATMENT_GROUP" = 1 ] || '


@pytest.fixture
def versus(bench):
    """Runs a script in which `$X` differs between the sides."""

    def run(script, treatment=1, control=1, compare_outputs=False, **options):
        options = {"format": "observer", "compare": "timing", **options}
        side = {"env": {"X": control}, "compare_outputs": compare_outputs}
        return bench.plan(script, env={"X": treatment}, control=side, **options).run()

    return run


def verdicts(done):
    return {row["name"]: row["verdict"] for row in done.report["comparisons"]}


def test_a_slower_treatment_fails_with_its_ratio_and_interval(versus):
    done = versus(duration("$X"), 1.3, 1, format="plaidml")
    assert (done.code, kinds(done.report)) == (1, [("failure", "performance")])
    assert "1.30x slower" in done.report["reason"]
    (row,), (low, high) = done.report["comparisons"], done.report["interval"]
    assert low <= done.report["ratio"] == pytest.approx(1 / 1.3) and low < high < 1
    assert done.report["series"][0]["values"] == [1.3] * row["pairs"]
    assert row["control_values"] == [1] * row["pairs"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "unit", "value", "options", "verdict"),
    [
        ("latency", "ms", 1, {}, "same"),
        ("latency", "ms", 0.5, {}, "faster"),
        ("latency", "ms", 1.3, {"tolerance": 0.5}, "same"),
        ("rate", "images/s", 0.5, {}, "slower"),
        ("rate", "images/s", 2, {}, "faster"),
        ("score", "points", 0.5, {"direction": "higher"}, "slower"),
    ],
)
def test_only_a_change_for_the_worse_fails(versus, name, unit, value, options, verdict):
    done = versus(metric("$X", name, unit), value, 1, **options)
    assert verdicts(done) == {f"NET {name}": verdict}
    assert (done.code, done.status) == ((1, "FAIL") if verdict == "slower" else (0, "PASS"))


@pytest.mark.parametrize(("setting", "status", "code"), [("pass", "SKIP", 0), ("fail", "FAIL", 1)])
def test_inconclusive_is_visible_and_configurable(versus, setting, status, code):
    done = versus(metric(1), max_pairs=3, inconclusive=setting)
    assert (done.status, done.code, verdicts(done)) == (
        status,
        code,
        {"NET latency": "inconclusive"},
    )
    assert "inconclusive after 3 pairs" in done.out


@pytest.mark.slow
def test_the_gate_stops_short_of_the_timeout(versus):
    done = versus(metric(1), tolerance=0, max_pairs=10**6, timeout=0.05)
    assert kinds(done.report) == [("failure", "inconclusive"), ("note", "resolution")]


@pytest.mark.slow
def test_one_slower_series_among_several_is_named(versus):
    script = metric(1, "steady") + metric("$X", "changed")
    assert verdicts(versus(script, 2)) == {"NET changed": "slower", "NET steady": "same"}
    assert verdicts(versus(script, 2, metrics="*steady")) == {"NET steady": "same"}


@pytest.mark.parametrize(
    ("script", "treatment", "control", "reason"),
    [
        (metric(1, unit="$X"), "ms", "MB", "cannot be converted"),
        (metric("$X"), 0, 1, "the value is zero"),
        (metric("$X"), 1, 0, "the control failed: NET latency: the value is zero"),
        (metric("$X"), -1, 1, "NET latency"),
        ("[ $X = 1 ] && " + metric(1, "a") + "true", 0, 1, "no results found"),
    ],
)
def test_what_cannot_be_compared_is_an_error(versus, script, treatment, control, reason):
    done = versus(script, treatment, control)
    assert (done.code, done.status) == (1, "ERROR")
    assert reason in done.report["reason"]


@pytest.mark.parametrize("options", [{}, {"warmup": 1}, {"compare": "no", "compare_outputs": True}])
def test_a_crash_of_the_control_is_an_error_that_names_it(versus, options):
    done = versus(metric(1) + CONTROL_ONLY + "exit 4", **options)
    assert (done.code, kinds(done.report)) == (1, [("error", "crash")])
    assert done.report["reason"].startswith("the control failed: ")


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [("true", "SKIP"), ("exit 2", "ERROR")])
def test_a_known_exception_of_the_control_does_not_excuse_the_treatment(versus, ending, status):
    script = f"{CONTROL_ONLY}{{ echo no kernel; exit 1; }}\n{metric(1)}{ending}"
    # The coin must not matter.
    assert {versus(script, expected="no kernel").status for _ in range(6)} == {status}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("treatment", "control", "options", "failures"),
    [
        ("right", "right", {"compare_outputs": True}, []),
        ("right", "wrong", {}, []),
        ("wrong", "wrong", {"compare_outputs": True}, ["golden"]),
        ("right", "wrong", {"compare_outputs": True}, ["control"]),
        ("right", "wrong", {"compare_outputs": True, "compare": "no"}, ["control"]),
    ],
)
def test_outputs_are_held_against_the_golden_and_the_control(
    bench, versus, treatment, control, options, failures
):
    np.save("right.npy", [1.0])
    np.save("wrong.npy", [2.0])
    bench.plan().golden(outputs=[1.0])
    script = duration(1) + 'cp $X.npy "$1/result.npy"'
    done = versus(script, treatment, control, **{"format": "plaidml", "compare": "yes", **options})
    assert [row["against"] for row in done.report["outputs"] if not row["passed"]] == failures
    assert len(done.report["failures"]) == len(failures)
    assert done.code == len(failures)
    assert np.load(bench.folder / "control/result.npy") == np.load(f"{control}.npy")


@pytest.mark.slow
def test_each_side_warms_up_and_has_its_own_home_and_libraries(bench):
    Path("old").mkdir()
    Path("new").mkdir()
    script = 'echo "$AIBENCH_TREATMENT_GROUP ${LD_LIBRARY_PATH##*/} $HOME" >> launches\n'
    options = {"compare": "timing", "libraries": "new", "control": {"libraries": "old"}}
    done = bench.plan(script + duration(1), warmup=2, **options).run()
    assert len(lines("launches")) == 2 * (2 + done.report["comparisons"][0]["pairs"])
    control, treatment = (line.split(" ", 2) for line in sorted(set(lines("launches"))))
    assert (control[:2], treatment[:2]) == (["0", "old"], ["1", "new"])
    assert control[2] != treatment[2]


def calibrate(bench, pairs=5):
    return bench.benchplan("calibrate", "plan.yml", bench.case, "--pairs", pairs)


@pytest.mark.slow
def test_calibration_reports_noise_and_the_smallest_detectable_slowdown(bench):
    script = "echo >> launches; n=$(wc -l < launches)\n"
    script += metric(100, "steady") + metric("$((100 + n % 2 * 20))", "noisy")
    done = calibrate(bench.plan(script, format="observer"))
    steady, noisy = done.out.splitlines()
    assert (done.code, len(lines("launches"))) == (0, 10)
    assert steady.startswith("NET steady: median 100 ms; noise 0.0%")
    assert noisy.startswith("NET noisy: median 110 ms; noise 20.0%")
    smallest = [float(line.split()[-1].rstrip("%")) for line in (steady, noisy)]
    assert 5 <= smallest[0] < 5.2 < smallest[1]


def test_calibration_says_why_it_could_not_measure(bench):
    done = calibrate(bench.plan("echo broken; exit 1"))
    assert (done.code, done.out) == (1, "") and "exit code 1: broken" in done.err
    assert calibrate(bench, pairs=2).code == 2
