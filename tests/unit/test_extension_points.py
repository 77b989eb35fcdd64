"""How the code is laid out: a format is one more file, and little is public."""

import ast
import graphlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchplan._formats.format import FORMATS

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "harness/benchplan"
MANUAL = (ROOT / "docs/architecture.md").read_text("utf-8")


@pytest.fixture
def extended(bench, tmp_path, monkeypatch):
    """Adds a file to a copy of the package, and returns a way to run that copy."""
    copy = shutil.copytree(PACKAGE, tmp_path / "code/benchplan")
    monkeypatch.setenv("PYTHONPATH", str(copy.parent))
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))

    def run(*words):
        command = [sys.executable, "-m", "benchplan", *map(str, words)]
        return subprocess.run(command, capture_output=True, text=True)

    def add(path, text):
        (copy / path).write_text(text)
        return run

    return add


@pytest.mark.slow
def test_the_manuals_format_is_planned_run_accepted_judged_and_detected(bench, extended):
    path, text = re.search(
        r"`(_formats/readers/\w+\.py)`.*?```python\n(.*?)```", MANUAL, re.S
    ).groups()
    run, name = extended(path, text), Path(path).stem
    options = {"format": name, "compare": "timing"}
    run(*bench.plan("echo 'took: sort 2.5 ms'", **options).arguments())
    assert run("accept", "plan.yml", "--results", "out").returncode == 0
    assert run(*bench.arguments()).returncode == 0
    slower = run(*bench.plan("echo 'took: sort 5 ms'", **options).arguments())
    assert (slower.returncode, "sort 2.00x slower" in slower.stdout) == (1, True)
    found = json.loads(run("read", bench.folder / "workload.log", "--json").stdout)["series"]
    launches = len(bench.report()["launches"])
    assert [(series["name"], series["values"]) for series in found] == [("sort", [5])] * launches


def test_only_formats_and_the_plaidml_dialect_know_a_formats_name():
    # `json` is also the name of a flag.
    names = set(FORMATS.names()) - {"json"}
    allowed = (PACKAGE / "_formats/readers", PACKAGE / "_plan/plaidml.py")
    # Two copy the package `benchplan.bench`, and the third names Triton's package.
    namesakes = {("bench_supply.py", "bench"), ("runner_zip.py", "bench"), ("_triton.py", "triton")}
    found = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in PACKAGE.rglob("*.py")
        if not any(map(path.is_relative_to, allowed))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and node.value in names
        if (path.name, node.value) not in namesakes
    ]
    assert found == []


def test_only_gate_and_bench_are_public():
    names = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {name for name in names if not name.startswith("_")} == {"gate.py", "bench"}
    tree = ast.parse((PACKAGE / "__init__.py").read_bytes())
    assert [ast.unparse(node).split()[0] for node in tree.body[1:]] == ["__version__"]


def test_no_modules_import_each_other_in_a_circle():
    def name(path):
        return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)

    modules = {name(path): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
    imports = {
        module: {
            wanted
            for node in tree.body
            if isinstance(node, ast.ImportFrom)
            for wanted in (node.module, *(f"{node.module}.{item.name}" for item in node.names))
        }
        for module, tree in modules.items()
    }
    assert modules.keys() <= set(graphlib.TopologicalSorter(imports).static_order())
