"""What one side of a case takes from a commit. All else is the user's checkout's."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from benchplan._model.case import Build, Case, Environment
from benchplan._model.invocation import SIDE_VARIABLE
from benchplan._model.labels import is_label


class CommitEnvironment(Struct, frozen=True):
    """`root` is where its file's path starts. `key` is equal for equal environments."""

    environment: Environment
    root: str
    key: str


class Taken(Struct, frozen=True):
    """Every path in it is absolute.

    Attributes:
        packages: The files that hold the wheels.
        bundles: A plan's label, to a tar archive of that target's files and runfiles.
        files: Where nothing else is built: a workspace path, to the file that stands there.
        environment: None for the one that the checkout gives the case.
    """

    packages: list[str] = []
    bundles: dict[str, str] = {}
    files: dict[str, str] = {}
    environment: CommitEnvironment | None = None


def is_comparable(case: Case) -> bool:
    """Whether the case has a result to time."""
    criteria = case.criteria
    return criteria.timing or (criteria.outputs and case.accuracy is None)


def with_treatment_on_both_sides(case: Case) -> Case:
    """A workload that was told it is the control might run the plan's, and not the commit's."""
    build = case.treatment
    if case.control:
        build = replace(build, env={SIDE_VARIABLE: "1", **build.env})
    return replace(case, treatment=build, control=build)


def with_itself_as_control(case: Case, false_alarm_rate: float) -> Case:
    criteria = replace(case.criteria, timing=True, timing_optional=not case.criteria.timing)
    case = replace(with_treatment_on_both_sides(case), criteria=criteria, control_is_commit=True)
    return case.sharing(false_alarm_rate)


def with_waivers_for(case: Case, commit: str) -> Case:
    """Two machines' builds of one commit may differ, and the runner sees only what was built."""
    waivers = [replace(item, holds=item.commit == commit) for item in case.waivers]
    return replace(case, waivers=waivers)


def built_labels(build: Build) -> list[str]:
    return [name for name in (build.runner, *build.libraries) if is_label(name)]


def compared_labels(case: Case) -> list[str]:
    """Data of other repositories, such as a model, is an input rather than what is compared."""
    data = [name for name in case.data if is_label(name) and not name.startswith("@")]
    return [*built_labels(case.treatment), *data]


def compares_files(case: Case) -> bool:
    """Where nothing is built, the files themselves are what is being compared."""
    return not case.treatment.wheels and not compared_labels(case)
