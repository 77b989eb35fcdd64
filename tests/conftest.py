import gc
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from benchplan._cli.main import main
from tests.support.pytorch import pytorch_python

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# A group runs in one process, which has one Bazel server. The longest start first, and the other
# files, each a group of its own, fill the time of whichever process is free.
LONG_GROUPS = {
    "projects": [
        "e2e/test_own_plan",
        "e2e/test_remote",
        "e2e/test_examples",
        "e2e/test_kernels_example",
        "e2e/test_failures",
        "e2e/test_install",
        "e2e/test_documented_commands",
    ],
    "consumer": [
        "e2e/test_targets",
        "e2e/test_verdicts",
        "e2e/test_wheels",
        "e2e/test_narrow_inputs",
        "e2e/test_devices",
        "e2e/test_control",
        "e2e/test_commits",
        "e2e/test_waivers",
        "e2e/test_cause",
        "e2e/test_layout",
        "e2e/test_tutorial",
        "e2e/test_environments",
    ],
    "launcher": ["e2e/test_launcher"],
    "grid": ["e2e/test_grid_lifecycle"],
    "bazel9": ["e2e/test_bazel9"],
    "conda": ["unit/test_environment_with_conda"],
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    groups = {file: group for group, files in LONG_GROUPS.items() for file in files}
    ranks = {file: rank for rank, file in enumerate(groups)}

    def file_of(item):
        return f"{item.path.parent.name}/{item.path.stem}"

    items.sort(key=lambda item: ranks.get(file_of(item), len(ranks)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(groups.get(file_of(item), item.path.stem)))


def pytest_collection_finish():
    """Each launch forks, after which a collection would copy every page of the tests' modules."""
    gc.freeze()


@pytest.fixture(scope="session")
def conformance():
    folder = os.environ.get("BENCHPLAN_CONFORMANCE")
    if not folder:
        pytest.skip("BENCHPLAN_CONFORMANCE does not name the folder of conformance data")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def torch_python(tmp_path_factory):
    """A test that asks for this must be marked `slow`."""
    return pytorch_python(tmp_path_factory.mktemp("pytorch"))


@pytest.fixture
def benchplan(capfd):
    """Runs the command line in this process; the result has `code`, `out` and `err`."""

    def run(*args):
        try:
            code = main([str(arg) for arg in args])
        except SystemExit as stop:
            code = stop.code
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run
