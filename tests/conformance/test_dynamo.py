import json

import pytest

from benchplan._base.errors import InputError
from benchplan._formats.reading import read
from benchplan._judge.checks import findings_on_statuses
from benchplan._model.verdict import status_of


def status(folder, model):
    checks = read(folder / "inductor_log").checks
    return status_of(findings_on_statuses(checks, [model], "xpu", {}))


@pytest.mark.parametrize("case", ["statuses", "four_columns", "name_is_substring", "other_device"])
def test_verdicts_match_the_original_checker(conformance, case):
    folder = conformance / "dynamo" / case
    answers = json.loads((folder / "original/result.json").read_text())
    assert set(answers) == set((folder / "models.txt").read_text().split())
    for model, answer in answers.items():
        absent = "NOT FOUND" in answer["report_checker_says"]
        expected = "ERROR" if absent else "FAIL" if answer["report_checker_exit"] else "PASS"
        assert status(folder, model) == expected, model


def test_a_stale_pass_does_not_hide_a_failure(conformance):
    assert status(conformance / "dynamo/stale_pass_then_fail", "AlbertForMaskedLM") == "FAIL"


def test_a_table_without_rows_is_an_error(conformance):
    with pytest.raises(InputError, match="no results found"):
        read(conformance / "dynamo/header_only/inductor_log")
