"""Finds C and C++ that a test would time although it was compiled without optimization."""

_UnoptimizedInfo = provider("Of a target and all that goes into it.", fields = {"labels": "A depset of strings."})

_COMPILING = ["cc_binary", "cc_library", "cc_test"]
_EDGES = ["data", "deps", "srcs"]

def unoptimized_labels(targets):
    """Returns the first few labels under `targets`, whose attribute must have the aspect."""
    return sorted(_merged(targets, []).to_list())[:3]

def _merged(targets, own):
    return depset(own, transitive = [target[_UnoptimizedInfo].labels for target in targets if _UnoptimizedInfo in target])

def _is_unoptimized(ctx):
    if ctx.var["COMPILATION_MODE"] == "opt" or ctx.rule.kind not in _COMPILING:
        return False
    compiles = any([file.extension in ["c", "cc", "cpp", "cxx"] for file in ctx.rule.files.srcs])
    flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + ctx.rule.attr.copts
    levels = [flag for flag in flags if flag.startswith("-O")]
    return compiles and (not levels or levels[-1] == "-O0")

def _optimization_impl(target, ctx):
    below = []
    for edge in _EDGES:
        value = getattr(ctx.rule.attr, edge, [])
        below += [each for each in value if type(each) == "Target"] if type(value) in ["dict", "list"] else []
    own = ["//{}:{}".format(target.label.package, target.label.name)] if _is_unoptimized(ctx) else []
    return [_UnoptimizedInfo(labels = _merged(below, own))]

optimization = aspect(implementation = _optimization_impl, attr_aspects = _EDGES, fragments = ["cpp"])
