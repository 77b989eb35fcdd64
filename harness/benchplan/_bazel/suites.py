"""Groups a plan's tests into `test_suite`s."""

from __future__ import annotations

from benchplan._model.case_id import axis_label
from benchplan._model.labels import slug
from benchplan._plan.plan import Plan


def suite_table(plan: Plan) -> dict[str, dict[str, list[str]]]:
    """Returns the tests of each suite, each pipeline and each group.

    A group is a suite/workload/platform that is not itself a test, or one value of an axis.
    """
    suites: dict[str, list[str]] = {}
    pipelines: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    values: dict[str, list[str]] = {}
    for case in plan.cases:
        suites.setdefault(slug(case.id.suite), []).append(case.label)
        for pipeline in {slug(name) for name in case.pipelines}:
            pipelines.setdefault(pipeline, []).append(case.label)
        if (group := case.id.group_label) != case.label:
            groups.setdefault(group, []).append(case.label)
        for axis in case.id.axes:
            values.setdefault(axis_label(*axis), []).append(case.label)
    groups |= {name: values[name] for name in sorted(values.keys() - {*suites, *pipelines})}
    return {"suites": suites, "pipelines": dict(sorted(pipelines.items())), "groups": groups}
