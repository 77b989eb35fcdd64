"""A quarantined case or series is measured and listed, and cannot fail until its last day."""

from pathlib import Path

import pytest

from benchplan._model import rules
from tests.support.plans import metric

pytestmark = pytest.mark.slow

LAST_DAY, NEXT_DAY = "2031-05-31", "2031-06-01"
NOISY = {"reason": "Noisy <since> May", "until": LAST_DAY}


@pytest.fixture(autouse=True)
def set_day(monkeypatch):
    def set_to(day):
        monkeypatch.setattr(rules, "today", lambda: day)

    set_to(LAST_DAY)
    return set_to


def run(bench, a, b, quarantine):
    return bench.plan(
        metric("$A", "a") + metric("$B", "b"),
        format="observer",
        compare="timing",
        env={"A": a, "B": b},
        control={"env": {"A": 1, "B": 1}},
        quarantine=quarantine,
    ).run()


def reports(bench):
    done = bench.benchplan("report", "out", "--out", "report")
    files = ("summary.md", "annotation.md", "report.html")
    return done.code, [done.out, *(Path("report", name).read_text() for name in files)]


@pytest.mark.parametrize(("script", "status"), [("exit 1", "SKIP"), ("", "PASS")])
def test_every_report_lists_a_quarantine_even_of_a_case_that_passes(bench, script, status):
    done = bench.plan(script, quarantine=NOISY).run()
    assert (done.code, done.status) == (0, status)
    assert f"quarantine until {LAST_DAY}: Noisy <since> May" in done.out
    code, texts = reports(bench)
    assert code == 0 and all(f"Quarantine until {LAST_DAY}" in text for text in texts)
    assert not any("<since>" in text for text in texts[1:])
    assert "Noisy &lt;since&gt; May" in Path("report/junit.xml").read_text()


@pytest.mark.parametrize(("a", "b", "status"), [(1, 1, "PASS"), (1, 2, "SKIP"), (2, 2, "FAIL")])
def test_a_quarantined_series_leaves_the_others_gated(bench, a, b, status):
    done = run(bench, a, b, {**NOISY, "metrics": ["NET b"]})
    assert done.status == status
    assert done.report["failures"] == (["NET a 2.00x slower"] if a > 1 else [])


def test_a_case_whose_every_series_is_quarantined_has_not_passed(bench):
    done = run(bench, 1, 1, {**NOISY, "metrics": ["*"]})
    assert done.status == "SKIP" and "every series is quarantined" in done.out


def test_a_quarantine_of_a_misspelt_series_is_an_error(bench):
    done = run(bench, 1, 1, {**NOISY, "metrics": ["typo"]})
    assert done.status == "ERROR" and "'typo' in `quarantine` matches no series" in done.out


@pytest.mark.parametrize("scope", [{}, {"metrics": ["NET b"]}])
def test_no_result_outlives_the_quarantine_that_excused_it(bench, set_day, scope):
    assert run(bench, 1, 2, {**NOISY, **scope}).code == reports(bench)[0] == 0
    set_day(NEXT_DAY)
    code, texts = reports(bench)
    assert code == 1 and all(f"ended on {LAST_DAY}" in text for text in texts)
    done = bench.run()
    assert done.status == "FAIL"
    assert f"plan.yml:1: warning: this quarantine ended on {LAST_DAY}" in done.err


def test_a_reason_alone_will_do_and_no_switches_it_off(bench):
    assert bench.plan("exit 1", quarantine="The driver hangs").run().status == "SKIP"
    assert bench.plan("exit 1", quarantine="no").run().status == "ERROR"


@pytest.mark.parametrize("control", [{}, {"control": {"env": {"A": 1}}}])
def test_a_quarantined_series_does_not_excuse_the_loss_of_all_the_others(bench, control):
    script = '[ -z "$A" ] || ' + metric(1, "a") + metric(1, "b")
    options = {"format": "observer", "compare": "timing"}
    bench.plan(script, env={"A": 1}, **options).run()
    assert bench.accept().code == 0
    quarantine = {**NOISY, "metrics": ["NET b"]}
    assert bench.plan(script, quarantine=quarantine, **options, **control).run().status == "ERROR"
