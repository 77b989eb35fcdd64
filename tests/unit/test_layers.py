"""Imports follow the data: a stage may use only those before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "harness/benchplan"
# Names on one line may import each other.
LAYERS = [
    "__init__",
    "_base",
    "_model",
    "_plan",
    "_environments",
    "_wheels",
    "_devices",
    "_sampling",
    "_formats",
    "_gate gate",
    "_judge",
    "_runner",
    "_results",
    "_history",
    "_accept",
    "_report",
    "_bazel _cli _init __main__",
]
RANKS = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}


def imported_names(node, package):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        module = resolve_name("." * node.level + (node.module or ""), package)
        return [f"{module}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
        text = node.args[0].values[0] if isinstance(node.args[0], ast.JoinedStr) else node.args[0]
        return [text.value] if isinstance(text, ast.Constant) else []
    return []


def violations(root):
    found = []
    for path in sorted(root.rglob("*.py")):
        relative = path.relative_to(root)
        own = RANKS[relative.parts[0].removesuffix(".py")]
        package = ".".join(["benchplan", *relative.parts[:-1]])
        for node in ast.walk(ast.parse(path.read_bytes())):
            for name in imported_names(node, package):
                top, layer, *_ = [*name.split("."), ""]
                if top == "benchplan" and RANKS.get(layer, 0) > own:
                    found.append(f"{relative}:{node.lineno} imports {name}")
    return found


def top_level_names():
    return {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }


def test_every_stage_has_a_place():
    assert top_level_names() == set(RANKS)


def test_only_the_gate_is_public():
    assert {name for name in top_level_names() if not name.startswith("_")} == {"gate"}
    tree = ast.parse((PACKAGE / "__init__.py").read_bytes())
    assert [ast.unparse(node).split()[0] for node in tree.body[1:]] == ["__version__"]


def test_imports_point_to_earlier_stages():
    assert violations(PACKAGE) == []


@pytest.mark.parametrize(
    ("source", "allowed"),
    [
        ("from benchplan._model.case import Case", True),
        ("from benchplan import __version__", True),
        ("from . import loader", True),
        ("import benchplan._runner.run", False),
        ("from benchplan import gate", False),
        ("from .._judge import case", False),
        ("def late():\n    from benchplan._formats import formats", False),
        ("importlib.import_module(f'benchplan._cli.{name}')", False),
    ],
)
def test_every_way_to_import_is_seen(tmp_path, source, allowed):
    (tmp_path / "_plan").mkdir()
    (tmp_path / "_plan/module.py").write_text(source)
    assert len(violations(tmp_path)) == (0 if allowed else 1)
