"""The module extension that reads plans. docs/commands.md describes it."""

load("//bazel/private:environment_repository.bzl", "environment_repository")
load("//bazel/private:plan_repository.bzl", "plan_repository", "read_plan")
load("//bazel/private:wheels_repository.bzl", "WHEELS_ATTRS", "wheels_repository")

_DUPLICATE = "benchplan.plan: the name '{}' is used by the modules '{}' and '{}'; rename one plan, or use the extension with dev_dependency = True"

_plan = tag_class(
    doc = "Makes the repository `@NAME`, whose `plan.bzl` has the `PLAN` for `plan_tests`.",
    attrs = {
        "name": attr.string(doc = "The repository's name, for `use_repo`.", mandatory = True),
        "file": attr.label(doc = "The plan.", mandatory = True),
    },
)

_wheels = tag_class(
    doc = "Makes the repository `@NAME`, whose `//:wheels` are published wheels pinned by hash.",
    attrs = {"name": attr.string(doc = "The repository's name.", mandatory = True)} | WHEELS_ATTRS,
)

def _benchplan_impl(mctx):
    names = {}
    for module in mctx.modules:
        for tag in module.tags.wheels:
            wheels_repository(name = tag.name, requirements = tag.requirements, pip_args = tag.pip_args)
        for plan in module.tags.plan:
            if plan.name in names:
                fail(_DUPLICATE.format(plan.name, names[plan.name], module.name))
            names[plan.name] = module.name
            plan_repository(name = plan.name, plan_name = plan.name, file = plan.file)
            answer = read_plan(mctx, "environments", plan.name, plan.file)
            for name, request in answer.get("environments", {}).items():
                environment_repository(name = name, request = request)
    return mctx.extension_metadata(reproducible = True)

benchplan = module_extension(
    implementation = _benchplan_impl,
    tag_classes = {"plan": _plan, "wheels": _wheels},
    # The control of another commit brings its own environments.
    environ = ["BENCHPLAN_CONTROL"],
)
