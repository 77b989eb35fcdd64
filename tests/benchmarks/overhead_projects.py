"""The projects that the overhead benchmark times."""

from __future__ import annotations

import contextlib
import threading
import zipfile
from collections.abc import Iterator
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

BARE = """
load("@rules_python//python:defs.bzl", "py_test")
[
    py_test(name = "t%d" % n, srcs = ["empty.py"], main = "empty.py", legacy_create_init = 0)
    for n in range({count})
]
"""
REFRAME = """
import reframe as rfm
import reframe.utility.sanity as sn


@rfm.simple_test
class Trivial(rfm.RunOnlyRegressionTest):
    number = parameter(range({count}))
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    executable = "echo"
    executable_opts = ["hello"]

    @sanity_function
    def said_hello(self):
        return sn.assert_found("hello", self.stdout)
"""
NUMPY_PLAN = """
PLATFORMS: {cpu: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}}
    runner: bench
    args: ['{results}']
    wheels: ['kernel-{version}-py3-none-any.whl', 'bench-{version}-py3-none-any.whl']
    compare: outputs
    workloads:
      small: {conda_env: ci/small.yml}
      large: {conda_env: ci/large.yml}
"""
NUMPY_BUILD = """
wheel(name = "kernel", distribution = "kernel", srcs = ["kernel.py"], requires = ["numpy"])
wheel(
    name = "bench",
    distribution = "bench",
    srcs = ["bench.py"],
    console_scripts = {"bench": "bench:main"},
)
plan_tests(name = "plan", plan = PLAN, package = [":kernel", ":bench"])
"""
NUMPY_FILES = {
    "ci/small.yml": "dependencies: [python=3.12, numpy=2]",
    "ci/large.yml": "dependencies: [python=3.12, numpy=2]",
    "ci/kernel.py": "import numpy as np\ndef run(): return np.eye(32) @ np.ones((32, 32))\n",
    "ci/bench.py": """
        import json, sys, time
        import kernel, numpy

        def main():
            start = time.perf_counter()
            numpy.save(sys.argv[1] + "/result.npy", kernel.run())
            with open(sys.argv[1] + "/result.json", "w") as stream:
                json.dump({"execution_duration": time.perf_counter() - start}, stream)
        """,
}


def trivial_plan(count: int) -> str:
    workloads = "".join(f"      w{number}: {{args: [hello]}}\n" for number in range(count))
    return (
        "PLATFORMS: {cpu: {}}\nSUITES:\n  s:\n    platforms: {cpu: {pipelines: [ci]}}\n"
        f"    runner: echo\n    compare: no\n    workloads:\n{workloads}"
    )


def matrix_plan() -> str:
    """As many cases as `trivial_plan(10_000)`: 100 workloads, each with a matrix of 25 by 4."""
    matrix = f"    matrix: {{n: {list(range(25))}, dtype: [a, b, c, d]}}\n"
    return trivial_plan(100) + matrix + "    append_args: ['{n}', '{dtype}']\n"


def write_ballast(folder: Path, files: int, size: int) -> Path:
    """Returns a wheel of `files` data files, `size` bytes in all."""
    path = folder / "ballast-1-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        for number in range(files):
            wheel.writestr(f"ballast/{number // 100}/{number}.dat", bytes(size // files))
        info = "ballast-1.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: ballast\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


@contextlib.contextmanager
def serving(file: Path) -> Iterator[str]:
    """Yields a loopback URL of the file, as a conda file may not name local paths."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

    handler = partial(Quiet, directory=str(file.parent))
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{file.name}"
        finally:
            server.shutdown()
