"""Small inputs on which a release once gave a wrong verdict."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

HARNESS = Path(__file__).parents[2] / "harness"
_DATA = os.environ.get("BENCHPLAN_CONFORMANCE")
TRAPS = [
    f"{kind}/{path.name}"
    for kind in ("verdicts", "outputs", "readers", "sides", "doubts", "files", "calls")
    for path in sorted(Path(_DATA or "", "traps", kind).glob("*"))
] or [""]


@pytest.fixture(scope="module")
def variables(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    python = shlex.quote(sys.executable)
    for name, command in (("benchplan", f"{python} -m benchplan"), ("python", python)):
        (folder / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / name).chmod(0o755)
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}", "PYTHONPATH": str(HARNESS)}


@pytest.mark.slow
@pytest.mark.parametrize("name", TRAPS)
def test_the_verdict_is_right(conformance, variables, name):
    trap = conformance / "traps" / name
    command = ["bash", conformance / "traps/run", trap]
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    right = (trap / "check.sh").read_text().splitlines()[0]
    assert (done.returncode, done.stdout.split(":")[0]) == (0, "0 of 1 wrong"), right
