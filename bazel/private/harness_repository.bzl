"""The runner as Bazel gets it: a launcher, ZIPs of its code, and its interpreter's archive."""

load(":runtime_repository.bzl", "runtime_repository")
load(":sources.bzl", "harness_sources", "watch_sources")

_BUILD = """\
exports_files(["launch.py"])

[
    filegroup(
        name = name,
        srcs = ["environment.sha256", "environment.tar.gz", name + ".zip"],
        visibility = ["//visibility:public"],
    )
    for name in ["runner", "tools"]
]
"""

def _harness_repository_impl(rctx):
    prefix_file = rctx.path(rctx.attr.prefix)
    sources = harness_sources(rctx)
    python = rctx.read(prefix_file, watch = "yes") + "/bin/python3"
    rctx.file("launch.py", rctx.read(rctx.path(Label(":launch.py")), watch = "yes"))
    watch_sources(rctx, sources.get_child("benchplan"))
    for name in ["environment.sha256", "environment.tar.gz"]:
        rctx.symlink(prefix_file.dirname.get_child(name), name)
    result = rctx.execute(
        [python, "-BEs", "-m", "benchplan._bazel.runner_zip", rctx.path("")],
        working_directory = str(sources),
    )
    if result.return_code:
        fail("rules_benchplan could not compile its runner:\n" + result.stderr)
    rctx.file("python.txt", python, executable = False)
    rctx.file("BUILD.bazel", _BUILD)

_harness_repository = repository_rule(
    implementation = _harness_repository_impl,
    attrs = {"prefix": attr.label()},
)

# buildifier: disable=unnamed-macro
def harness_repositories(**kwargs):
    """Two repositories, so that a change in the runner's code does not rebuild its interpreter."""
    runtime_repository(name = "benchplan_runtime", **kwargs)
    _harness_repository(name = "benchplan_harness", prefix = "@benchplan_runtime//:prefix.txt")
