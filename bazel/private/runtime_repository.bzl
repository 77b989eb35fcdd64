"""Builds the runner's own interpreter from its lock."""

load(":sources.bzl", "harness_sources", "watch_sources")

_NO_CONDA = """\
rules_benchplan needs micromamba, mamba or conda, and none is on PATH. micromamba is one file and \
needs no root: https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"""

# Conda and its kin add no prefix with this word in it to the user's list of environments.
_SEED = "seed/placehold_pl"

# Over half of the files, and the throwaway Python has no use for them.
_NOT_IN_SEED = ["ncurses", "packaging", "pip", "readline", "tk", "tzdata", "wheel"]

_WRONG_SYSTEM = "rules_benchplan runs on Linux x86-64, not on {} {}; build on such a machine"

def _conda(rctx):
    for name in ["micromamba", "MAMBA_EXE", "mamba", "conda", "CONDA_EXE"]:
        tool = rctx.os.environ.get(name) if name.isupper() else rctx.which(name)
        if tool:
            return tool
    fail(_NO_CONDA)

def _checked(result, step):
    if result.return_code:
        fail("rules_benchplan could not {}:\n{}{}".format(step, result.stdout, result.stderr))
    return result.stdout

def _downloads(rctx):
    """Returns the folder of conda's downloads that the runner uses too, or one of our own."""
    host = rctx.os.environ
    cache = host.get("XDG_CACHE_HOME") or host.get("HOME", "") + "/.cache"
    folder = (host.get("BENCHPLAN_CACHE") or cache + "/benchplan") + "/downloads"
    usable = rctx.execute(["sh", "-c", 'mkdir -p "$0" && test -w "$0"', folder]).return_code == 0
    rctx.file("seed/downloads.lock")
    return folder if usable else str(rctx.path("seed/downloads"))

def _bootstrap(rctx, python, mode, lock):
    return rctx.execute(
        [python, "-BEs", "-m", "benchplan._environments.bootstrap", mode, lock, rctx.path("")],
        working_directory = str(harness_sources(rctx)),
        timeout = 3600,
    )

def _unpack_cached(rctx, lock):
    """Returns the prefix; None if the machine's cache lacks the archive, or no Python can read it."""
    python = rctx.which("python3")
    if not python:
        return None
    rctx.report_progress("Unpacking the runner's Python")
    result = _bootstrap(rctx, python, "cached", lock)
    return None if result.return_code else result.stdout

def _build(rctx, lock, pins):
    """Returns the prefix. A throwaway Python packs: the machine's might compress to other bytes."""
    rctx.report_progress("Installing the runner's Python")
    downloads = _downloads(rctx)
    _checked(rctx.execute(
        ["flock", downloads + ".lock", _conda(rctx), "create", "--yes", "--quiet", "--no-pin"] +
        ["--no-deps", "--prefix", rctx.path(_SEED)] +
        ["--override-channels", "--channel", "conda-forge"] +
        ["{name}=={version}={build}".format(**pin) for pin in pins if pin["name"] not in _NOT_IN_SEED],
        environment = {"CONDA_PKGS_DIRS": downloads, "CONDA_REGISTER_ENVS": "false"},
        timeout = 3600,
    ), "install Python")
    rctx.report_progress("Packing the runner's Python")
    packed = _bootstrap(rctx, rctx.path(_SEED + "/bin/python"), "build", lock)
    rctx.delete("seed")
    return _checked(packed, "pack its interpreter")

def _runtime_repository_impl(rctx):
    if rctx.os.name != "linux" or rctx.os.arch not in ["amd64", "x86_64"]:
        fail(_WRONG_SYSTEM.format(rctx.os.name, rctx.os.arch))
    lock = rctx.path(Label(":runtime/environment.lock.json"))
    watch_sources(rctx, harness_sources(rctx).get_child("benchplan", "_environments"))
    pins = json.decode(rctx.read(lock, watch = "yes"))["environments"]["default"]["conda"]
    prefix = _unpack_cached(rctx, lock) or _build(rctx, lock, pins)
    rctx.file("prefix.txt", prefix.strip(), executable = False)
    rctx.file("BUILD.bazel", "")

runtime_repository = repository_rule(implementation = _runtime_repository_impl)
