"""Copies the Python that runs this code into a prefix, from which it runs wherever that is put."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from benchplan._base.errors import InputError

# Other people's packages and settings, and what no benchmark imports.
_LEFT_OUT = shutil.ignore_patterns(
    *("site-packages", "dist-packages", "sitecustomize.py", "EXTERNALLY-MANAGED", "__pycache__"),
    *("config-3*", "test", "_test*.so", "idlelib", "tkinter", "_tkinter*.so", "turtledemo"),
)
_LIBRARY = re.compile(r"(?m)^\t(?:.+ => )?(/.+) \(0x\w+\)$")
_BESIDE_THE_PROGRAM = b"$ORIGIN/../lib"
_REMEDY = "name another Python with --repo_env=BENCHPLAN_PYTHON=PATH, or use the option `python`"


def identity() -> str:
    """Tells builds of Python apart, but not the places where one build is installed."""
    return f"{sys.version} {sysconfig.get_config_var('SOABI')}"


def minor_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def copy_into(prefix: Path) -> dict[str, str]:
    """Copies the program, the standard library and the headers. Returns the package's version."""
    standard_library = _standard_library()
    name, base = standard_library.name, standard_library.parents[1]
    source = base / "bin" / name
    if not source.exists():
        source = Path(sys.executable)
    shutil.copytree(
        standard_library, prefix / "lib" / name, ignore=_LEFT_OUT, ignore_dangling_symlinks=True
    )
    (prefix / "lib" / name / "site-packages").mkdir()
    if sys.platlibdir != "lib":
        (prefix / sys.platlibdir).symlink_to("lib")
    if (base / "include" / name).is_dir():  # Triton and the like compile against these.
        shutil.copytree(base / "include" / name, prefix / "include" / name)
    _copy_program(source, prefix / "bin" / name)
    # The system's libraries are not Python's own, and every machine has them.
    if base != Path("/usr"):
        _copy_libraries([source, *standard_library.glob("lib-dynload/*.so")], base, prefix)
    _check(prefix, name)
    return {"python": platform.python_version()}


def site_packages(prefix: Path) -> Path:
    return prefix / "lib" / _standard_library().name / "site-packages"


@contextlib.contextmanager
def as_virtual_environment(prefix: Path) -> Iterator[None]:
    """Makes installers use the plain layout, which some distributions change outside one."""
    home = _standard_library().parents[1] / "bin"
    (prefix / "pyvenv.cfg").write_text(f"home = {home}\ninclude-system-site-packages = false\n")
    yield
    (prefix / "pyvenv.cfg").unlink()


def _standard_library() -> Path:
    """Not by `sys.base_prefix`, which under rules_python is a folder of links."""
    return Path(os.path.realpath(os.__file__)).parent


def _copy_program(source: Path, target: Path) -> None:
    content = source.read_bytes()
    libraries = os.fsencode(sysconfig.get_config_var("LIBDIR") or "")
    if sysconfig.get_config_var("Py_ENABLE_SHARED") and len(libraries) >= len(_BESIDE_THE_PROGRAM):
        # It finds libpython by an absolute path. Slashes keep the string's length.
        content = content.replace(libraries, _BESIDE_THE_PROGRAM.ljust(len(libraries), b"/"))
    target.parent.mkdir()
    target.write_bytes(content)
    target.chmod(0o755)
    for alias in ("python", "python3"):
        target.with_name(alias).symlink_to(target.name)


def _copy_libraries(binaries: list[Path], base: Path, prefix: Path) -> None:
    needing = [path for path in binaries if not _LEFT_OUT("", [path.name])]
    listed = subprocess.run(["ldd", *needing], capture_output=True).stdout
    for library in map(Path, set(_LIBRARY.findall(os.fsdecode(listed)))):
        if library.parent.resolve().is_relative_to(base):
            shutil.copy(library, prefix / "lib" / library.name)


def _check(prefix: Path, name: str) -> None:
    query = "import site, sys, zlib; print(sys.prefix, *site.getsitepackages(), sep='\\n')"
    command = [str(prefix / "bin/python"), "-I", "-B", "-c", query]
    done = subprocess.run(command, env={}, capture_output=True, text=True, errors="replace")
    lines = done.stdout.splitlines()
    if lines[:1] != [str(prefix)]:
        said = " ".join((done.stderr or done.stdout).split())[-300:]
        raise InputError(f"a copy of {sys.executable} does not run by itself ({said}); {_REMEDY}")
    if str(site_packages(prefix)) not in lines:  # Debian's Python looks here instead.
        (prefix / "lib" / name / "dist-packages").symlink_to("site-packages")
