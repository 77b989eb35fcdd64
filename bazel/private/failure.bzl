"""Fails what needs a repository that could not be made, and nothing else.

A fetch that fails buries its cause under a Starlark traceback, and under WORKSPACE stops every
command. So the fetch succeeds, and leaves a target that Bazel refuses to load.
"""

_BUILD = """\
load({bzl}, "failure")

failure(name = {name}, message = {message})
"""

_refused = rule(
    implementation = lambda ctx: [],
    attrs = {"state": attr.string(values = ["ready"])},
)

def failure(name, message):
    """Fails the package. Bazel quotes a refused value on every command, with no traceback."""
    _refused(name = name, state = "failed:\n" + message.strip() + "\n")

def fetch_again_next_time(rctx):
    """Keeps Bazel from storing a repository that depends on something that it cannot watch.

    Args:
      rctx: The repository context. It watches a file, which then changes.
    """
    output_base = rctx.path("").dirname.dirname
    attempts = output_base.get_child(rctx.name + ".attempts")
    rctx.watch(attempts)
    rctx.execute(["sh", "-c", 'echo >> "$0"', attempts])

def fail_on_use(rctx, name, message):
    """Makes `name`, the repository's one target, fail with `message`."""
    rctx.file("BUILD.bazel", _BUILD.format(
        bzl = repr(str(Label(":failure.bzl"))),
        message = repr(message),
        name = repr(name),
    ))
    fetch_again_next_time(rctx)
