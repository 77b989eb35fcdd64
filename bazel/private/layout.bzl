"""Builds what a test times with further C and C++ flags, and leaves the command's own options alone.

So Bazel keeps its analysis and the user's usual build. This file loads nothing, because a copy of it
builds other commits, which may have another rules_benchplan or none.
"""

_COPT = "//command_line_option:copt"

def _with_copts_impl(settings, attr):
    given = [flag.partition("=")[0] for flag in settings[_COPT]]

    # If the user gives them all, the configuration stays the same, and nothing is compiled twice.
    return {_COPT: [flag for flag in attr.copts if flag.partition("=")[0] not in given] + settings[_COPT]}

with_copts = transition(implementation = _with_copts_impl, inputs = [_COPT], outputs = [_COPT])

COPTS = {
    "copts": attr.string_list(doc = "What `with_copts` adds."),
    # Bazel 6 asks for this, and an old commit may name it in .bazelversion.
    "_allowlist_function_transition": attr.label(default = "@bazel_tools//tools/allowlists/function_transition_allowlist"),
}

def _commit_target_impl(ctx):
    def location(file):
        path = file.short_path
        return path[len("../"):] if path.startswith("../") else ctx.workspace_name + "/" + path

    info = ctx.attr.target[0][DefaultInfo]
    program = info.files_to_run
    out = ctx.actions.declare_file(ctx.label.name + ".json")
    description = {
        "executable": location(program.executable) if program and program.executable else "",
        "files": [location(file) for file in info.files.to_list()],
        "is_program": bool(program and program.runfiles_manifest),
        "main": ctx.workspace_name,
    }
    ctx.actions.write(out, json.encode(description), is_executable = True)
    runfiles = ctx.runfiles(transitive_files = info.files).merge(info.default_runfiles)
    return [DefaultInfo(executable = out, runfiles = runfiles)]

commit_target = rule(
    implementation = _commit_target_impl,
    attrs = {"target": attr.label(allow_files = True, cfg = with_copts)} | COPTS,
    doc = "Builds a target as a test would. NAME.json says where its files are in NAME.json.runfiles.",
    executable = True,
)
