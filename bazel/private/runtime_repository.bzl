"""Builds the runner's own interpreter: a copy of a Python, with libraries pinned by hash."""

load(":runner_python.bzl", "SEED", "VARIABLE", "runner_python")
load(":sources.bzl", "harness_sources", "watch_sources")

_WRONG_SYSTEM = "rules_benchplan runs on Linux, not on {}; build on such a machine"
_FAILED = "rules_benchplan could not make its runner from {} (--repo_env={}=PATH names another Python):\n{}"

def _runtime_repository_impl(rctx):
    if rctx.os.name != "linux":
        fail(_WRONG_SYSTEM.format(rctx.os.name))
    sources = harness_sources(rctx)
    requirements = rctx.path(Label(":runtime/requirements.txt"))
    rctx.watch(requirements)
    watch_sources(rctx, sources.get_child("benchplan", "_environments"))
    python = runner_python(rctx)
    rctx.report_progress("Making the runner from " + python)
    result = rctx.execute(
        [python, "-BE", "-m", "benchplan._environments.bootstrap", requirements, rctx.path("")],
        working_directory = str(sources),
        timeout = 3600,
    )
    rctx.delete(SEED)
    if result.return_code:
        fail(_FAILED.format(python, VARIABLE, result.stderr))
    rctx.file("prefix.txt", result.stdout.strip().rpartition("\n")[2], executable = False)
    rctx.file("BUILD.bazel", "")

runtime_repository = repository_rule(
    implementation = _runtime_repository_impl,
    attrs = {
        "hub": attr.string(doc = "`@pythons_hub//:versions.bzl`, as text: a label would be fetched even if unused."),
        "python": attr.label(doc = "The interpreter that a WORKSPACE file names."),
    },
)
