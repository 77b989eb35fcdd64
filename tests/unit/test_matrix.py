"""A plan's own axes, from the plan to the report."""

import json
import re
from pathlib import Path

import pytest

from benchplan._bazel.targets import suite_table
from benchplan._model.case_id import CaseId
from benchplan._plan.loader import load_plan
from tests.support.plans import duration

# What a test appends belongs to the workload, and starts on line 12.
PLAN = """\
PLATFORMS: {cpu: {}}
SUITES:
  ops:
    platforms: {cpu: {pipelines: [ci]}}
    runner: sh
    format: observer
    args: [work.sh, '{dtype}', '{n}']
    matrix: {n: [256, 1024], dtype: [float32, bfloat16]}
    workloads:
      softmax:
        timeout: 1
"""
SCRIPT = """echo 'PyTorchObserver {"type":"NET","metric":"t","unit":"ms","value":'$2'}'"""
CASE = "ops/softmax/cpu"


@pytest.fixture(autouse=True)
def workspace(bench):
    Path("work.sh").write_text(SCRIPT)


def write(*lines, text=PLAN):
    Path("plan.yml").write_text(text + "".join(f"        {line}\n" for line in lines))


def load(*lines, text=PLAN):
    write(*lines, text=text)
    return load_plan(Path("plan.yml"), Path())


def endings(plan):
    return [case.label.removeprefix(f"{CASE}/") for case in plan.cases]


def test_each_combination_is_a_case_with_its_values_filled_in(benchplan):
    plan = load("matrix_exclude: [{dtype: bfloat16, n: 1024}]")
    assert endings(plan) == ["dtype=float32,n=256", "dtype=float32,n=1024", "dtype=bfloat16,n=256"]
    assert plan.warnings == []
    row = json.loads(benchplan("list", "plan.yml", "--json", "--param", "dtype=bfloat16").out)
    assert row["params"] == {"dtype": "bfloat16", "n": "256"}
    assert row["command"] == ["sh", "work.sh", "bfloat16", "256"]


def test_axes_go_beside_batch_sizes():
    text = PLAN.replace("    runner", "    params: {ci: {batch_sizes: [1, 8]}}\n    runner")
    case = load(text=text).cases[0]
    assert case.label == f"{CASE}/bs1/dtype=float32,n=256"
    assert case.id.folder == f"{CASE}/BATCH_SIZE=1/dtype=float32,n=256"
    assert CaseId.guess(case.label.split("/")) == CaseId.guess(case.id.folder.split("/")) == case.id


def test_there_is_a_suite_for_each_value_and_for_all_combinations():
    groups = suite_table(load())["groups"]
    assert {name: len(tests) for name, tests in groups.items()} == {
        CASE: 4,
        **dict.fromkeys(["dtype=bfloat16", "dtype=float32", "n=1024", "n=256"], 2),
    }


def test_an_override_reaches_only_its_combinations():
    overrides = "{n=1024: {timeout: 2}, 'dtype=bfloat16,n=1024': {timeout: 3}}"
    plan = load(f"matrix_overrides: {overrides}")
    assert dict(zip(endings(plan), (case.timeout_minutes for case in plan.cases), strict=True)) == {
        "dtype=float32,n=256": 1,
        "dtype=bfloat16,n=256": 1,
        "dtype=float32,n=1024": 2,
        "dtype=bfloat16,n=1024": 3,
    }


def test_a_new_value_leaves_the_other_cases_as_they_were():
    before = load("control: ./work.sh", text=PLAN.replace("[256, 1024]", "[256]")).cases
    after = load("control: ./work.sh").cases
    assert len(after) == 4 and all(case in after for case in before)


@pytest.mark.parametrize("value", ["../../up", "64,64", "a b", "{x}", "模型", "a=b"])
def test_any_text_is_a_value_that_stays_in_its_folder(benchplan, value):
    plan = load(f"matrix: {{dtype: ['{value}', b], n: 1}}", "compare: no")
    done = benchplan("run", "plan.yml", CASE, "--param", f"dtype={value}", "--out", "out")
    (path,) = Path("out", CASE).glob("*/report.json")
    report = json.loads(path.read_text())
    assert (done.code, report["params"]["dtype"], report["command"][2]) == (0, value, value)
    assert re.fullmatch(r"[\w=,.]+", endings(plan)[0], re.ASCII)


def test_each_combination_has_its_own_baseline_history_and_row(benchplan):
    def run_all():
        labels = [case.label for case in load().cases]
        return [benchplan("run", "plan.yml", label, "--out", "out") for label in labels]

    first = run_all()[0]
    assert "--param dtype=float32 --param n=256" in first.out
    assert "2 to write" in benchplan("accept", "plan.yml", "n=256", "--results", "out").out
    assert benchplan("accept", "plan.yml", "--results", "out").code == 0
    assert len(list(Path("golden", CASE).glob("dtype=*,n=*/baseline.json"))) == 4
    Path("work.sh").write_text(f'[ "$1 $2" = "bfloat16 256" ] && set -- $1 512\n{SCRIPT}')
    assert [done.code for done in run_all()] == [0, 0, 1, 0]
    assert benchplan("history", "store", "out", "--commit", "c1").code == 0
    assert len(list(Path("store", CASE).glob("dtype=*,n=*"))) == 4
    done = benchplan("report", "out", "--plan", "plan.yml", "--out", "report")
    assert re.search(rf"FAILED +{CASE} dtype=bfloat16,n=256 ", done.out)
    page = Path("report/report.html").read_text()
    assert re.findall(r'<select name="\.(\w+)"', page) == ["dtype", "n"]
    # One command waives every combination that needs it.
    waived = benchplan("waive", "plan.yml", CASE, "--results", "out", "--reason", "r")
    assert (waived.code, len(list(Path("waivers").iterdir()))) == (0, 1)
    assert [done.code for done in run_all()] == [0] * 4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "is 4 cases; give --param dtype=float32 or bfloat16, and --param n=256 or 1024"),
        (["--param", "n=3"], "has no such combination"),
        (["--param", "size=3"], "and no --param size"),
        (["--param", "n"], "is not AXIS=VALUE"),
        (["--param", "n=256", "--param", "n=1024"], "n is given as both 256 and 1024"),
    ],
)
def test_a_command_says_which_values_there_are(benchplan, flags, message):
    write()
    done = benchplan("run", "plan.yml", CASE, "--out", "out", *flags)
    assert done.code == 2 and message in done.err


MANY = list(range(50))


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("matrix: {device: [a]}", 2, "named like the placeholder {device}; rename it"),
        ("matrix: {n: []}", 2, "the axis 'n' has no values, so nothing would run; give it some"),
        ("matrix: {n: [[1, 2]]}", 2, "write each as text, such as 64x64"),
        ("matrix: {2d: [1]}", 2, "cannot be a placeholder; start with a letter"),
        ("matrix: {n: 1, exclude: [{n: 1}]}", 2, "list them under 'matrix_exclude'"),
        ("matrix: [n]", 2, "write such as {n: [256, 1024]}"),
        (f"matrix: {{n: {MANY}, dtype: {MANY}, k: {MANY}}}", 2, "limit of 100,000 cases; remove"),
        ("matrix: {n: ['a b', a_b], dtype: x}", 2, "have the same label"),
        (f"matrix: {{n: {'x' * 150}, dtype: {'x' * 150}}}", 2, "too long for a file's name"),
        ("matrix: {n: 1, dtype: x, k: [1, 2]}", 2, "the axis 'k' does not reach 'softmax'"),
        ("matrix_exclude: [{n: 265}]", 2, "'n=265' under matrix_exclude matches no case"),
        ("matrix_overrides: {n=265: {retry: 1}}", 2, "under matrix_overrides matches no case"),
        ("matrix_overrides: {large: {retry: 1}}", 2, "is no combination; write it as in a label"),
        ("args: ['{dtpye}', '{n}']", 2, "did you mean {dtype}?"),
        ("tolerance: {t: lax}", 2, "'t' must be a fraction or percentage"),
        ("tolerance: {t: 10}", 2, "would mean 1000%; write that, or 10%"),
        ("tolerance: {'!t': 9%}", 2, "only 'metrics' can leave series out"),
        ("limits: {t: 5}", 2, "needs 'max' or 'min'; write such as {max: 0}"),
        ("limits: {t: {maximum: 5}}", 2, "needs 'max' or 'min'"),
        ("limits: {t: {max: '1,5 GB'}}", 2, "write such as 0, 1.5 ms or 2 GB"),
        ("limits: {process peak_memory: {max: 2}}", 2, "needs a unit that fits, as in 2 GB"),
        ("quarantine: yes", 2, "say why"),
        ("quarantine: {until: 2999-01-01}", 2, "a quarantine needs a 'reason'"),
        ("quarantine: {reason: r, until: 01/02/2999}", 2, "such as 2030-01-31"),
        ("quarantine: {reason: r, metrics: []}", 2, "'metrics' is empty; name series"),
    ],
)
def test_bad_input_is_named_with_its_line_and_remedy(benchplan, line, code, message):
    write(line)
    done = benchplan("check", "plan.yml")
    assert done.code == code
    assert any(s.startswith("plan.yml:12: ") and message in s for s in done.err.splitlines()), (
        done.err
    )


def test_a_plan_without_params_shows_nothing_of_plaidml(bench, benchplan):
    bench.plan(duration(1), compare="yes")
    said = [bench.run(), bench.accept()]
    bench.plan(duration(1), compare="timing")
    said += [bench.run(), bench.accept(), bench.run()]
    said += [benchplan("list", "plan.yml"), benchplan("list", "plan.yml", bench.case)]
    said += [benchplan("history", "store", "out", "--commit", "c1")]
    said += [benchplan("report", "out", "--out", "report", "--history", "store")]
    texts = [done.out + done.err for done in said]
    texts += [Path("report", name).read_text() for name in ("report.html", "summary.md")]
    assert re.findall(r".{0,60}(?:BATCH_SIZE|PLAIDML_|batch-size 0).{0,20}", "\n".join(texts)) == []
