"""Runs the runner from a repository rule or a module extension."""

_HOURS = 3600

def harness_command(ctx, watch):
    """Returns the start of a command line. Call it first: it may restart the rule.

    Args:
      ctx: A repository or module context.
      watch: Whether a change in the runner's code should run the caller again.

    Returns:
      A list of arguments.
    """
    python = ctx.path(Label("@benchplan_harness//:python.txt"))
    if watch:
        ctx.watch(Label("@benchplan_harness//:tools.sha256"))
    harness = python.dirname.get_child("tools.zip")
    return [ctx.read(python, watch = "auto"), "-I", "-B", "-X", "utf8", harness]

def run_harness(ctx, command):
    """Shows the command's messages as they come, and returns its result."""
    return ctx.execute(command, quiet = False, timeout = 6 * _HOURS)
