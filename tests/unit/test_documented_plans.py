"""Every complete plan in the README and the docs loads."""

import re
import textwrap
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._plan.loader import load_plan

ROOT = Path(__file__).parents[2]
PLANS = {
    f"{page.name}-{number}": textwrap.dedent(text)
    for page in sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
    for number, text in enumerate(re.findall(r"(?s)```ya?ml\n(.*?)```", page.read_text("utf-8")), 1)
    if "SUITES:" in text and "PLATFORMS:" in text
}
MISSING_FILE = re.compile(r"is missing; paths start|matches no file")


def warnings_of(text, root):
    """Gives each glob of `scripts` a file, since a plan with no workloads is an error."""
    for pattern in re.findall(r"scripts: \[?'?([^\s'\],]+)", text):
        script = root / re.sub(r"\*+", "any", pattern)
        script.parent.mkdir(parents=True, exist_ok=True)
        script.touch()
    (root / "plan.yml").write_text(text, "utf-8")
    warnings = load_plan(root / "plan.yml", root).warnings
    return [line for line in warnings if not MISSING_FILE.search(line)]


@pytest.mark.parametrize("name", PLANS)
def test_the_plan_lacks_nothing_but_files(name, tmp_path):
    assert warnings_of(PLANS[name], tmp_path) == []


def test_each_replaced_system_has_a_plan():
    assert sum(name.startswith("migrating.md") for name in PLANS) == 4


def test_a_misspelt_key_would_be_noticed(tmp_path):
    with pytest.raises(InputError, match="tolerence"):
        warnings_of(PLANS["migrating.md-1"] + "    tolerence: 1\n", tmp_path)
