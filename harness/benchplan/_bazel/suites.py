"""Groups a plan's tests into `test_suite`s."""

from __future__ import annotations

from benchplan._model.labels import slug
from benchplan._plan.plan import Plan


def suite_table(plan: Plan) -> dict[str, dict[str, list[str]]]:
    """Returns the tests of each suite, pipeline, and suite/workload/platform that has several."""
    suites: dict[str, list[str]] = {}
    pipelines: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    for case in plan.cases:
        suites.setdefault(slug(case.id.suite), []).append(case.label)
        for pipeline in {slug(name) for name in case.pipelines}:
            pipelines.setdefault(pipeline, []).append(case.label)
        if (group := case.id.label()) != case.label:
            groups.setdefault(group, []).append(case.label)
    return {"suites": suites, "pipelines": dict(sorted(pipelines.items())), "groups": groups}
