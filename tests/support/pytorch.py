"""The one PyTorch that all tests share: the environment of examples/kernels, from the cache."""

from msgspec.structs import replace

from benchplan._environments.build import archived
from benchplan._environments.lock import recipe_for
from benchplan._environments.store import acquire
from benchplan._plan.loader import load_plan
from tests.support.bazel import ROOT

EXAMPLE = ROOT / "examples/kernels"


def pytorch_python(scratch):
    """Returns a Python with only PyTorch and NumPy. Install nothing into it."""
    environment = load_plan(EXAMPLE / "ci/plan.yml", EXAMPLE).cases[0].environment
    recipe, _ = recipe_for(replace(environment, file=str(EXAMPLE / environment.file)))
    return acquire(archived(recipe, environment.file, scratch), scratch) / "bin/python"
