"""Packages to which a feature is added by adding a module."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Generic, TypeVar, cast

T = TypeVar("T")


class Plugins(Generic[T]):
    """What each module of `package` calls `attribute`, by the module's name."""

    def __init__(self, package: str, attribute: str) -> None:
        self._package = package
        self._attribute = attribute

    def names(self) -> list[str]:
        folders = importlib.import_module(self._package).__path__
        return sorted({module.name for module in pkgutil.iter_modules(folders)})

    def get(self, name: str) -> T:
        """Imports that one module only."""
        module = importlib.import_module(f"{self._package}.{name}")
        return cast(T, getattr(module, self._attribute))

    def all(self) -> dict[str, T]:
        return {name: self.get(name) for name in self.names()}
