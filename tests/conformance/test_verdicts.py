import json
from pathlib import Path

import pytest

from benchplan._model.case_id import CaseId
from benchplan._plan.loader import load_plan
from benchplan._workflows.judge_folder import judge_folder


@pytest.fixture(scope="module")
def rows(conformance):
    return list(map(json.loads, (conformance / "plaidml/verdicts.jsonl").read_text().splitlines()))


def name(row):
    return f"{row['suite']}/{row['workload']}/{row['platform']}"


def results(golden, row):
    return (
        golden / CaseId(row["suite"], row["workload"], row["result_from"], row["batch_size"]).folder
    )


def assert_matches(report, row):
    failures = [
        finding["message"] if finding["kind"] == "exception" else finding["kind"]
        for finding in report["findings"]
        if finding["severity"] == "failure"
    ]
    errors = [message.partition(";")[0] for message in report["errors"]]
    assert report["status"] == row["status"], row
    assert (failures, errors) == (row["failures"], row["errors"]), row
    for key in ("ratio", "efficiency"):
        assert report[key] == (row[key] and pytest.approx(row[key], rel=1e-9)), (key, row)


@pytest.mark.slow
def test_every_recorded_verdict_matches(conformance, rows):
    plan = load_plan(conformance / "plaidml/plan.yml", Path())
    cases = {(case.id.name, case.id.batch_size): case for case in plan.cases}
    assert len(rows) == 1593
    for row in rows:
        case = cases[name(row), row["batch_size"]]
        assert_matches(judge_folder(case, results(plan.golden, row), plan.golden).to_json(), row)


def test_the_command_prints_the_verdict(conformance, rows, benchplan):
    row = next(row for row in rows if row["failures"] == ["performance", "correctness"])
    folder = conformance / "plaidml"
    flags = ["--batch-size", row["batch_size"], "--results", results(folder / "golden", row)]
    done = benchplan("judge", folder / "plan.yml", name(row), *flags)
    assert (done.code, done.err) == (1, "")
    assert_matches(json.loads(done.out), row)
