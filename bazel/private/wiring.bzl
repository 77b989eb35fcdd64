"""Writes down, for the `bazel run` tools, what only the macro and the build know."""

load(":actions.bzl", "rlocation")

def _wiring_impl(ctx):
    package = "//" + ctx.label.package
    switches = ctx.attr.switches.items()
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(out, json.encode({
        "bin_dir": ctx.bin_dir.path,
        "flags": ["--compilation_mode=" + ctx.var["COMPILATION_MODE"]] + [
            "--define={}={}".format(key, ctx.var[key])
            for key in ["benchplan_platforms", "benchplan_pool_property"]
            if key in ctx.var
        ],
        "index": rlocation(ctx, ctx.file.index),
        "layout_rules": rlocation(ctx, ctx.file._layout_rules),
        "package": package,
        "packages": ctx.attr.packages,
        "prefix": ctx.attr.prefix,
        "reachable": [name for switch, name in switches if switch[config_common.FeatureFlagInfo].value == "on"],
        "stamps": {file.basename.split(".")[-2]: rlocation(ctx, file) for file in ctx.files.stamps},
    }))
    return [DefaultInfo(files = depset([out]), runfiles = ctx.runfiles(ctx.files.stamps + [ctx.file.index, ctx.file._layout_rules]))]

wiring = rule(
    implementation = _wiring_impl,
    attrs = {
        "index": attr.label(allow_single_file = True),
        "packages": attr.string_list_dict(doc = "Variant to labels; not dependencies."),
        "prefix": attr.string(),
        "stamps": attr.label_list(doc = "Files named `*.KEY.json`, each with a digest."),
        "switches": attr.label_keyed_string_dict(doc = "Each platform's switch, to its name."),
        "_layout_rules": attr.label(default = Label(":layout.bzl"), allow_single_file = True),
    },
)
