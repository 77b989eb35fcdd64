"""What `//ci:compare` says of a run. tests/e2e has the comparisons themselves."""

import json

import pytest

from benchplan._bazel.client import without_secrets
from benchplan._model.verdict import Finding
from benchplan._report.markdown import markdown
from benchplan._report.page.render import render_page
from benchplan._report.run import Overview
from benchplan._report.terminal import terminal_table
from benchplan._results.result import Result
from benchplan._workflows.compare import write_outcomes
from tests.unit.report_samples import HOSTILE, report


@pytest.mark.parametrize(
    ("status", "found", "outcome"),
    [
        ("PASS", [], "passed"),
        ("SKIP", [("excused", "inconclusive")], "inconclusive"),
        ("SKIP", [("excused", "waiver")], "excused"),
        ("FAIL", [("failure", "inconclusive")], "inconclusive"),
        ("FAIL", [("failure", "performance"), ("excused", "inconclusive")], "slower"),
        ("FAIL", [("failure", "performance"), ("failure", "check")], "wrong"),
        ("FAIL", [("failure", "exception")], "error"),
        ("ERROR", [("error", "crash"), ("failure", "performance")], "error"),
    ],
)
def test_the_worst_case_gives_the_outcome(tmp_path, status, found, outcome):
    findings = [Finding(severity, kind, "why") for severity, kind in found]
    results = [Result(report("other")), Result(report("conv", status, findings=findings))]
    write_outcomes(tmp_path, "abc", results, set())
    assert json.loads((tmp_path / "compare.json").read_text()) == {
        "format_version": 1,
        "outcome": outcome,
        "control_commit": "abc",
        "cases": {"//ci:infer/other/cpu": "passed", "//ci:infer/conv/cpu": outcome},
    }


@pytest.mark.parametrize(
    ("flag", "shown"),
    [
        ("--remote_header=x-api-key=secret", "--remote_header=x-api-key=[redacted]"),
        ("--remote_exec_header=key=secret", "--remote_exec_header=key=[redacted]"),
        ("--test_env=TOKEN=secret", "--test_env=TOKEN=[redacted]"),
        ("--remote_cache=https://me:secret@cache/x", "--remote_cache=https://[redacted]@cache/x"),
        ("--test_env=TOKEN", "--test_env=TOKEN"),
        ("--platforms=@repository//:arm", "--platforms=@repository//:arm"),
    ],
)
def test_the_command_in_a_report_holds_no_credentials(flag, shown):
    assert without_secrets(flag) == shown


def test_a_green_run_still_warns_of_a_shared_environment_and_keeps_the_reason_as_text():
    notes = [Finding("note", "environment", HOSTILE), Finding("note", "packages", "six 1 to 2")]
    run = Overview([Result(report(name, findings=notes)) for name in ("a", "b", "c")])
    for text in (terminal_table(run), markdown(run, passes=False), render_page(run)):
        plain = text.replace("<wbr>", "")
        assert plain.count("Warning: in infer/a/cpu and 2 other cases, =1+1") == 1
        assert plain.count("In infer/a/cpu and 2 other cases, six 1 to 2.") == 1
        assert "\x1b" not in text
    assert "<script>alert" not in markdown(run, passes=False) + render_page(run)
