import os

import pytest

from benchplan._environments.cache import cache_root
from tests.support.bazel import QUICK_BAZELRC, ROOT, SYSTEM_PYTHON, Workspace, copy_checkout


def pytest_collection_modifyitems(items):
    for item in items:
        if "e2e" in item.path.parts:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _settings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("_BENCHPLAN_BAZELRC", str(ROOT / QUICK_BAZELRC))
        # The unit tests run on another Python. This one is what a user is likely to have.
        patch.setenv("BENCHPLAN_PYTHON", SYSTEM_PYTHON)
        # Otherwise each process would wait for the timed cases of the others. A sandbox hides /tmp.
        worker = os.environ.get("PYTEST_XDIST_WORKER", "main")
        patch.setenv("BENCHPLAN_LEASES", str(cache_root() / "test-leases" / worker))
        yield


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A copy of this repository, so that tests neither change it nor see it change."""
    return copy_checkout(tmp_path_factory.mktemp("source") / "rules_benchplan")


@pytest.fixture(scope="session")
def consumer(tmp_path_factory, source):
    """One workspace for most tests, as a new one takes 15 s. Its path has a space on purpose."""
    workspace = Workspace(tmp_path_factory.mktemp("consumer") / "my project", source)
    yield workspace
    workspace.close()


@pytest.fixture(scope="session")
def neighbour(tmp_path_factory, source):
    """A second workspace, for what has to hold between two."""
    workspace = Workspace(tmp_path_factory.mktemp("neighbour") / "workspace", source)
    yield workspace
    workspace.close()
