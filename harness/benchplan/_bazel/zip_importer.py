"""Imports from the runner's ZIP, without two detours that cost every case about 10 ms."""

from __future__ import annotations

import pkgutil
import sys
import zipimport
from collections.abc import Iterator


class _Importer(zipimport.zipimporter):
    def get_filename(self, fullname: str) -> str:
        """The original loads the module's code to tell, and later loads it again."""
        path = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{path}/__init__.pyc" if self.is_package(fullname) else f"{path}.pyc"


def _modules(importer: _Importer, prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Lists a package, as pkgutil does from the same cache, but without importing `inspect`."""
    for path in zipimport._zip_directory_cache[importer.archive]:  # type: ignore[attr-defined]
        if path.startswith(importer.prefix) and path.endswith(".py"):
            name, _, below = path[len(importer.prefix) : -len(".py")].partition("/")
            if name != "__init__" and below in ("", "__init__"):
                yield prefix + name, bool(below)


def install(archive: str) -> None:
    def importer_for(path: str) -> _Importer:
        if not path.startswith(f"{archive}/"):
            raise ImportError(path)
        return _Importer(path)

    sys.path_hooks.insert(0, importer_for)
    for path in [path for path in sys.path_importer_cache if path.startswith(f"{archive}/")]:
        del sys.path_importer_cache[path]
    pkgutil.iter_importer_modules.register(_Importer, _modules)  # type: ignore[attr-defined]
