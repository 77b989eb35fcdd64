import csv
import errno
import json
import re

import junitparser
import pytest
from msgspec.structs import replace

from benchplan._model.codec import encode
from benchplan._model.junit import junit_xml
from benchplan._model.outputs import OutputResult
from benchplan._model.series import Check
from benchplan._model.verdict import Finding
from benchplan._report.markdown import MAX_BYTES, markdown
from benchplan._report.run import Overview
from benchplan._report.wording import split_platform
from benchplan._results.result import Result
from tests.unit.report_samples import HOSTILE, expected, put, report, store

pytestmark = pytest.mark.slow

PLAN = """
PLATFORMS: {cpu: {}, cuda: {}}
SUITES:
  infer:
    platforms: {cpu: {pipelines: [ci, nightly]}, cuda: {pipelines: [nightly]}}
    runner: sh
    workloads: {conv: {}}
"""


@pytest.fixture
def render(benchplan, tmp_path, monkeypatch):
    """Stores reports and runs the command on them. The result can `read` an output."""
    monkeypatch.chdir(tmp_path)
    for name in ("GITHUB_STEP_SUMMARY", "BUILDKITE_STEP_ID", "BUILDKITE_PARALLEL_JOB"):
        monkeypatch.delenv(name, raising=False)
    put(tmp_path, {"plan.yml": PLAN})

    def run(reports, *flags):
        folder = store(put(tmp_path / "results", {}), *reports)
        result = benchplan("report", folder, "--out", "out", *flags)
        result.read = lambda name: (tmp_path / "out" / name).read_text(encoding="utf-8")
        return result

    return run


def test_a_wrong_output_and_a_failed_check_are_shown_among_many(render):
    message = "the output y [n=2] differs from the golden in 3 of 4 elements"
    wrong = report("wrong", "FAIL", findings=[Finding("failure", "correctness", message)])
    wrong.outputs = [OutputResult(f"right{n}", "computed", True, "int8") for n in range(300)]
    wrong.outputs += [OutputResult("y [n=2]", "golden", False, "bfloat16", [2, 2], 3)]
    wrong.checks = [Check("sorted", "fail", detail="1 < 2")]
    result = render([wrong])
    assert message in result.out and "in 3 of 4 elements" in result.read("summary.md")
    page = " ".join(re.sub("<[^>]*>", " ", result.read("report.html").replace("<wbr>", "")).split())
    assert "y [n=2] bfloat16 [2, 2] fail the golden 3 right0" in page
    assert "101 more in results.json" in page and "sorted 1 &lt; 2 fail" in page


def test_a_full_disk_is_named(render, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.replace", fail)
    done = render([report()])
    assert (done.code, done.err.partition(";")[0]) == (
        2,
        "out/report.html: No space left on device",
    )


def test_a_red_run(render):
    slow = report("slow", "FAIL", "keras-plaid-ocl-gfx900", ratio=0.5)
    slow.case = replace(slow.case, batch_size=8)
    slow.execution_duration, slow.reference_duration = 0.002, 0.001
    result = render([report("fine"), slow], "--commit", "abc123")
    assert (result.code, result.read("status.txt")) == (1, "error\n")
    assert re.search(r"FAILED +infer/slow/\S+ bs8 +2 ms +2.00x slower\n +slow is wrong", result.out)
    assert result.read("report.csv").splitlines()[:2] == [
        "label,status,gpu,engine,workload,batch_size,cur_com,cur_run,ref_run,ratio,reason",
        f"{slow.case.name} bs8,FAIL,gfx900,plaid_ocl,slow,8,,0.002,0.001,0.5,slow is wrong",
    ]
    document = json.loads(result.read("results.json"))
    assert (document["format_version"], document["counts"]) == (1, {"fail": 1, "pass": 1})
    assert document["results"][0]["report"]["stamp"]["commit"] == "abc123"
    assert "infer/fine" in result.read("summary.md")
    assert "infer/fine" not in result.read("annotation.md")


def test_tolerated_results_are_green_and_say_what_they_are(render):
    unsure = [Finding("excused", "inconclusive", "too noisy")]
    result = render(
        [
            report("a", "FAIL", soft_fail=True),
            report("b", "SKIP", findings=unsure),
            report("c", flaky=True, attempts=2),
            report("d", "SKIP"),
        ]
    )
    assert (result.code, result.read("status.txt")) == (0, "success\n")
    assert "1 soft-failed, 1 flaky, 1 excused.\n1 of 4 cases inconclusive" in result.out
    (suite,) = junitparser.JUnitXml.fromfile("out/junit.xml")
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (4, 0, 0, 3)
    assert [case.result[0].message if case.result else case.system_out for case in suite] == [
        "Inconclusive: too noisy",
        "Soft failure: a is wrong",
        "Flaky: passed on attempt 2.",
        "Excused: d is wrong",
    ]


def test_junit_tells_errors_from_failures():
    text = junit_xml([report("a", "FAIL"), report("b", "ERROR")])
    (suite,) = junitparser.JUnitXml.fromstring(text.encode())
    assert [type(case.result[0]) for case in suite] == [junitparser.Failure, junitparser.Error]


@pytest.mark.parametrize(
    ("flags", "code", "counts"),
    [
        ([], 0, {"pass": 1, "unreachable": 1}),
        (["--pipeline", "ci"], 0, {"pass": 1}),
        (["--platforms", "cuda"], 1, {"error": 1, "pass": 1}),
        (["--platforms", "all"], 1, {"error": 1, "pass": 1}),
    ],
)
def test_checks_against_the_plan(render, flags, code, counts):
    result = render([report()], "--plan", "plan.yml", *flags)
    assert (result.code, json.loads(result.read("results.json"))["counts"]) == (code, counts)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "no results"),
        (["--pipeline", "ci"], "add --plan"),
        (["--plan", "plan.yml", "--pipeline", "typo"], "choose from: ci, nightly"),
        (["--plan", "plan.yml", "--platforms", "typo"], "choose from: all, cpu, cuda"),
        (["--expect", "plan.yml"], "plan.yml:2: not valid JSON"),
    ],
)
def test_bad_input(render, flags, message):
    result = render([], *flags)
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize(("reachable", "headline"), [(True, "1 of 1"), (False, "Nothing was")])
def test_under_bazel_no_testlogs_is_a_red_run(benchplan, render, tmp_path, reachable, headline):
    case = {"case": encode(expected().case), "label": "//ci:a", "reachable": reachable}
    put(tmp_path, {"expect.json": json.dumps({"cases": [case]})})
    result = benchplan("report", "absent", "--expect", "expect.json", "--out", "a", "--out", "b")
    assert result.code == 1
    assert headline in result.out
    assert (tmp_path / "b/report.html").exists()


def test_states_the_false_alarm_bound_of_the_whole_matrix(render):
    gated = [report(f"w{n}", ratio=1.0, false_alarm_rate=0.001) for n in range(3)]
    page = render([*gated, report("stored", ratio=1.0)]).read("report.html")
    assert "the 3 cases timed against a control: at most 0.3%" in page
    assert "No false-alarm bound holds for the 1 case" in page


def test_hostile_text_stays_text(render):
    findings = [Finding("failure", "crash", f"{HOSTILE}\n# heading")]
    fields = {"findings": findings, "log_tail": f"```\n{HOSTILE}", "reproduce": HOSTILE}
    stamp = {"build_url": "javascript:alert(1)"}
    soft = report(HOSTILE, "FAIL", "soft", soft_fail=True, findings=findings)
    result = render([report(HOSTILE, "FAIL", stamp=stamp, **fields), soft])
    shown = HOSTILE.replace("\x00\x1b\ud800", r"\x00\x1b\ud800")
    assert shown in result.out

    (suite,) = junitparser.JUnitXml.fromfile("out/junit.xml")
    case = next(iter(suite))
    assert (case.name, case.result[0].message) == (f"infer/{shown}/cpu", f"{shown}\n# heading")

    row = next(csv.DictReader(result.read("report.csv").splitlines(keepends=True)))
    assert (row["workload"], row["reason"]) == (f"'{shown}", f"'{shown}\n# heading")
    assert json.loads(result.read("results.json"))["results"][0]["report"]["workload"] == HOSTILE

    page = result.read("report.html")
    assert page.count("<script>") == 1
    assert not re.search("\x00|\x1b|javascript:", page)

    prose = re.sub(r"(?ms)^(`{3,})text$.*?^\1$", "", result.read("summary.md"))
    assert not re.search(r"<script|\*\*y|[^\\]`|\[l\]|http://e|\x00|\n# heading", prose)
    assert {line.count("|") for line in prose.splitlines() if line.startswith("|")} == {4}


def test_markdown_keeps_the_worst_within_the_limit():
    findings = [Finding("failure", "performance", "\N{SNOWMAN}" * 300)]
    reports = [report(f"w{n}", "FAIL", ratio=1 / n, findings=findings) for n in range(1, 1501)]
    text = markdown(Overview([Result(item) for item in reports]), passes=True)
    assert MAX_BYTES - 2000 < len(text.encode()) <= MAX_BYTES
    shown = [int(number) for number in re.findall(r"infer/w(\d+)/", text.partition("**Failed")[2])]
    assert shown == list(range(1500, 1500 - len(shown), -1))
    assert f"{1500 - len(shown)} more did not fit" in text


@pytest.mark.parametrize("room", [MAX_BYTES - 1, 300, 3])
def test_the_step_summary_is_appended_within_the_limit(render, tmp_path, monkeypatch, room):
    path = put(tmp_path, {"step": "x" * (MAX_BYTES - room)}) / "step"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    render([report(f"w{n}") for n in range(20)])
    content = path.read_bytes()
    assert content.startswith(b"x")
    assert len(content) <= MAX_BYTES
    assert (b"All 20 cases passed" in content) == (room > 3)


def test_annotate_pipes_to_the_agent(render, tmp_path, monkeypatch):
    script = '#!/bin/sh\necho "$@" > call\n/bin/cat > body\n'
    agent = put(tmp_path / "bin", {"buildkite-agent": script}) / "buildkite-agent"
    agent.chmod(0o755)
    monkeypatch.setenv("PATH", str(agent.parent))
    result = render([report(status="FAIL")], "--annotate")
    assert (tmp_path / "call").read_text() == "annotate --style error --context benchplan\n"
    assert (tmp_path / "body").read_text(encoding="utf-8") == result.read("annotation.md")
    contexts = set()
    monkeypatch.setenv("BUILDKITE_STEP_ID", "step")
    for parallel_job in ("0", "1", "0"):
        monkeypatch.setenv("BUILDKITE_PARALLEL_JOB", parallel_job)
        render([], "--annotate")
        contexts.add((tmp_path / "call").read_text().split()[-1])
    assert contexts == {"benchplan-step-0", "benchplan-step-1"}
    agent.unlink()
    result = render([], "--annotate")
    assert result.code == 2
    assert "buildkite-agent failed" in result.err


def test_platform_names_of_any_length():
    names = ["keras-tf-cuda-gp100gl", "pml-llvm-cpu", "cpu"]
    engines = [("tf_cuda", "gp100gl"), ("pml_llvm", "cpu"), ("", "cpu")]
    assert [split_platform(name) for name in names] == engines
