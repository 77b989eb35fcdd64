"""Analysis tests of the wheel rule."""

load("@bazel_skylib//lib:unittest.bzl", "analysistest", "asserts")
load("//bazel:defs.bzl", "wheel")

def _file_name_impl(ctx):
    env = analysistest.begin(ctx)
    files = analysistest.target_under_test(env)[DefaultInfo].files.to_list()
    asserts.equals(env, ["my_tool-1.0-py3-none-any.whl"], [file.basename for file in files])
    return analysistest.end(env)

def _failure_impl(ctx):
    env = analysistest.begin(ctx)
    asserts.expect_failure(env, ctx.attr.message)
    return analysistest.end(env)

file_name_test = analysistest.make(_file_name_impl)
failure_test = analysistest.make(_failure_impl, expect_failure = True, attrs = {"message": attr.string()})

_FAILURES = {
    "data": ({"data": {"BUILD.bazel": "lib"}}, "must start with one of data"),
    "empty_prefix": ({"srcs": [":__init__.py"], "strip_prefix": ""}, 'set strip_prefix = "tests"'),
    "prefix": ({"srcs": ["BUILD.bazel"], "strip_prefix": "elsewhere"}, "set `strip_prefix`"),
    "tag": ({"tag": "py3"}, "is not PYTHON-ABI-PLATFORM"),
}

def wheel_test_suite(name):
    """Declares the tests.

    Args:
      name: The start of their names.
    """
    native.genrule(name = name + "_init", outs = ["__init__.py"], cmd = "touch $@", tags = ["manual"])
    wheel(name = name + "_named", distribution = "my-tool", version = "1.0", tags = ["manual"])
    file_name_test(name = name + "_named_test", target_under_test = name + "_named")
    for key, (attributes, message) in _FAILURES.items():
        subject = "{}_bad_{}".format(name, key)
        wheel(name = subject, distribution = "x", tags = ["manual"], **attributes)
        failure_test(name = subject + "_test", target_under_test = subject, message = message)
