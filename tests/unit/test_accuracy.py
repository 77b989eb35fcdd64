import pytest

from benchplan._formats.reading import read
from benchplan._judge.checks import findings_on_missing_times, findings_on_statuses
from benchplan._model.series import Check
from benchplan._model.verdict import status_of


def row(name, status, device="xpu"):
    return Check(name, status, {"dev": device})


@pytest.mark.parametrize(
    ("rows", "status"),
    [
        ([row("Bert", "pass"), row("Other", "OOM"), row("Bert", "OOM", "cpu")], "PASS"),
        ([row("Bert", "PASS")], "PASS"),
        ([row("Bert", "pass_due_to_skip")], "FAIL"),
        ([row("Bert", "")], "FAIL"),
        ([row("Bert", "pass"), row("Bert", "fail_accuracy")], "FAIL"),
        ([row("Bert", "fail_accuracy"), row("Bert", "pass")], "FAIL"),
        ([row("DistilBert", "pass")], "ERROR"),
        ([row("Bert", "pass", "cpu")], "ERROR"),
        ([], "ERROR"),
    ],
)
def test_only_the_exact_model_and_device_count(rows, status):
    assert status_of(findings_on_statuses(rows, ["Bert"], "xpu", {})) == status


@pytest.mark.parametrize(
    ("statuses", "severity"),
    [
        (["OOM"], "excused"),
        (["pass"], "note"),
        (["fail_accuracy"], "failure"),
        (["OOM", "timeout"], "failure"),
        ([], "error"),
    ],
)
def test_only_the_known_failure_is_excused(statuses, severity):
    (finding,) = findings_on_statuses([row("m", s) for s in statuses], ["m"], "xpu", {"m": "OOM"})
    assert finding.severity == severity


def test_a_star_means_every_row_and_needs_one():
    rows = [row("a", "pass"), row("b", "OOM")]
    assert [f.message for f in findings_on_statuses(rows, ["*"], "", {})] == [
        "b: OOM, expected pass"
    ]
    assert status_of(findings_on_statuses(rows, ["*"], "cuda", {})) == "ERROR"


def test_several_devices_need_a_choice():
    (finding,) = findings_on_statuses([row("a", "pass"), row("a", "pass", "cpu")], ["a"], "", {})
    assert "rows for cpu, xpu; set `accuracy_device`" in finding.message


def test_a_near_miss_is_named():
    (finding,) = findings_on_statuses([row("BERT", "pass", "XPU")], ["Bert"], "xpu", {})
    assert "the table has BERT on XPU" in finding.message


@pytest.mark.parametrize(
    ("model", "status"),
    [
        ("good one", "PASS"),
        ("zero", "ERROR"),
        ("stale", "ERROR"),
        ("good", "ERROR"),
        ("*", "ERROR"),
    ],
)
def test_a_performance_row_must_exist_and_not_be_zero(tmp_path, model, status):
    path = tmp_path / "performance.csv"
    path.write_text(
        "dev,name,batch_size,speedup,abs_latency\n"
        "xpu,good one,8,1.5,3\nxpu,zero,0,0.0,0\nxpu,stale,8,1.5,3\nxpu,stale,8,0,0\n"
    )
    assert status_of(findings_on_missing_times(read(path).series, [model], "xpu")) == status
