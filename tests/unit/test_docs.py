"""Keeps the reference of the rules in step with the Starlark, and every link alive."""

import ast
import re

import pytest

from tests.support.bazel import ROOT

RULES = (ROOT / "docs/commands.md").read_text()
PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")])


def definition(file, name):
    """Returns a macro's parameters, or a dict's keys. Starlark parses as Python."""
    for node in ast.parse((ROOT / "bazel" / file).read_text()).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            return {argument.arg for argument in node.args.args}
        if isinstance(node, ast.Assign) and node.targets[0].id == name:
            return {key.value for key in node.value.keys}
    raise AssertionError(f"{file} has no {name}")


def first_column(heading, table):
    section = RULES.partition(f"{heading}`\n")[2].partition("\n#")[0]
    rows = section.partition(f"| {table} |")[2].partition("\n\n")[0]
    return set(re.findall(r"(?m)^\| `([a-z_]+)` \|", rows))


@pytest.mark.parametrize(
    ("heading", "file", "name"),
    [
        ("`benchplan_plan", "repositories.bzl", "benchplan_plan"),
        ("`benchplan_wheels", "repositories.bzl", "benchplan_wheels"),
        ("### `plan_tests", "private/plan_tests.bzl", "plan_tests"),
        ("### `wheel", "private/wheel.bzl", "_ATTRS"),
        ("### `wheel_package", "private/package.bzl", "_ATTRS"),
    ],
)
def test_every_argument_is_documented(heading, file, name):
    assert first_column(heading, "Argument") == definition(file, name) | {"name"}


def test_every_tool_and_define_is_documented():
    tools = definition("private/plan_tests.bzl", "_TOOLS")
    assert first_column("### `plan_tests", "Target") == tools | {"all_wheels"}
    starlark = "".join(path.read_text() for path in ROOT.glob("bazel/private/*.b*"))
    defines = re.findall(r'(?:DEFINE = |define_values = \{)"(\w+)"', starlark)
    assert set(re.findall(r"`--define=(\w+)=", RULES)) == set(defines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
