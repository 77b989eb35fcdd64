"""The `main` of every test and tool: it swaps the toolchain's Python for the runner's own.

It runs on any Python from 3.8, and imports nothing that Python has not loaded already.
"""

import os
import sys


def _code(here: str) -> str:
    """A `bazel run` tool has all of the code among its files, and a test only the runner's."""
    tools = os.path.join(here, "tools.zip")
    return tools if os.path.exists(tools) else os.path.join(here, "runner.zip")


def _interpreter_prefix(here: str) -> str:
    archive = os.path.realpath(os.path.join(here, "environment.tar.gz"))
    try:
        with open(os.path.join(os.path.dirname(archive), "prefix.txt")) as stream:
            prefix = stream.read()
        # The quick form of what `acquire` tries first.
        if prefix.startswith(os.path.dirname(archive)) and os.statvfs(prefix).f_flag & os.ST_RDONLY:
            return prefix
    except OSError:
        pass
    sys.path.insert(0, _code(here))
    from pathlib import Path

    from benchplan._environments.store import acquire

    fallback = Path(os.environ.get("TEST_TMPDIR", ""), ".benchplan").absolute()
    return str(acquire(Path(here), fallback))


def _adopt_host_variables() -> None:
    """Only a local test has them: see benchplan/_bazel/host.py."""
    case = os.environ.get("BENCHPLAN_CASE")
    if not case:
        return
    repository = os.path.dirname(os.path.dirname(os.path.realpath(os.path.join("..", case))))
    try:
        with open(os.path.join(repository, "host-variables"), "rb") as stream:
            entries = stream.read().split(b"\0")[:-1]
    except OSError:
        return
    for entry in entries:
        name, _, value = entry.partition(b"=")
        os.environb.setdefault(name, value)


def main() -> None:
    _adopt_host_variables()
    here = os.path.dirname(os.path.abspath(__file__))
    python = os.path.join(_interpreter_prefix(here), "bin", "python3")
    # Some toolchains set these, and Python takes them for its own path even under -I.
    for name in ("PYTHONEXECUTABLE", "__PYVENV_LAUNCHER__"):
        os.environ.pop(name, None)
    os.execv(python, [python, "-I", "-B", "-X", "utf8", _code(here), *sys.argv[1:]])


if __name__ == "__main__":
    main()
