"""One environment. Bazel fetches it only when a selected test needs it."""

load(":failure.bzl", "fail_on_use")
load(":run_harness.bzl", "harness_command", "run_harness")

_BUILD = """\
filegroup(
    name = "environment",
    srcs = ["environment.sha256"],
    data = glob(["environment.tar.gz*"]),
    visibility = ["//visibility:public"],
)
"""

def _environment_repository_impl(rctx):
    # The request holds the revision of the archive's format, so the code need not be watched.
    harness = harness_command(rctx, watch = False)
    rctx.report_progress("Building the environment of " + json.decode(rctx.attr.request)["title"])
    rctx.file("request.json", rctx.attr.request, executable = False)
    rctx.file("BUILD.bazel", _BUILD)
    result = run_harness(rctx, harness + ["repository.environment", rctx.path("request.json")])
    if result.return_code:
        # The lines before the last are the installer's own, and have been shown.
        fail_on_use(rctx, "environment", result.stderr.strip().rpartition("\n")[2])

environment_repository = repository_rule(
    implementation = _environment_repository_impl,
    attrs = {"request": attr.string(doc = "JSON: a title and a recipe.", mandatory = True)},
)
