"""Brings the targets that a plan names by label into a test, with a file that locates them."""

load(":actions.bzl", "TOOL", "rlocation", "run_action")
load(":layout.bzl", "COPTS", "with_copts")
load(":optimization.bzl", "optimization", "unoptimized_labels")

def _by_location(ctx, files, runfiles):
    found = {rlocation(ctx, file): file for file in files + runfiles.files.to_list()}
    found.update({ctx.workspace_name + "/" + link.path: link.target_file for link in runfiles.symlinks.to_list()})
    found.update({link.path: link.target_file for link in runfiles.root_symlinks.to_list()})
    return found

def _target_set_impl(ctx):
    runfiles = ctx.runfiles()
    described = {}
    inputs = {}
    for target, spellings in ctx.attr.targets.items():
        info = target[DefaultInfo]
        files = info.files.to_list()
        executable = info.files_to_run.executable if info.files_to_run else None
        executable = executable or (files[0] if len(files) == 1 else None)
        runfiles = runfiles.merge_all([ctx.runfiles(files), info.default_runfiles])
        needed = _by_location(ctx, files, info.default_runfiles)
        inputs.update(needed)
        for spelling in spellings.split("\n"):
            described[spelling] = {
                "executable": rlocation(ctx, executable) if executable else "",
                "files": [rlocation(ctx, file) for file in files],
                "runfiles": needed.keys(),
            }
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    spec = {
        "files": {location: file.path for location, file in inputs.items()},
        "out": out.path,
        "targets": described,
        "unoptimized": unoptimized_labels(ctx.attr.targets.keys()),
    }
    run_action(ctx, "describe_targets", spec, inputs.values(), [out], "BenchplanTargets", "Hashing runners")
    return [DefaultInfo(files = depset([out]), runfiles = runfiles)]

target_set = rule(
    implementation = _target_set_impl,
    attrs = {
        "targets": attr.label_keyed_string_dict(
            doc = "Each target, to the plan's spellings of its label, one on each line.",
            allow_files = True,
            aspects = [optimization],
            cfg = with_copts,
        ),
    } | COPTS | TOOL,
)
