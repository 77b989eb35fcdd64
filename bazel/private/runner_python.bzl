"""Finds the Python from which the runner's own is copied."""

VARIABLE = "BENCHPLAN_PYTHON"

_NEEDED = "Python 3.10 or later, with pip or ensurepip (on Debian and Ubuntu, python3-venv)"
_NONE_FOUND = "rules_benchplan needs {}, and none is on PATH. Install one, or name one with --repo_env={}=PATH".format(_NEEDED, VARIABLE)
_UNSUITABLE = "rules_benchplan needs " + _NEEDED + ", and {} is not that. Name another with --repo_env=" + VARIABLE + "=PATH"

_NAMES = ["python3", "python"] + ["python3.{}".format(minor) for minor in range(14, 9, -1)]
_QUERY = """
import ssl, sys, zlib
from importlib.util import find_spec
if sys.version_info >= (3, 10) and (find_spec("pip") or find_spec("ensurepip")):
    print(sys.executable)
"""

# Conda and its kin add no prefix with this word in it to the user's list of environments.
SEED = "placehold_pl"

def runner_python(rctx):
    """Returns the path of the first Python that suits.

    Args:
      rctx: The context of a rule with the attributes `python` and `hub`.

    Returns:
      A string.
    """
    named = rctx.getenv(VARIABLE) or (rctx.attr.python and rctx.path(rctx.attr.python))
    if named:
        return _checked(rctx, named) or fail(_UNSUITABLE.format(named))
    for candidate in [_from_rules_python(rctx)] + [rctx.which(name) for name in _NAMES]:
        python = candidate and _checked(rctx, candidate)
        if python:
            return python
    return _from_conda(rctx) or fail(_NONE_FOUND)

def _checked(rctx, python):
    """Returns the program behind `python`, which may be a shim that looks at the workspace."""
    result = rctx.execute([python, "-BE", "-c", _QUERY], working_directory = str(rctx.workspace_root))
    return result.stdout.strip().rpartition("\n")[2] if result.return_code == 0 else ""

def _from_rules_python(rctx):
    """Returns the default toolchain's interpreter, if the root module chooses toolchains.

    Without that, the workspace may have no use for the download, or no way to it.
    """
    if not rctx.attr.hub:
        return None
    module = rctx.read(rctx.workspace_root.get_child("MODULE.bazel"), watch = "yes")
    if not any(["python/extensions:python.bzl" in line.partition("#")[0] for line in module.splitlines()]):
        return None
    hub = rctx.attr.hub.partition("//")[0]
    interpreters = rctx.path(Label(hub + "//:interpreters.bzl"))
    if not interpreters.dirname.get_child("versions.bzl").exists:
        return None  # Early releases of rules_python have no such file, and no host interpreter.
    versions = rctx.read(Label(rctx.attr.hub), watch = "yes")
    version = versions.partition('DEFAULT_PYTHON_VERSION = "')[2].partition('"')[0]
    repository = "python_{}_host".format(version.replace(".", "_"))
    if repository not in rctx.read(interpreters, watch = "yes"):
        return None

    # The repositories of one extension share the start of their names.
    return rctx.path(Label(hub.removesuffix("pythons_hub") + repository + "//:python"))

def _from_conda(rctx):
    """Installs a throwaway Python, on a machine whose own is too old and that has conda."""
    host = rctx.os.environ
    tools = [rctx.which("micromamba"), host.get("MAMBA_EXE"), rctx.which("mamba"), rctx.which("conda"), host.get("CONDA_EXE")]
    for tool in [tool for tool in tools if tool][:1]:
        rctx.report_progress("Installing a Python with conda")
        result = rctx.execute(
            [tool, "create", "--yes", "--quiet", "--no-pin", "--prefix", rctx.path(SEED)] +
            ["--override-channels", "--channel", "conda-forge", "python=3.13", "pip"],
            environment = {"CONDA_REGISTER_ENVS": "false"},
            timeout = 3600,
        )
        if result.return_code:
            fail("rules_benchplan could not install Python:\n" + result.stdout + result.stderr)
        return str(rctx.path(SEED + "/bin/python"))
    return None
