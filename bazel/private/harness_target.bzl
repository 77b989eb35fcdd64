"""The attributes that make a `py_test` or `py_binary` run the runner."""

load("@rules_python//python:defs.bzl", "py_binary")

_LAUNCHER = Label("@benchplan_harness//:launch.py")
_RUNNER = Label("@benchplan_harness//:runner")
TOOLS = Label("@benchplan_harness//:tools")

def harness_attributes(entry, files = {}, data = [], code = _RUNNER):
    """Returns keyword arguments for the rule.

    Args:
      entry: `MODULE.FUNCTION` in `benchplan._bazel`.
      files: Name to a label of one file, whose location the function finds in `BENCHPLAN_NAME`.
      data: Further labels that it needs.
      code: By default only what a test can import, so that a change to the rest reruns no test.

    Returns:
      A dict.
    """
    return {
        "args": [entry],
        "data": [code] + {label: None for label in files.values() + data}.keys(),
        "env": {"BENCHPLAN_" + name: "$(rlocationpath %s)" % label for name, label in files.items()},
        "legacy_create_init": 0,
        "main": _LAUNCHER,
        "srcs": [_LAUNCHER],
    }

def harness_binary(name, entry, files = {}, **kwargs):
    """Declares a `py_binary` for `bazel run`; the arguments are those of `harness_attributes`."""
    py_binary(name = name, **(kwargs | harness_attributes(entry, files, code = TOOLS)))
