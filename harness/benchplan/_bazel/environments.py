"""Gives each side's environment a repository, named by its content."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchplan._base.digests import value_digest
from benchplan._base.errors import InputError
from benchplan._environments.lock import lock_path, recipe_for
from benchplan._environments.providers import PROVIDERS
from benchplan._model.case import Environment
from benchplan._model.experiment import Experiment
from benchplan._model.side import KEY_DIGITS, Side


class SideEnvironments:
    """The environments of a plan's experiments, whether the checkout's or another commit's.

    Attributes:
        requests: Repository name to what `repository.environment` reads.
        warnings: About locks that are out of date.
    """

    def __init__(self, plan_name: str, experiments: list[Experiment], watched: set[Path]) -> None:
        self.requests: dict[str, str] = {}
        self.warnings: list[str] = []
        self._names: dict[tuple[Environment | None, Path], str] = {}
        sides = [side for experiment in experiments for side in experiment.sides.values()]
        for environment, root in sorted(
            {(s.environment, s.environment_root) for s in sides if s.environment}
        ):
            file, python, is_ours = environment.file, environment.python, root == Path()
            # A commit's files never change, so they need no watching.
            if is_ours and not PROVIDERS[environment.provider].on_worker:
                lock = lock_path(root / file)
                watched.update([lock.parent, lock])
            request: dict[str, Any] = {"title": f"{file} with Python {python}" if python else file}
            try:
                recipe = recipe_for(environment, root)
                key, request["recipe"] = recipe.key(), asdict(recipe)
            except InputError as error:  # It fails only the cases that use it, and not `lock`.
                key, request["error"] = value_digest(str(error)), str(error)
                if is_ours and (root / file).exists() and str(error) not in self.warnings:
                    self.warnings.append(str(error))
            name = f"{plan_name}_env_{key[:KEY_DIGITS]}"
            if is_ours or name not in self.requests:
                self.requests[name] = json.dumps(request, sort_keys=True)
            self._names[environment, root] = name

    def name_for(self, side: Side) -> str:
        return self._names.get((side.environment, side.environment_root), "")
