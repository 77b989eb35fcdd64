"""Takes one set of wheels out of a package, so that a change to any other wheel stops here."""

load(":actions.bzl", "TOOL", "run_action")
load(":layout.bzl", "COPTS", "with_copts")
load(":optimization.bzl", "optimization", "unoptimized_labels")

def _wheel_selection_impl(ctx):
    stamp = ctx.actions.declare_file(ctx.label.name + ".json")
    folder = ctx.actions.declare_directory(ctx.label.name + ".d")
    spec = {
        "folder": folder.path,
        "out": stamp.path,
        "sources": [file.path for file in ctx.files.srcs],
        "unoptimized": unoptimized_labels(ctx.attr.srcs),
        "version": ctx.attr.version,
        "wheels": ctx.attr.wheels,
    }
    outputs = [stamp, folder]
    run_action(ctx, "select", spec, ctx.files.srcs, outputs, "BenchplanSelect", "Selecting wheels")
    return [DefaultInfo(files = depset([stamp])), OutputGroupInfo(wheels = depset([folder]))]

wheel_selection = rule(
    implementation = _wheel_selection_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True, aspects = [optimization], cfg = with_copts),
        "version": attr.string(),
        "wheels": attr.string_list(),
    } | COPTS | TOOL,
)
