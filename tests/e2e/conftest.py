import pytest

from benchplan._environments.bootstrap import TITLE, runtime_recipe
from benchplan._environments.build import archived
from tests.support.bazel import JVM_FLAGS, ROOT, Workspace, copy_checkout


def pytest_collection_modifyitems(items):
    for item in items:
        if "e2e" in item.path.parts:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _cheap_servers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("_BENCHPLAN_JVM_FLAGS", " ".join(JVM_FLAGS))
        yield


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of this repository, so that tests neither change it nor see it change."""
    return copy_checkout(tmp_path_factory.mktemp("source") / "rules_benchplan")


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    """The folder of the runner's archive. Built here, so that no racing server needs a seed."""
    recipe = runtime_recipe(ROOT / "bazel/private/runtime/environment.lock.json")
    return archived(recipe, TITLE, tmp_path_factory.mktemp("runtime"))


@pytest.fixture(scope="session")
def consumer(tmp_path_factory, source, runtime):
    """One workspace for most tests, as a new one takes 15 s. Its path has a space on purpose."""
    workspace = Workspace(tmp_path_factory.mktemp("consumer") / "my project", source)
    yield workspace
    workspace.close()


@pytest.fixture(scope="session")
def neighbour(tmp_path_factory, source, runtime):
    """A second workspace, for what has to hold between two."""
    workspace = Workspace(tmp_path_factory.mktemp("neighbour") / "workspace", source)
    yield workspace
    workspace.close()
