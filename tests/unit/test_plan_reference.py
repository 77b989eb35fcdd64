"""Keeps docs/plan.md and docs/plan.schema.json in step with the code."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from benchplan._documents import document as file_limits
from benchplan._model.case_id import slug
from benchplan._plan import grammar, placeholders, values
from benchplan._plan.loader import load_plan
from benchplan._plan.options import OPTIONS
from tools.generated_docs.plan import TABLES

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = (DOCS / "plan.md").read_text("utf-8")
EXAMPLE = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_manual_has_every_key_placeholder_and_limit():
    assert set(re.findall(r"<!-- keys: (\S+) -->", MANUAL)) == set(TABLES)
    for name in {*grammar.SUITE.keys, *grammar.WORKLOAD.keys}:
        assert f"`{name}`" in MANUAL
    for name in placeholders.AT_LOAD + placeholders.AT_RUN + placeholders.IN_WHEELS:
        assert f"`{{{name}}}`" in MANUAL
    assert re.findall(r"\| ([\d,]+)", MANUAL.partition("## Limits")[2].partition("##")[0]) == [
        f"{limit:,}"
        for limit in (
            *(
                file_limits.MAX_FILE_BYTES // 2**20,
                file_limits.MAX_DEPTH,
                file_limits.MAX_EXPANDED_VALUES,
            ),
            *(values.MAX_CASES, values.MAX_RESOLVED_VALUES, values.MAX_NAME_BYTES),
        )
    ]


def test_the_manuals_labels_are_right():
    rows = re.findall(r"\| `(.*?)` \| `(.*?)` \|", MANUAL.partition("| In a label |")[2])
    assert len(rows) == 5
    assert [slug(name) for name, _ in rows] == [label for _, label in rows]


def test_the_example_loads_and_the_stated_defaults_change_nothing(tmp_path):
    path = tmp_path / "plan.yml"
    path.write_text(EXAMPLE.replace("    timeout: 5\n", ""))
    plain = load_plan(path, tmp_path)
    defaults = "".join(f"    {name}: {key.default}\n" for name, key in OPTIONS.items())
    # `profiler_time` has another default on GPU platforms.
    path.write_text(
        path.read_text() + re.sub(r"    (runner|args|profiler_time): .*\n", "", defaults)
    )
    assert load_plan(path, tmp_path) == plain
    assert (len(plain.cases), plain.warnings) == (8, [])


@pytest.fixture(scope="module")
def validator():
    schema = json.loads((DOCS / "plan.schema.json").read_text("utf-8"))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize(
    ("line", "valid"),
    [
        *((line, True) for line in ("x-note: 1", "tolerance: 5%", "retry: '2'", "wheels: a.whl")),
        *((line, True) for line in ("control: {args: [1]}", "pin_cpus: [0]", "env: {A: }", "cwd:")),
        *((line, False) for line in ("corrent: no", "retry: x", "shards: 0", "format: xml")),
        *((line, False) for line in ("control: {retry: 1}", "wheels: [[a]]", "direction: up")),
    ],
)
def test_the_schema_agrees_with_the_reader(validator, benchplan, tmp_path, line, valid):
    path = tmp_path / "plan.yml"
    path.write_text(f"{EXAMPLE}    {line}\n")
    assert validator.is_valid(yaml.safe_load(path.read_text())) == valid
    assert (benchplan("check", path, "--strict").code == 0) == valid


def test_the_schema_takes_plaidmls_plan(validator, conformance):
    plan = yaml.safe_load((conformance / "plaidml/plan.yml").read_text())
    assert [error.message for error in validator.iter_errors(plan)] == []
