"""Small environments made by the real `pack`, a stand-in for conda, and one-case plans."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pytest

from benchplan._base.digests import file_digest
from benchplan._environments.archive import pack
from benchplan._environments.build import padded_prefix
from benchplan._environments.layout import ARCHIVE, DIGEST

_ACQUIRE = """
import os, sys
from pathlib import Path
from benchplan._environments import archive, store
{before}
prefix = store.acquire(Path(sys.argv[1]), Path(sys.argv[2]))
print(prefix, flush=True)
{after}
"""

# Installs each spec as a record in conda-meta, with one program and the data that it prints.
_CONDA = """
import json, os, pathlib, re, signal, sys
if "--help" in sys.argv:
    sys.exit(print("--no-pyc"))
prefix, fault = pathlib.Path(sys.argv[sys.argv.index("--prefix") + 1]), os.environ.get("FAULT")
specs = sys.argv[len(sys.argv) - sys.argv[::-1].index("--channel") + 1:]
with open(sys.argv[0] + ".log", "a") as log:
    settings = {k: v for k, v in os.environ.items() if k.startswith(("CONDA_", "MAMBA_"))}
    print(json.dumps({"specs": specs, "prefix": str(prefix), **settings}), file=log)
for name in ("bin", "conda-meta"):
    (prefix / name).mkdir(parents=True)
(prefix / "bin/tool").write_text(f'#!/bin/sh\\ncat "{prefix}/data"\\n')
(prefix / "bin/tool").chmod(0o755)
if fault == "kill":
    sys.exit(os.kill(os.getppid(), signal.SIGKILL))
if fault == "full" and os.environ["CONDA_PKGS_DIRS"].startswith(os.environ["BENCHPLAN_CACHE"]):
    sys.exit("No space left on device")
if fault == "unsolvable":
    sys.exit("nothing provides it")
(prefix / "data").write_text("as installed\\n")
for spec in [*specs, "dependency"]:
    name = re.match(r"(?:\\S+::)?([\\w-]+)", spec)[1]
    record = {"name": name, "version": "1", "build": "0", "sha256": "ab", "url": "https://mirror"}
    (prefix / "conda-meta" / f"{name}.json").write_text(json.dumps(record))
"""


def make_archive(folder: Path, files: Mapping[str, bytes]) -> Path:
    """Returns `folder`, holding an archive. `<prefix>` in a file is where it was installed."""
    with padded_prefix(folder / "work") as prefix:
        for name, content in files.items():
            (prefix / name).parent.mkdir(parents=True, exist_ok=True)
            (prefix / name).write_bytes(content.replace(b"<prefix>", os.fsencode(prefix)))
            (prefix / name).chmod(0o755 if name.startswith("bin/") else 0o644)
        pack(prefix, folder / ARCHIVE)
    (folder / DIGEST).write_text(file_digest(folder / ARCHIVE))
    return folder


def start_acquiring(
    folder: Path, scratch: Path, before: str = "", after: str = "", wrapper: Sequence[str] = ()
) -> subprocess.Popen[str]:
    """Starts a process that prints the environment's prefix, and holds it while it lives."""
    program = _ACQUIRE.format(before=before, after=after)
    command = [*wrapper, sys.executable, "-c", program, str(folder), str(scratch)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)


def acquired(folder: Path, scratch: Path, **options: Any) -> tuple[Path, str]:
    """Returns the prefix and the warnings, once the process has let go of it."""
    process = start_acquiring(folder, scratch, **options)
    out, err = process.communicate()
    assert process.returncode == 0, err
    return Path(out.strip()), err


def with_mount(*arguments: object) -> list[str]:
    """Returns a command prefix under which `mount ARGUMENTS` holds, for that command alone."""
    script = f'mount {shlex.join(map(str, arguments))} && exec "$@"'
    return _working(["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"])


def without_root() -> list[str]:
    """Returns a command prefix under which file permissions count."""
    return [] if os.getuid() else _working(["unshare", "--map-user=1000", "--map-group=1000"])


def _working(wrapper: list[str]) -> list[str]:
    if subprocess.run(["env", *wrapper, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no user namespace")
    return wrapper


def fake_conda(folder: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[[], list[Any]]:
    """Puts the stand-in first on PATH. Returns a function that lists its calls so far."""
    folder.mkdir()
    (folder / "micromamba").write_text(f"#!{sys.executable} -S\n{_CONDA}")
    (folder / "micromamba").chmod(0o755)
    log = folder / "micromamba.log"
    log.touch()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def write_plan(script: str, **options: object) -> list[str]:
    """Writes plan.yml here, with one case that runs `script`. Returns the arguments that run it."""
    Path("workload.sh").write_text(script)
    suite = {
        "platforms": {"cpu": {"pipelines": ["ci"]}},
        "runner": "sh",
        "compare": False,
        "workloads": {"w": {"args": ["-e", "workload.sh"]}},
    }
    plan = {"PLATFORMS": {"cpu": {}}, "SUITES": {"s": {**suite, **options}}}
    Path("plan.yml").write_text(json.dumps(plan, indent=1))
    return ["run", "plan.yml", "s/w/cpu", "--out", "out"]
