"""Keeps the generated pages in step with the code, and every command's help complete."""

import shlex

import pytest

from benchplan._cli.main import COMMANDS, parse
from tools.generated_docs import cli
from tools.generated_docs.__main__ import DOCS, stale_pages


@pytest.mark.parametrize("columns", ["20", "500"])
def test_the_pages_are_fresh_in_any_terminal(monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", columns)
    assert not list(stale_pages(DOCS)), "run: python -m tools.generated_docs"


def test_an_edited_or_absent_page_is_stale(tmp_path):
    commands = (DOCS / "commands.md").read_text("utf-8")
    (tmp_path / "commands.md").write_text(commands.replace("--keep-gb", "--keep"), "utf-8")
    manual = (DOCS / "plan.md").read_text("utf-8")
    (tmp_path / "plan.md").write_text(manual.replace("| `retry` |", "| `tries` |"), "utf-8")
    assert {path.name for path in stale_pages(tmp_path)} == {
        "commands.md",
        "plan.md",
        "plan.schema.json",
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_help_gives_an_example_that_parses(benchplan, name):
    shown = benchplan(name, "--help")
    program, *words = shlex.split(shown.out.partition("\nexample:\n")[2])
    assert (shown.code, program) == (0, "benchplan")
    assert parse(words).command == name


def test_every_argument_has_help():
    silent = [
        (name, action.dest)
        for name, parser in cli.parsers().items()
        for action in cli.arguments(parser)
        if not (action.help or "").strip()
    ]
    assert silent == []
