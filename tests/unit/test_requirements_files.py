"""What the option `requirements` reads, and when that is another environment."""

import json
from pathlib import Path

import pytest

from benchplan._environments import lock, recipe
from benchplan._model.case import Environment
from tests.support.environments import write_plan
from tests.support.wheels import make_wheel

FILE = Path("requirements.txt")
HASHED = f"six==1.17.0 \\\n    --hash=sha256:{'0' * 64}\n"
PROJECT = '[project]\nname = "team"\ndependencies = ["six"]\n'


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def key(file=FILE, python=""):
    return lock.recipe_for(Environment("requirements", str(file), python)).key()


def key_of(text):
    FILE.write_text(text)
    return key()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_another_way_is_the_same_environment(encoding):
    plain = key_of(f"--extra-index-url https://example.invalid\n{HASHED}")
    resaved = f"# Why.\n--extra-index-url https://example.invalid\n\n{HASHED.replace('==', ' == ')}"
    FILE.write_text(resaved, encoding=encoding, newline="\r\n")
    assert key() == plain


def test_pins_included_files_local_wheels_and_the_python_all_change_the_key():
    make_wheel(Path("wheels"), "mine", {"mine.py": "one"})
    Path("base.txt").write_text("a==1")
    Path("limits.txt").write_text("b<2")
    keys = [key_of("-r base.txt\n-c limits.txt\n-f wheels\nmine"), key(python="3.12")]
    for name, text in {"base.txt": "a==2", "limits.txt": "b<3"}.items():
        Path(name).write_text(text)
        keys.append(key())
    make_wheel(Path("wheels"), "mine", {"mine.py": "two"})
    assert len({*keys, key()}) == 5


def test_a_projects_key_follows_its_lock_and_not_other_tools_settings():
    Path("pyproject.toml").write_text(PROJECT)
    Path("uv.lock").write_text('[[package]]\nname = "six"\nversion = "1"\n')
    first = key("pyproject.toml")
    Path("pyproject.toml").write_text(f"{PROJECT}[tool.ruff]\nline-length = 80\n", "utf-8-sig")
    assert key("pyproject.toml") == first
    Path("uv.lock").write_text('[[package]]\nname = "six"\nversion = "2"\n')
    assert key("pyproject.toml") != first


def test_the_machine_is_part_of_the_key():
    assert recipe.Recipe(machine="x86_64").key() != recipe.Recipe(machine="aarch64").key()


@pytest.mark.parametrize(
    ("option", "name", "text", "message"),
    [
        ("conda_env", "requirements.txt", "numpy\n", "1: not a conda file; name it in 'requir"),
        ("requirements", "env.yml", "dependencies: [a]", "a conda file goes in 'conda_env'"),
        ("requirements", "uv.lock", "", "the pyproject.toml of a uv project"),
        ("requirements", "requirements.txt", "a\n-e .", "2: '-e .' is a source folder"),
        ("requirements", "requirements.txt", "a\nb=1", "2: 'b=1' is not a pip requirement"),
        ("requirements", "requirements.txt", "--user", "1: '--user' is not an option"),
        ("requirements", "requirements.txt", "-f absent", "1: '-f absent' names nothing"),
        ("requirements", "requirements.txt", "-r requirements.txt", "includes itself"),
        ("requirements", "requirements.txt", "a\nb --only-binary=:all:", "line of its own"),
        ("requirements", "requirements.txt", "--pre torch", "1: '--pre torch' has 'torch' after"),
        ("requirements", "requirements.txt", "a @ file:///croot/a_17/work", "--format=freeze"),
        (
            "requirements",
            "requirements.txt",
            "a @ file:///croot/a-1-py3-none-any.whl",
            "under conda",
        ),
        ("requirements", "pylock.toml", "a = 1\nb = = 2", "2: not valid TOML"),
        ("requirements", "pylock.toml", "a = 1", "has no lock-version"),
    ],
)
def test_a_mistake_names_its_file_line_and_remedy(benchplan, option, name, text, message):
    Path(name).write_text(text)
    write_plan("true", **{option: name})
    result = benchplan("check", "plan.yml")
    assert result.code == 2 and result.err.startswith(f"{name}:") and message in result.err


def test_a_project_without_its_lock_is_a_warning(benchplan):
    Path("pyproject.toml").write_text(PROJECT)
    write_plan("true", requirements="pyproject.toml")
    result = benchplan("check", "plan.yml", "--strict")
    assert result.code == 1 and "no uv.lock lies beside it" in result.err


def test_list_names_the_file(benchplan):
    FILE.write_text("six")
    write_plan("true", requirements=str(FILE))
    assert json.loads(benchplan("list", "plan.yml", "--json").out)["requirements"] == str(FILE)
