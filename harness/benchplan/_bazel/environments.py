"""Gives each of a plan's environments a repository, named by its content."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

from benchplan._base.digests import value_digest
from benchplan._environments.lock import lock_path, recipe_for
from benchplan._environments.provider import PROVIDERS
from benchplan._model.case import Case, Environment
from benchplan._plan.plan import Plan


class PlanEnvironments:
    """The environments of one plan.

    Attributes:
        requests: Repository name to what `repository.environment` reads.
        warnings: About locks that are out of date.
    """

    def __init__(self, plan_name: str, plan: Plan, watched: set[Path]) -> None:
        self.requests: dict[str, str] = {}
        self.warnings: list[str] = []
        self._names: dict[Environment | None, str] = {}
        for environment in sorted({case.environment for case in plan.cases if case.environment}):
            file, python = environment.file, environment.python
            on_worker = PROVIDERS.get(environment.provider).on_worker
            if not on_worker:
                lock = lock_path(Path(file))
                watched.update([lock.parent, lock])
            is_there = on_worker or Path(file).is_file()
            recipe, warning = recipe_for(environment) if is_there else (None, "")
            if warning and warning not in self.warnings:
                self.warnings.append(warning)
            name = f"{plan_name}_env_{(recipe.key() if recipe else value_digest(file))[:12]}"
            title = f"{file} with Python {python}" if python else file
            request = {"title": title, "recipe": asdict(recipe) if recipe else None}
            self.requests.setdefault(name, json.dumps(request, sort_keys=True))
            self._names[environment] = name

    def name_for(self, case: Case) -> str:
        return self._names.get(case.environment, "")
