"""A consumer on Bazel 9.0.0.

No package of rules_python loads there, so a small stand-in supplies `py_test` and `py_binary`.
This checks our Starlark, not rules_python.
"""

import pytest

from tests.support.bazel import PYTHON_AND_SIX, QUICK_BAZELRC, WITHOUT_PYTHON, Workspace, provision

# What Bazel's own module names, and nothing here loads.
EMPTY_MODULES = (
    "apple_support buildozer protobuf rules_cc rules_java rules_license rules_shell zlib"
)

PYTHON_RULES = """
_LAUNCHER = '''#!/bin/sh
runfiles=$0.runfiles
[ -d "$runfiles" ] || runfiles=$TEST_SRCDIR
export PYTHONEXECUTABLE=/bin/false  # As rules_python's runtime-environment toolchain sets it.
exec python3 "$runfiles/{}/{}" "$@"
'''

def _impl(ctx):
    out = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(out, _LAUNCHER.format(ctx.workspace_name, ctx.file.main.short_path), True)
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data)
    runfiles = runfiles.merge_all([item[DefaultInfo].default_runfiles for item in ctx.attr.data])
    env = {key: ctx.expand_location(value, ctx.attr.data) for key, value in ctx.attr.env.items()}
    return [
        DefaultInfo(executable = out, runfiles = runfiles),
        RunEnvironmentInfo(env, getattr(ctx.attr, "env_inherit", [])),
    ]

_ATTRS = {
    "data": attr.label_list(allow_files = True),
    "env": attr.string_dict(),
    "legacy_create_init": attr.int(),
    "main": attr.label(allow_single_file = True),
    "srcs": attr.label_list(allow_files = True),
}
py_binary = rule(_impl, attrs = _ATTRS, executable = True)
py_test = rule(_impl, attrs = _ATTRS | {"env_inherit": attr.string_list()}, test = True)
"""
STAND_INS = {
    "rules_python/python/defs.bzl": PYTHON_RULES,
    "rules_shell/shell/sh_binary.bzl": "def sh_binary(name, **_): native.filegroup(name = name)",
}

PLAN = """
PLATFORMS: {cpu: {}, cuda-card: {}}
SUITES:
  s:
    platforms: {cpu: {pipelines: [ci]}, cuda-card: {pipelines: [ci]}}
    compare: no
    runner: python
    workloads:
      wheel: {args: [-m, tool], wheels: ['tool-{version}-py3-none-any.whl'], conda_env: ci/env.yml}
      sharded: {args: [-c, pass], shards: 2}
      script: {args: [main.py], cwd: scripts}
      libraries: {runner: sh, args: [-c, 'ls $CONDA_PREFIX/lib'], conda_env: ci/programs.yml}
"""
BUILD = """
wheel(name = "tool", distribution = "tool", srcs = ["tool.py"])
wheel_package(name = "pkg", srcs = [":tool"])
plan_tests(name = "plan", plan = PLAN, package = ":pkg", strict = True)
"""
FILES = {
    "ci/tool.py": "import six; print(six.__version__)",
    "ci/env.yml": PYTHON_AND_SIX,
    "ci/programs.yml": WITHOUT_PYTHON,
    "scripts/main.py": "print('script')",
}


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, source):
    folder = tmp_path_factory.mktemp("bazel9")
    prefix = provision("conda_prefix", "bazel9", "bazel=9.0.0")
    debian = provision("rule_set_tree")
    modules = {name: folder / name for name in [*EMPTY_MODULES.split(), "rules_python"]}
    for name, path in modules.items():
        path.mkdir()
        (path / "MODULE.bazel").write_text(f'module(name = "{name}")')
    for name, text in STAND_INS.items():
        (folder / name).parent.mkdir()
        (folder / name).with_name("BUILD").touch()
        (folder / name).write_text(text)
    modules["platforms"] = debian / "usr/share/bazel/tools/platforms"
    flags = [f"--override_module={name}={path}" for name, path in modules.items()]
    (folder / "bazelrc").write_text(f"common --registry=file://{folder} {' '.join(flags)}\n")
    program = ["env", f"JAVA_HOME={prefix}/lib/jvm", prefix / "bin/bazel-real"]
    program += [f"--output_user_root={prefix}/share/bazel", f"--bazelrc={folder}/bazelrc"]
    program.append(f"--bazelrc={source / QUICK_BAZELRC}")
    workspace = Workspace(folder / "workspace", source, program)
    yield workspace
    workspace.close()


def test_a_consumer_passes_reports_and_runs(workspace):
    assert workspace.reset(PLAN, BUILD, FILES).bazel("info", "release").stdout.count("9.0.0") == 1
    for name, status in workspace.test().status.items():
        assert status == ("SKIPPED" if "cuda" in name else "PASSED")
    assert workspace.printed("s/wheel/cpu") == "1.17.0\n"
    assert workspace.test().executed == set()
    for events in ([], ["--build-events", workspace.events]):
        workspace.bazel("run", "//ci:report", "--", *events)
        assert workspace.rendered()["s/wheel/cpu"]["status"] == "PASS"
    assert "script" in workspace.bazel("run", "//ci:s/script/cpu").stdout


def test_edits_of_the_plan_and_its_files_are_picked_up(workspace):
    workspace.reset(PLAN, BUILD, FILES).test()
    workspace.edit("ci/plan.yml", "[-c, pass]", "[-c, 'exit(1)']")
    outcome = workspace.test(code=3)
    assert (outcome.executed, outcome.status["s/sharded/cpu"]) == ({"s/sharded/cpu"}, "FAILED")

    workspace.edit("ci/plan.yml", "shards: 2", "shards: déjà")
    for _ in range(2):
        text = workspace.test(code=1).text
        assert "ci/plan.yml:10: " in text
        assert "déjà" in text
        assert "Traceback" not in text

    workspace.reset(PLAN, BUILD, {**FILES, "scripts/new.txt": ""})
    workspace.edit("ci/programs.yml", "1.3.1", "1.2.13")
    assert workspace.test().executed == {"s/sharded/cpu", "s/script/cpu", "s/libraries/cpu"}
    assert "libz.so.1.2.13" in workspace.printed("s/libraries/cpu")

    workspace.reset(PLAN.replace(", cwd: scripts", ""))
    workspace.bazel("shutdown")
    assert "//ci:s/script/cpu" in workspace.bazel("query", "//ci:all").stdout
