"""Downloads published wheels by name and hash, from whichever index pip is set up to use."""

load(":failure.bzl", "fail_on_use")
load(":run_harness.bzl", "harness_command", "run_harness")

_BUILD = """\
package(default_visibility = ["//visibility:public"])

filegroup(
    name = "wheels",
    srcs = glob(["*.whl"]),
)
"""

_NOT_DOWNLOADED = "pip could not download {}, as said above; check `requirements` and the network"

WHEELS_ATTRS = {
    "pip_args": attr.string_list(doc = "For `pip download`, such as `--python-version=3.7`."),
    "requirements": attr.string_dict(doc = "`NAME==VERSION` to the wheel's SHA-256.", mandatory = True),
}

def _wheels_repository_impl(rctx):
    python = harness_command(rctx, watch = False)[0]
    lines = ["{} --hash=sha256:{}\n".format(*item) for item in rctx.attr.requirements.items()]
    rctx.file("requirements.txt", "".join(lines), executable = False)
    rctx.file("BUILD.bazel", _BUILD)
    wanted = ", ".join(rctx.attr.requirements.keys())
    rctx.report_progress("Downloading " + wanted)
    pip = [python, "-I", "-B", "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    if run_harness(rctx, pip + ["--requirement=requirements.txt"] + rctx.attr.pip_args).return_code:
        fail_on_use(rctx, "wheels", _NOT_DOWNLOADED.format(wanted))

wheels_repository = repository_rule(implementation = _wheels_repository_impl, attrs = WHEELS_ATTRS)
