"""Makes Python import from the wheels under test, even where sys.path has a copy ahead of them.

Otherwise a source folder beside the script would be measured on both sides. This file is copied
among the installed wheels, and runs whenever the workload's Python starts. So it must suit Python
3.7, and import next to nothing.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes

_KEEP_PYTHONPATH = "_BENCHPLAN_KEEP_PYTHONPATH"
# A file in the virtual environment, with a mark for each Python that starts or imports the wheels.
USE_FILE, STARTED, IMPORTED = "benchplan-use", b"s", b"i"

_find_on_path = PathFinder.find_spec


def enforce() -> None:
    """Wraps PathFinder, as hooks such as pytest's call it directly and so skip sys.meta_path."""
    finder = _WheelsFirst(os.path.dirname(__file__))
    PathFinder.find_spec = finder.find_spec  # type: ignore[method-assign, assignment]
    _mark(STARTED)


def _mark(mark: bytes) -> None:
    try:
        descriptor = os.open(os.path.join(sys.prefix, USE_FILE), os.O_WRONLY | os.O_APPEND)
    except OSError:
        return  # Nobody asks.
    os.write(descriptor, mark)
    os.close(descriptor)


class _WheelsFirst:
    def __init__(self, site: str) -> None:
        self._site = site
        self._roots = [site, *_added_by_pth_files(site)]
        self._names = {name.partition(".")[0] for root in self._roots for name in os.listdir(root)}
        self._standard_library = _standard_library()
        self._kept = _kept_pythonpath()
        self._reported: set[str] = set()
        self._unchecked = set(self._names)
        self._is_imported = False

    def find_spec(
        self, fullname: str, path: list[str] | None = None, target: None = None
    ) -> ModuleSpec | None:
        top, dot, _ = fullname.partition(".")
        if dot and top in self._unchecked:
            self._refuse_loaded_copy(top)
        usual = _find_on_path(fullname, path, target)
        wanted = self._wanted(fullname, path)
        if wanted is None:
            return usual
        if not self._is_imported:
            self._is_imported = True
            _mark(IMPORTED)
        if wanted.origin is None:  # A namespace package has no code to hide.
            return usual or wanted
        if usual is None or usual.origin is None:
            return wanted
        if not self._hides(usual.origin, wanted.origin):
            return usual
        self._report(fullname, usual.origin)
        return wanted

    def _hides(self, origin: str, wanted_origin: str) -> bool:
        file = os.path.realpath(origin)
        # One wheel may put its own bundled copy ahead of another wheel.
        in_wheels = file.startswith(os.path.realpath(self._site) + os.sep)
        return not in_wheels and file != os.path.realpath(wanted_origin)

    def _refuse_loaded_copy(self, package: str) -> None:
        """pytest's importlib mode loads a test's package by its path, which no finder can stop."""
        loaded = getattr(sys.modules.get(package), "__spec__", None)
        if not (isinstance(loaded, ModuleSpec) and loaded.name == package and loaded.origin):
            return
        wanted = self._wanted(package, None)
        if wanted and wanted.origin and self._hides(loaded.origin, wanted.origin):
            raise ImportError(
                f"benchplan: {loaded.origin} was loaded in place of the wheel's {package}; "
                "move the benchmarks out of that package, or put them in the wheel"
            )
        self._unchecked.discard(package)

    def _wanted(self, fullname: str, path: list[str] | None) -> ModuleSpec | None:
        """Returns None for a module that is not ours to place."""
        top = fullname.partition(".")[0]
        if top not in self._names:
            return None
        parents = fullname.split(".")[:-1]
        if parents and ".".join(parents) not in sys.modules:
            return None  # A tool is looking, not importing.
        if not parents and path not in (None, sys.path):
            return None  # The caller asks about particular folders.
        # An ordinary package finds its modules by its own __path__, which it may have changed.
        folders = self._roots
        for parent in parents:
            inner = (os.path.join(folder, parent) for folder in folders)
            folders = [folder for folder in inner if _is_namespace(folder)]
        provided = _find_on_path(fullname, folders)
        if provided is None or _find_module(top, self._standard_library):
            return None
        kept = [os.path.join(folder, *parents) for folder in self._kept]
        return _find_module(fullname, kept) or provided

    def _report(self, fullname: str, passed_over: str) -> None:
        top = fullname.partition(".")[0]
        if top not in self._reported and sys.stderr:
            self._reported.add(top)
            sys.stderr.write(f"benchplan: ignoring {passed_over}, as a wheel provides {fullname}\n")


def _find_module(fullname: str, folders: list[str]) -> ModuleSpec | None:
    """Leaves out namespace packages, which have no code and may span wheels and sources."""
    spec = _find_on_path(fullname, folders)
    return spec if spec and spec.origin else None


def _is_namespace(folder: str) -> bool:
    initializers = (os.path.join(folder, "__init__" + suffix) for suffix in all_suffixes())
    return os.path.isdir(folder) and not any(map(os.path.exists, initializers))


def _added_by_pth_files(site: str) -> list[str]:
    folders = []
    for name in sorted(os.listdir(site)):
        if name.endswith(".pth") and os.path.isfile(os.path.join(site, name)):
            with open(os.path.join(site, name), "rb") as stream:
                lines = os.fsdecode(stream.read()).splitlines()
            # Comments and lines of code name no folder.
            folders += [os.path.join(site, line.rstrip()) for line in lines if line.strip()]
    return [os.path.abspath(folder) for folder in folders if os.path.isdir(folder)]


def _standard_library() -> list[str]:
    extensions = [entry for entry in sys.path if os.path.basename(entry) == "lib-dynload"]
    return [os.path.dirname(os.__file__), *extensions]


def _kept_pythonpath() -> list[str]:
    entries = os.environ.get("PYTHONPATH")
    if not entries or _KEEP_PYTHONPATH not in os.environ or sys.flags.ignore_environment:
        return []
    return [os.path.abspath(entry) for entry in entries.split(os.pathsep)]
