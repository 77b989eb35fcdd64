import os
import sys
from email import message_from_string
from pathlib import Path

import pytest

from benchplan._base.errors import InputError
from benchplan._wheels.install import Python, check_requirements, install
from benchplan._wheels.package import write_package
from benchplan._wheels.venv import make_venv
from tests.support.environments import fake_conda, write_plan
from tests.support.wheels import make_tar, make_wheel, rewrite_wheel

MACHINE = os.uname().machine
PYTHON = Python([3, 12, 4])


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    (tmp_path / "a b").mkdir()
    monkeypatch.chdir(tmp_path / "a b")
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def run(benchplan):
    def run(script, wheels, code=0):
        write_package(wheels, Path("pkg.tar.gz"))
        arguments = write_plan(script, wheels=[wheel.name for wheel in wheels])
        result = benchplan(*arguments, "--package", "pkg.tar.gz")
        assert result.code == code, result.out + result.err
        return result.err if code else result.out.splitlines()

    return run


def test_entry_points_scripts_and_data_work(run, tmp_path):
    files = {
        "demo.py": "import sys\ndef main(): print(open(sys.prefix + '/share/demo/text').read())",
        "demo-1.0.data/data/share/demo/text": "from data",
        "demo-1.0.data/scripts/in-python": "#!python\nimport demo; print('from', demo.__name__)",
        "demo-1.0.data/scripts/in-shell": "#!/bin/sh\necho from shell",
    }
    wheel = make_wheel(tmp_path, "demo", files, console_scripts={"demo": "demo:main"})
    lines = run("demo; in-python; in-shell", [wheel])
    assert {"from data", "from demo", "from shell"} <= set(lines)


@pytest.mark.slow
def test_a_native_library_is_found_through_exec_prefix(run, tmp_path):
    library = next(
        line.split()[-1]
        for line in Path("/proc/self/maps").read_text().splitlines()
        if "/libm.so" in line or "/libm-" in line
    )
    files = {
        "demo.py": "import ctypes, sys; ctypes.CDLL(sys.exec_prefix + '/lib/libdemo.so'); print(1)",
        "demo-1.0.data/data/lib/libdemo.so": Path(library).read_bytes(),
    }
    assert "1" in run("python -c 'import demo'", [make_wheel(tmp_path, "demo", files)])


@pytest.mark.slow
def test_a_module_named_like_a_standard_one_is_neither_imported_nor_run(run, tmp_path):
    files = {"enum/__init__.py": "raise SystemExit('shadowed')", "used.py": ""}
    wheel = make_wheel(tmp_path, "enum34", files)
    assert "Flag" in run("python -c 'import enum, used; print(enum.Flag.__name__)'", [wheel])
    install([wheel], None, tmp_path / "tree")
    assert len(list(tmp_path.glob("tree/**/enum/__pycache__/*.pyc"))) == 1


@pytest.mark.parametrize("order", ["ab", "ba"])
@pytest.mark.slow
def test_the_later_wheel_wins(run, tmp_path, order):
    wheels = [make_wheel(tmp_path, name, {"shared.py": f"print('{name}')"}) for name in order]
    assert order[1] in run("python -m shared", wheels)


def test_a_later_version_replaces_the_earlier_whole(tmp_path):
    wheels = [make_wheel(tmp_path, "demo", {f"v{n}.py": ""}, version=n) for n in "21"]
    install(wheels, None, tmp_path / "tree")
    names = {path.name for path in tmp_path.glob("tree/lib/*/site-packages/*")}
    ours = {"_benchplan_precedence.py", "00-benchplan-precedence.pth", "__pycache__"}
    assert names - ours == {"v1.py", "demo-1.dist-info"}


@pytest.mark.slow
def test_the_hosts_packages_are_not_seen(run, tmp_path, monkeypatch):
    (tmp_path / "hosts.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    probe = "from importlib.util import find_spec as f; print(f('yaml'), f('hosts'))"
    wheel = make_wheel(tmp_path, "demo", {"demo.py": ""})
    assert "None None" in run(f'python -c "import demo; {probe}"', [wheel])
    wheel = make_wheel(tmp_path, "demo", requires=["pyyaml"])
    assert "requires pyyaml, which is not installed" in run("true", [wheel], code=2)


@pytest.mark.slow
def test_an_installation_is_the_same_in_any_folder(tmp_path):
    wheel = make_wheel(tmp_path, "demo", {"demo.py": "x = 1"}, console_scripts={"demo": "demo:x"})
    trees = []
    for tree in (tmp_path / "one", tmp_path / "test/another"):
        install([wheel], None, tree)
        trees.append({p.relative_to(tree): p.read_bytes() for p in tree.rglob("*") if p.is_file()})
    assert trees[0] == trees[1]


def test_sys_prefix_shows_the_files_of_the_environment_and_of_the_wheels(tmp_path):
    for name in ["env/bin/python", "env/lib/conda.so", "env/lib/both.so", "env/share/data"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("env")
    for name in ["tree/lib/both.so", "tree/lib/wheel.so"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("tree")
    make_venv(tmp_path / "venv", tmp_path / "env", tmp_path / "tree")
    names = ["lib/conda.so", "share/data", "lib/both.so", "lib/wheel.so"]
    assert [(tmp_path / "venv" / n).read_text() for n in names] == ["env", "env", "tree", "tree"]


def test_plaidml_defect_6_no_clone_no_fetch_and_no_unchecked_archive(
    benchplan, tmp_path, monkeypatch
):
    calls = fake_conda(tmp_path / "conda", monkeypatch)
    Path("env.yml").write_text("dependencies: [tool]")
    wheel = make_wheel(tmp_path, "demo")
    script = 'echo "$CONDA_PREFIX" >> prefixes'
    arguments = [*write_plan(script, conda_env="env.yml", wheels=[wheel.name]), "--package"]
    assert [benchplan(*arguments, wheel).code for _ in range(2)] == [0, 0]

    unmet = benchplan(*arguments, make_wheel(tmp_path, "demo", requires=["six"]))
    assert unmet.code == 2 and "requires six, which is not installed" in unmet.err
    unsafe = benchplan(*arguments, make_tar(tmp_path / "pkg.tar.gz", {f"../{wheel.name}": b""}))
    assert unsafe.code == 2 and "outside its folder" in unsafe.err

    first, second = Path("prefixes").read_text().splitlines()
    assert first == second and len(calls()) == 1


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"../outside.py": ""}, "outside its folder"),
        ({"/outside.py": ""}, "outside its folder"),
        ({"demo-1.0.data/data/../../../outside.py": ""}, "outside its folder"),
        (
            {"demo-1.0.dist-info/entry_points.txt": "[console_scripts]\n../../outside.py=a:b"},
            "valid",
        ),
        ({"demo-1.0.dist-info/entry_points.txt": "[console_scripts]\ndemo = nothing"}, "valid"),
        ({"demo-1.0.dist-info/entry_points.txt": "no section"}, "valid"),
        ({"demo-1.0.dist-info/METADATA": ""}, "no Name"),
        ({"demo-1.0.dist-info/WHEEL": "Wheel-Version: 9.0"}, "valid"),
        ({"demo-1.0.data/elsewhere/file": ""}, "valid"),
    ],
)
def test_a_malformed_wheel_is_refused_by_name(tmp_path, members, message):
    wheel = rewrite_wheel(make_wheel(tmp_path, "demo"), members)
    with pytest.raises(InputError, match=f"(?s)^{wheel.name}: .*{message}"):
        install([wheel], None, tmp_path / "deep/tree")
    assert not list(tmp_path.rglob("outside.py"))


@pytest.mark.parametrize("damage", [lambda b: b[:-30], lambda b: b[:40] + b"\xff" * 9 + b[49:]])
def test_a_cut_or_garbled_wheel_is_refused_by_name(tmp_path, damage):
    wheel = make_wheel(tmp_path, "demo", {"demo.py": str(list(range(100)))})
    wheel.write_bytes(damage(wheel.read_bytes()))
    with pytest.raises(InputError, match=f"{wheel.name}: not a valid wheel"):
        install([wheel], None, tmp_path / "tree")


def test_a_wheel_for_another_python_ends_the_run(run, tmp_path):
    wheel = make_wheel(tmp_path, "demo", tag=f"cp37-cp37m-linux_{MACHINE}")
    said = run("true", [wheel], code=2)
    assert f"is not built for Python 3.{sys.version_info[1]}" in said and "BENCHPLAN_PYTHON" in said


def metadata(name, version, *requires, python=""):
    lines = [f"Name: {name}", f"Version: {version}", f"Requires-Python: {python}"]
    return message_from_string("\n".join([*lines, *(f"Requires-Dist: {r}" for r in requires)]))


def problems(*requires, tag="py3-none-any", python=PYTHON, needs=""):
    provided = [
        metadata("NumPy", "2.1rc1", "left-to-conda"),
        metadata("jax", "1", "plugin; extra == 'cuda'", "jax[cuda]; extra == 'all'", "to-conda"),
        metadata("loop", "1", "loop[again]; extra == 'again'"),
    ]
    wheels = {
        f"demo-1-{tag}.whl": metadata("demo", "1", *requires, python=needs),
        "my_base-2-py3-none-any.whl": metadata("my_base", "2"),
    }
    try:
        check_requirements(wheels, provided, python)
    except InputError as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    "requirement",
    [
        "numpy>=2",
        "My.Base==2",
        "enum34; python_version < '3.4'",
        "pywin32; sys_platform == 'win32'",
        "pytest; extra == 'test'",
        "jax[cpu]",
        "loop[again]",
    ],
)
def test_requirements_that_are_met_or_do_not_apply(requirement):
    assert problems(requirement) == ""


@pytest.mark.parametrize(
    ("requirement", "message"),
    [
        ("six", "requires six, which is not installed"),
        ("numpy<2", "requires numpy<2, but 2.1rc1 is installed"),
        ("my-base>2", "but 2 is installed"),
        ("six; python_full_version == '3.12.4'", "requires six"),
        ("jax[cuda]", "requires plugin for jax[cuda], which is not installed"),
        ("jax[all]", "requires plugin for jax[cuda]"),
        ("numpy>>2", "metadata that cannot be read"),
    ],
)
def test_an_unmet_requirement_is_named_with_its_wheel(requirement, message):
    found = problems(requirement)
    assert found.startswith("demo-1-py3-none-any.whl ") and message in found


def test_all_problems_come_at_once_and_for_the_environments_python():
    found = problems("enum34; python_version < '3.8'", python=Python([3, 7, 1]), needs=">=3.10")
    assert "requires Python >=3.10, not 3.7.1" in found and "requires enum34" in found


@pytest.mark.parametrize(
    ("tag", "python", "fits"),
    [
        ("py2.py3-none-any", PYTHON, True),
        (f"py2.py3-none-manylinux1_{MACHINE}", PYTHON, True),
        (f"cp312-cp312-manylinux_2_99_{MACHINE}", PYTHON, True),
        (f"cp39-abi3-linux_{MACHINE}", PYTHON, True),
        (f"cp37-cp37m-linux_{MACHINE}", Python([3, 7, 0], "m"), True),
        (f"cp313-cp313t-linux_{MACHINE}", Python([3, 13, 0], "t"), True),
        (f"cp313-cp313t-linux_{MACHINE}", Python([3, 13, 0]), False),
        (f"cp311-cp311-linux_{MACHINE}", PYTHON, False),
        (f"cp312-cp312-musllinux_1_2_{MACHINE}", PYTHON, False),
        ("cp312-cp312-manylinux2014_s390x", PYTHON, False),
        ("py3-none-win_amd64", PYTHON, False),
        (f"py3-none-macosx_11_0_{MACHINE}", PYTHON, False),
        ("py2-none-any", PYTHON, False),
    ],
)
def test_tags(tag, python, fits):
    assert ("is not built for" not in problems(tag=tag, python=python)) == fits
