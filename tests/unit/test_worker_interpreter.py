"""The option `interpreter`, with a virtual environment in the place of a vendor's container."""

import json
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support.environments import write_plan
from tests.support.wheels import make_wheel

PROBE = "python -c 'import vendor, kernels; print(vendor.WHOSE, kernels.WHOSE)'"


@pytest.fixture(autouse=True)
def python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BENCHPLAN_CACHE", str(tmp_path / "cache"))
    venv.create("the vendor's", symlinks=True)
    (site,) = Path("the vendor's").glob("lib/*/site-packages")
    for name in ("vendor", "kernels"):
        with zipfile.ZipFile(make_wheel(tmp_path, name, {f"{name}.py": "WHOSE = 'theirs'"})) as whl:
            whl.extractall(site)
    return str(tmp_path / "the vendor's/bin/python")


def packages():
    (report,) = Path("out").rglob("report.json")
    return json.loads(report.read_text())["packages"]


def test_a_workload_gets_its_packages_and_the_report_lists_them(benchplan, python, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/vendor/lib")
    result = benchplan(*write_plan(f"{PROBE}; echo $LD_LIBRARY_PATH", interpreter=python))
    assert "theirs theirs\n/vendor/lib\n" in result.out, result
    assert packages().keys() == {"python", "vendor", "kernels"}


def test_wheels_lie_over_it_and_leave_it_unchanged(benchplan, python, tmp_path):
    files = {"kernels.py": "WHOSE = 'ours'\ndef main(): import vendor; print('tool')"}
    more = {"requires": ["vendor==1.0"], "console_scripts": {"tool": "kernels:main"}}
    wheel = make_wheel(tmp_path, "kernels", files, "2.0", **more)
    before = sorted(Path("the vendor's").rglob("*"))
    arguments = write_plan(f"{PROBE}; tool", interpreter=python, wheels=[wheel.name])
    result = benchplan(*arguments, "--package", wheel)
    assert "theirs ours\ntool\n" in result.out, result
    assert (packages()["kernels"], packages()["vendor"]) == ("2.0", "1.0")
    assert sorted(Path("the vendor's").rglob("*")) == before

    make_wheel(tmp_path, "kernels", files, "2.0", requires=["vendor>1"])
    result = benchplan(*arguments, "--package", wheel)
    assert result.code and "requires vendor>1, but 1.0 is installed" in result.out


@pytest.mark.parametrize(
    ("path", "message"), [("/absent/python", "cannot be run"), ("/bin/true", "is not a Python")]
)
def test_a_worker_without_it_is_an_error(benchplan, path, message):
    result = benchplan(*write_plan("true", interpreter=path))
    assert result.code and "ERROR" in result.out
    assert f"the interpreter {path} on" in result.out and message in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interpreter": "python3"}, "give it as the worker has it"),
        ({"interpreter": "/p", "python": "3.12"}, "'python' needs a conda_env or requirements"),
        ({"interpreter": "/p", "requirements": "r.txt"}, "both give the environment"),
    ],
)
def test_mistakes_in_the_plan(benchplan, options, message):
    write_plan("true", **options)
    result = benchplan("check", "plan.yml")
    assert result.code == 2 and message in result.err


def test_the_machine_that_checks_the_plan_need_not_have_it(benchplan):
    write_plan("true", interpreter="/absent/python")
    assert benchplan("check", "plan.yml", "--strict").code == 0
    assert benchplan("lock", "plan.yml").code == 0
