"""Packages to which a feature is added by adding a module."""

from __future__ import annotations

import functools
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
        return sorted(_modules_in(*importlib.import_module(self._package).__path__))

    def get(self, name: str) -> T:
        """Imports that one module only."""
        module = importlib.import_module(f"{self._package}.{name}")
        return cast(T, getattr(module, self._attribute))

    def all(self) -> dict[str, T]:
        return {name: self.get(name) for name in self.names()}


@functools.cache
def _modules_in(*folders: str) -> frozenset[str]:
    return frozenset(module.name for module in pkgutil.iter_modules(folders))
