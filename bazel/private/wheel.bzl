"""Builds a reproducible wheel.

    wheel(
        name = "bench_wheel",
        distribution = "bench",
        srcs = glob(["bench/**/*.py"]),
        console_scripts = {"bench": "bench.cli:main"},
        data = {":libkernels.so": "data/lib"},
    )
"""

load(":actions.bzl", "TOOL", "run_action")

_OUTSIDE = "srcs: {} is not under '{}'; set `strip_prefix`, or list the file in `data`"
_BAD_SCHEME = "data: '{}' must start with one of {}"
_BAD_TAG = "tag: '{}' is not PYTHON-ABI-PLATFORM, such as py3-none-any"
_TWICE = "{} and {} would both be {} in the wheel; rename one"
_EMPTY_PREFIX = "strip_prefix: \"\" stands for this package, '{}'; write \".\" for the workspace root, or leave it out"
_LOOSE_INIT = "{} would lie directly in site-packages, where its package cannot be imported; set strip_prefix = \"{}\""

# Lets an explicit "" be told from no value.
_THIS_PACKAGE = "<this package>"
_SCHEMES = ["data", "headers", "platlib", "purelib", "scripts"]

_ATTRS = {
    "console_scripts": attr.string_dict(doc = "Command name to `module:function`."),
    "data": attr.label_keyed_string_dict(
        doc = "Files to folders under the wheel's `.data`, such as `data/lib` or `scripts`.",
        allow_files = True,
    ),
    "distribution": attr.string(doc = "The project's name.", mandatory = True),
    "python_requires": attr.string(doc = "Such as `>=3.10`."),
    "requires": attr.string_list(doc = "Requirements, such as `numpy>=2`."),
    "srcs": attr.label_list(doc = "Files for site-packages.", allow_files = True),
    "strip_prefix": attr.string(doc = "The folder, from the workspace root, that becomes site-packages. Default: this package.", default = _THIS_PACKAGE),
    "tag": attr.string(doc = "`PYTHON-ABI-PLATFORM`.", default = "py3-none-any"),
    "version": attr.string(doc = "The version.", default = "0.0.0.dev0"),
}

def wheel_stem(distribution, version):
    """Returns `NAME-VERSION` as a wheel's file name has it."""
    return distribution.replace("-", "_").replace(".", "_") + "-" + version.replace("-", "_")

def _check_importable(ctx, prefix, names):
    """Fails only where the wheel cannot be what was meant. Other modules in it may still be of use."""
    is_empty = ctx.attr.strip_prefix == "" and ctx.label.package
    message = _EMPTY_PREFIX.format(ctx.label.package) if is_empty else ""
    if prefix and "__init__.py" in names:
        message = _LOOSE_INIT.format(prefix + "__init__.py", prefix[:-1].rpartition("/")[0] or ".")
        if is_empty:
            fail(message)
    if message:
        print("warning: {}: {}".format(ctx.label, message))  # buildifier: disable=print

def _members(ctx, stem):
    given = ctx.attr.strip_prefix
    prefix = (ctx.label.package if given in ["", _THIS_PACKAGE] else given).strip("/")
    prefix = "" if prefix in ["", "."] else prefix + "/"
    members = []
    for file in ctx.files.srcs:
        path = file.short_path
        if path.startswith("../"):
            path = path.split("/", 2)[2]
        if not path.startswith(prefix):
            fail(_OUTSIDE.format(path, prefix))
        members.append((path[len(prefix):], file))
    _check_importable(ctx, prefix, [name for name, _ in members])
    for target, folder in ctx.attr.data.items():
        if folder.split("/")[0] not in _SCHEMES:
            fail(_BAD_SCHEME.format(folder, ", ".join(_SCHEMES)))
        for file in target[DefaultInfo].files.to_list():
            members.append(("{}.data/{}/{}".format(stem, folder.rstrip("/"), file.basename), file))
    return members

def _wheel_impl(ctx):
    if ctx.attr.tag.count("-") != 2:
        fail(_BAD_TAG.format(ctx.attr.tag))
    stem = wheel_stem(ctx.attr.distribution, ctx.attr.version)
    files = {}
    for name, file in _members(ctx, stem):
        if files.setdefault(name, file) != file:
            fail(_TWICE.format(files[name].short_path, file.short_path, name))

    # A folder of its own lets two builds of one distribution stand in one package.
    out = ctx.actions.declare_file("{}.dist/{}-{}.whl".format(ctx.label.name, stem, ctx.attr.tag))
    spec = {
        "console_scripts": ctx.attr.console_scripts,
        "files": {name: file.path for name, file in files.items()},
        "label": str(ctx.label),
        "name": ctx.attr.distribution,
        "out": out.path,
        "python_requires": ctx.attr.python_requires,
        "requires": ctx.attr.requires,
        "tag": ctx.attr.tag,
        "version": ctx.attr.version,
    }
    run_action(ctx, "wheel", spec, files.values(), [out], "BenchplanWheel", "Building %{output}")
    return [DefaultInfo(files = depset([out]))]

wheel = rule(implementation = _wheel_impl, attrs = _ATTRS | TOOL, doc = "Builds a reproducible wheel.")
