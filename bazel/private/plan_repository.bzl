"""Reads a plan into a repository of case files, with a `plan.bzl` that lists them."""

load(":failure.bzl", "fetch_again_next_time")
load(":run_harness.bzl", "harness_command", "run_harness")

_FAILED_PLAN = "PLAN = struct(errors = {})\n"
_NO_ENVIRONMENTS = "def plan_environments():\n    pass\n"

def read_plan(ctx, function, name, file):
    """Runs a function of `benchplan._bazel.repository`, and watches all that it read.

    Args:
      ctx: A repository or module context.
      function: `plan` or `environments`.
      name: The plan's name.
      file: Its label.

    Returns:
      The function's answer, which has `errors` if it failed.
    """
    harness = harness_command(ctx, watch = True)
    ctx.watch(file)
    relative = (file.package + "/" + file.name).lstrip("/")
    root = ctx.path(file)
    for _ in relative.split("/"):
        root = root.dirname
    ctx.file("answer.json", "{}")  # Makes the folder.
    arguments = ["repository." + function, name, root, relative, ctx.path("answer.json")]
    result = run_harness(ctx, harness + arguments)
    if result.return_code:
        return {"errors": "{}: could not be read\n{}".format(relative, result.stderr)}
    answer = json.decode(ctx.read("answer.json", watch = "no"))
    for variable in answer.get("variables", []):
        ctx.getenv(variable)
    for path in answer.get("files", []):
        ctx.watch(path)
    for path in answer.get("folders", []):
        # Its existence first, so that Bazel never lists a folder that has since been deleted.
        ctx.watch(path)
        ctx.path(path).readdir(watch = "yes")
    return answer

def _plan_repository_impl(rctx):
    answer = read_plan(rctx, "plan", rctx.attr.plan_name, rctx.attr.file)
    if "errors" in answer:
        # `plan_tests` reports them, so that a WORKSPACE file can still load this repository.
        rctx.file("plan.bzl", _FAILED_PLAN.format(repr(answer["errors"])))
        rctx.file("environments.bzl", _NO_ENVIRONMENTS)
        rctx.file("BUILD.bazel", "")
        fetch_again_next_time(rctx)
    elif answer["depends_on_date"]:
        # Bazel cannot watch the clock, and a cached pass must not outlive its quarantine.
        fetch_again_next_time(rctx)

plan_repository = repository_rule(
    implementation = _plan_repository_impl,
    attrs = {
        "file": attr.label(mandatory = True),
        "plan_name": attr.string(doc = "The name as given; Bzlmod changes `name`.", mandatory = True),
    },
    environ = ["BENCHPLAN_CONTROL", "BENCHPLAN_GOLDEN"],
    # Otherwise Bazel 7 checks the listings it stored, and fails for good once a folder is deleted.
    local = True,
)
