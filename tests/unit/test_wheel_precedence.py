"""What the wheels provide is imported from them, whatever is ahead on sys.path."""

import ast
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

from benchplan._wheels import precedence
from benchplan._wheels.install import install
from benchplan._wheels.venv import make_venv
from tests.support.wheels import make_wheel

WHEEL, SOURCE = "print('wheel')", "print('source')"
WITH_PYTEST = {"PYTHONPATH": ":".join(sys.path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
FILES = {
    "package/__init__.py": "",
    "package/inner.py": WHEEL,
    "single.py": WHEEL,
    f"native{EXTENSION_SUFFIXES[0]}": "",
    "space/deep/part/__init__.py": WHEEL,
    "colorsys/__init__.py": WHEEL,
    "json/tool.py": WHEEL,
    "demo.pth": "# A comment\n\nlinked\nimport os; 'EARLY' in os.environ and __import__('single')",
    "linked/editable.py": WHEEL,
    "bundled/single.py": "print('bundled')",
    "variants/__init__.py": "__path__.insert(0, 'fast')",
    "variants/kernel.py": WHEEL,
}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    install([make_wheel(folder, "demo", FILES)], None, folder / "tree")
    make_venv(folder / "venv", None, folder / "tree")
    return folder / "venv"


@pytest.fixture
def python(venv, tmp_path, monkeypatch):
    """Returns the words on stdout and the lines on stderr."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, **variables):
        command = [venv / "bin/python", "-B", *arguments]
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout.split(), done.stderr.splitlines()

    return run


def write(name, text=SOURCE):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize(
    ("module", "copies"),
    [
        ("package.inner", ["package/__init__.py", "package/inner.py"]),
        ("package.inner", ["package.py"]),
        ("single", ["single.py"]),
        ("single", ["single/__init__.py"]),
        ("space.deep.part", ["space/deep/part/__init__.py"]),
        ("editable", ["editable.py"]),
    ],
)
def test_a_copy_beside_the_script_is_passed_over_and_named(python, module, copies):
    for copy in copies:
        write(f"src/{copy}")
    write("src/bench.py", f"import {module}")
    printed, (notice,) = python("src/bench.py")
    assert printed == ["wheel"]
    assert notice.startswith("benchplan: ignoring ") and f"src/{copies[0]}" in notice


@pytest.mark.parametrize(
    ("arguments", "variables"),
    [
        (["-m", "single"], {}),
        (["-c", "import single"], {}),
        (["-I", "-c", "import sys; sys.path.insert(0, 'src'); import single"], {}),
        (["-c", "import os, sys; os.system(sys.executable + ' -m single')"], {}),
        (["-c", "import os; os.chdir('/'); import single"], {"PYTHONPATH": "src"}),
        (["-c", ""], {"PYTHONPATH": "src", "EARLY": "1"}),
    ],
)
def test_no_way_onto_sys_path_hides_a_wheel(python, arguments, variables):
    write("single.py")
    write("src/single.py")
    printed, notices = python(*arguments, **variables)
    assert (printed, len(notices)) == (["wheel"], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "conftest", ["", "import pytest; pytest.register_assert_rewrite('single')"]
)
def test_pytests_root_folder_does_not_hide_a_wheel(python, conftest):
    write("single.py")
    write("conftest.py", conftest)
    write("test_it.py", "def test_it(): import single")
    printed, _ = python("-m", "pytest", "-qs", "test_it.py", **WITH_PYTEST)
    assert "wheel" in printed and "source" not in printed


@pytest.mark.slow
def test_a_copy_that_pytest_loads_by_its_path_is_refused(python):
    write("package/__init__.py")
    write("package/test_it.py", "def test_it(): import package")
    printed, _ = python("-m", "pytest", "--import-mode=importlib", code=2, **WITH_PYTEST)
    assert "was loaded in place of the wheel's package" in " ".join(printed)


def test_an_extension_module_wins_over_its_source(python):
    write("native.py")
    (origin,), _ = python(
        "-c", "import importlib.util as u; print(u.find_spec('native').origin[-3:])"
    )
    assert origin == ".so"


@pytest.mark.parametrize("initializer", ["space/unused.py", "space/__init__.py"])
def test_helpers_still_import_even_from_a_namespace_that_a_wheel_shares(python, initializer):
    write(initializer, "")
    write("helper.py")
    write("space/helper.py")
    script = "import helper, space.helper, space.deep.part"
    assert python("-c", script) == (["source", "source", "wheel"], [])


def test_the_standard_library_still_wins(python):
    assert python("-c", "import colorsys, json.tool") == ([], [])


def test_nothing_is_said_without_a_copy(python):
    assert python("-c", "import single, editable, package.inner") == (["wheel"] * 3, [])


def test_wheels_may_still_rearrange_their_own_imports(python):
    write("fast/kernel.py", "print('fast')")
    script = "import sys, bundled; sys.path[:0] = bundled.__path__; import single, variants.kernel"
    assert python("-c", script) == (["bundled", "fast"], [])


@pytest.mark.parametrize("module", ["single", "space.deep.part"])
def test_a_kept_pythonpath_wins_over_both_the_wheel_and_the_working_folder(python, module):
    copy = module.replace(".", "/") + ".py"
    write(copy)
    write(f"side/{copy}", "print('side')")
    write("editable.py")
    script = f"import {module}, editable"
    printed, _ = python("-c", script, PYTHONPATH="side", _BENCHPLAN_KEEP_PYTHONPATH="1")
    assert printed == ["side", "wheel"]


def test_a_package_on_a_kept_pythonpath_is_used_whole(python):
    write("side/package/__init__.py", "")
    write("side/package/inner.py")
    kept = {"PYTHONPATH": "side", "_BENCHPLAN_KEEP_PYTHONPATH": "1"}
    assert python("-m", "package.inner", **kept) == (["source"], [])


def test_the_finder_parses_as_python_3_7():
    assert ast.parse(Path(precedence.__file__).read_text(), feature_version=(3, 7)).body
