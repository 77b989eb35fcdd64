"""What a provider of environments is. To add one, put a module into `providers`."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from benchplan._base.plugins import Plugins
from benchplan._environments.layout import MANIFEST

if TYPE_CHECKING:
    from benchplan._documents.diagnostics import Diagnostics
    from benchplan._documents.workspace import Workspace
    from benchplan._environments.recipe import Recipe
    from benchplan._model.case import Environment


class Provider(ABC):
    """Turns a file that a plan names into a prefix. Packing and caching it are done for it.

    Every test with an environment imports its provider, which should import lazily in turn.

    Attributes:
        summary: What the plan's reference says of its option.
        on_worker: The option is an absolute path on the worker, and no file of the workspace.
    """

    summary: ClassVar[str]
    on_worker: ClassVar[bool] = False

    @abstractmethod
    def check(self, file: Path, diagnostics: Diagnostics, workspace: Workspace) -> None:
        """Reports the file's mistakes, and has `workspace` watch each file that it read."""

    @abstractmethod
    def request(self, environment: Environment, root: Path) -> tuple[Recipe, str]:
        """Returns the recipe without pins, and a key that changes only with the file's meaning.

        Neither depends on where the workspace's `root` is.
        """

    def needs_lock(self, recipe: Recipe) -> bool:
        """False where a lock of ours would have nothing to pin."""
        return True

    @abstractmethod
    def lock(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, Any]:
        """Solves the recipe afresh, and returns the pins. It may install into `prefix`."""

    @abstractmethod
    def build(self, recipe: Recipe, prefix: Path, cache: Path) -> dict[str, str]:
        """Installs into `prefix`, and returns the version of each package."""

    @abstractmethod
    def activate(self, prefix: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """Returns a workload's variables, once it runs in the environment."""

    def packages(self, prefix: Path) -> dict[str, str]:
        """Returns the version of each package that a workload finds there."""
        versions: dict[str, str] = json.loads((prefix / MANIFEST).read_bytes())["packages"]
        return versions


PROVIDERS = Plugins[Provider]("benchplan._environments.providers", "PROVIDER")
