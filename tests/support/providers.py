"""One workspace with a case for each way of giving a workload its packages, but for conda."""

import subprocess

from tests.support.bazel import SYSTEM_PYTHON

_PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    format: bench
    compare: outputs
    runner: python
    args: [ci/timed.py]
    data: [ci/timed.py]
    wheels: ['kernel-{version}-py3-none-any.whl']
    workloads:
      requirements: {requirements: ci/requirements.txt}
      interpreter: {interpreter: WORKERS_PYTHON}
      py_binary: {runner: ':timed', args: [], wheels: []}
"""
_BUILD = """
load("@hub//:requirements.bzl", "requirement")
wheel(name = "kernel", distribution = "kernel", srcs = ["kernel.py"], requires = ["six"])
py_binary(name = "timed", srcs = ["timed.py", "kernel.py"], imports = ["."],
          deps = [requirement("six"), "@rules_benchplan//:bench"])
plan_tests(name = "plan", plan = PLAN, package = ":kernel")
"""
# The old rules_python of these tests cannot install a wheel with the Python that runs pytest.
_HUB = f"""
pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
pip.parse(name = "hub", requirements_lock = "//ci:requirements.txt",
          python_interpreter = "{SYSTEM_PYTHON}")
use_repo(pip, "hub")
"""
_SIX = "4721f391ed90541fddacab5acf947aa0d3dc7d27b2e1e8eda2be8970586c3274"
_FILES = {
    "ci/requirements.txt": f"six==1.17.0 --hash=sha256:{_SIX}\n",
    "ci/kernel.py": "import six\ndef run(): return six.__version__",
    "ci/timed.py": """
        import kernel
        from benchplan import bench

        print("six", kernel.run())
        bench.time("run", kernel.run)
        bench.check("ran", True)
        """,
}
_VERSIONS = {"requirements": "1.17.0", "interpreter": "0.1", "py_binary": "1.17.0"}


def with_each_provider(workspace, folder):
    """The worker's Python is a virtual environment in `folder`, with a six of its own."""
    subprocess.run([SYSTEM_PYTHON, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "six.py").write_text("__version__ = '0.1'")
    (site / "six-0.1.dist-info").mkdir()
    (site / "six-0.1.dist-info/METADATA").write_text("Name: six\nVersion: 0.1\n")
    workspace.reset(_PLAN.replace("WORKERS_PYTHON", f"{folder}/bin/python"), _BUILD, _FILES)
    with (workspace.root / "MODULE.bazel").open("a") as module:
        module.write(_HUB)
    return workspace


def check_each_provider(workspace, worker=None):
    for provider, version in _VERSIONS.items():
        name = f"s/{provider}/cpu"
        report = workspace.report(name)
        assert f"six {version}\n" in workspace.printed(name)
        assert report["packages"]["six"] == version
        assert report["series"][0]["name"] == "run"
        assert report["host"]["runner"].startswith("Python 3.")
        assert worker in (None, report["host"]["worker"])
