"""Says which environment each side of a test runs in: the plan's own, or another commit's."""

from __future__ import annotations

import dataclasses
from pathlib import Path

from msgspec.structs import replace

from benchplan._bazel.control import Substitution
from benchplan._bazel.environments import PlanEnvironments
from benchplan._model.case import Case, Environment
from benchplan._plan.plan import Plan
from benchplan._workflows.commits.environments import inside
from benchplan._workflows.commits.taken import CommitEnvironment, Taken


class SideEnvironments:
    """`requests` and `warnings` are as in `PlanEnvironments`."""

    def __init__(
        self, plan_name: str, plan: Plan, substitutions: dict[str, Substitution], watched: set[Path]
    ) -> None:
        self._own = PlanEnvironments(plan_name, plan, watched)
        self.requests, self.warnings = self._own.requests, self._own.warnings
        self._names: dict[CommitEnvironment, str] = {}
        for item in substitutions.values():
            for side in (item.control, item.treatment):
                if side and side.environment and side.environment not in self._names:
                    self._add(plan_name, plan, item.case, side.environment)

    def settle(self, item: Substitution) -> tuple[Case, str, str]:
        """Returns the case with its environments, and the repositories of both.

        The control's is empty where it shares the treatment's.
        """
        environment, name = self._of(item.case, item.treatment)
        other, other_name = self._of(item.case, item.control)
        if item.case.control is None or other_name in ("", name):
            other, other_name = None, ""
        case = replace(item.case, environment=environment, control_environment=other)
        return case, name, other_name

    def _of(self, case: Case, side: Taken | None) -> tuple[Environment | None, str]:
        if side and side.environment:
            return side.environment.environment, self._names[side.environment]
        return case.environment, self._own.name_for(case)

    def _add(self, plan_name: str, plan: Plan, case: Case, taken: CommitEnvironment) -> None:
        case = replace(case, environment=taken.environment)
        with inside(taken.root):  # A commit's files never change, so they need no watching.
            found = PlanEnvironments(plan_name, dataclasses.replace(plan, cases=[case]), set())
        self._names[taken] = found.name_for(case)
        for name, request in found.requests.items():
            self.requests.setdefault(name, request)
