"""Turns a plan into targets.

    load("@ci_plan//:plan.bzl", "PLAN")
    plan_tests(name = "plan", plan = PLAN, package = "//:pkg")
"""

load("@rules_python//python:defs.bzl", "py_test")
load(":failure.bzl", "failure")
load(":harness_target.bzl", "harness_attributes", "harness_binary")
load(":installation.bzl", "wheel_installation")
load(":package.bzl", "wheel_package")
load(":platforms.bzl", "declare_platforms")
load(":selection.bzl", "wheel_selection")
load(":suite_names.bzl", "suite_targets")
load(":target_set.bzl", "target_set")
load(":wiring.bzl", "wiring")

_ANY_VARIANT = ""
_HIDDEN = {"tags": ["manual"], "testonly": True, "visibility": ["//visibility:private"]}
_REMOTE = Label(":remote")
_SUBPACKAGE = "plan_tests: the tests' names would lead into the package '{}'; rename the suite, or pass `prefix`"

# Each tool's entry point, and whether it has to tell this build's results from older ones.
_TOOLS = {
    "accept": ("tools.accept", True),
    "bisect": ("bisect.run", False),
    "compare": ("compare.run", False),
    "doctor": ("tools.doctor", False),
    "explain": ("by_hand.explain", False),
    "history": ("tools.history", True),
    "lock": ("tools.lock", False),
    "report": ("tools.report", True),
    "shell": ("by_hand.shell", False),
    "waive": ("tools.waive", False),
}

def plan_tests(name, plan, package = None, version = "", strict = False, prefix = "", tags = [], visibility = None):
    """Declares a `py_test` for each case of a plan, `test_suite`s over them, and the tools.

    Args:
      name: The `test_suite` of all cases, and the start of helper targets' names.
      plan: `PLAN`, from the plan's repository.
      package: What holds the wheels: a label or a list of labels, of tar archives or wheels; or a
        dict from variant to those.
      version: What fills `{version}` in `wheels`. Default: that of the wheels present.
      strict: Adds the test `NAME.check`, which fails on the plan's warnings.
      prefix: Goes before the names of tests, suites and tools, so that two plans can share a package.
      tags: For each test.
      visibility: For each test, suite and tool.
    """
    if name == "all":
        fail("plan_tests: the name 'all' is Bazel's wildcard; choose another, such as 'plan'")
    if hasattr(plan, "errors"):
        failure(name = name, message = plan.errors)
        return
    _check_subpackages(plan, prefix)
    packages = _packages_by_variant(package)
    platforms = declare_platforms(name, plan, prefix)
    _declare_inputs(name, plan, packages, version)
    for test in plan.tests:
        _declare_test(name, plan, test, platforms[test["platform"]], prefix, tags, visibility)

    reserved = ["all", "all-targets", "all_wheels"] + _TOOLS.keys()
    suites = suite_targets(plan.suites, plan.pipelines, reserved + [name]) | plan.groups
    suites = {prefix + key: tests for key, tests in suites.items()}
    suites[name] = [test["name"] for test in plan.tests]
    for key, tests in suites.items():
        # Manual, so that a wildcard's own filters decide what it runs.
        members = [":" + prefix + test for test in tests]
        native.test_suite(name = key, tests = members, tags = ["manual"], visibility = visibility)
    if strict:
        attributes = harness_attributes("strict.check", {"WARNINGS": plan.repository + "//:warnings.txt"})
        py_test(name = name + ".check", size = "small", tags = tags, visibility = visibility, **attributes)
    _declare_tools(name, plan, packages, platforms, prefix, visibility)

def _check_subpackages(plan, prefix):
    suites = [prefix + suite + "/**" for suite in plan.suites]
    for package in native.subpackages(include = suites, allow_empty = True):
        if any([(prefix + test["name"]).startswith(package + "/") for test in plan.tests]):
            fail(_SUBPACKAGE.format(package))

def _packages_by_variant(package):
    by_variant = package if type(package) == "dict" else {_ANY_VARIANT: package or []}
    return {
        variant: [str(native.package_relative_label(label)) for label in (labels if type(labels) == "list" else [labels])]
        for variant, labels in by_variant.items()
    }

def _declare_inputs(name, plan, packages, version):
    for key, row in plan.selections.items():
        under_test = row["variant"] != None
        srcs = [plan.repository + "//:" + file for file in row["files"]] + ([row["label"]] if row["label"] else [])
        wheel_selection(
            name = name + "." + key,
            srcs = packages.get(row["variant"], packages.get(_ANY_VARIANT, [])) if under_test else srcs,
            version = version if under_test else "",
            wheels = row["wheels"],
            copts = row["copts"],
            **_HIDDEN
        )
    for key, row in plan.installations.items():
        wheel_installation(
            name = name + "." + key,
            selection = name + "." + row["selection"],
            environment = plan.environments.get(row["environment"]),
            **_HIDDEN
        )
    for key, row in plan.target_sets.items():
        spellings = {}
        for label in row["labels"]:
            spellings.setdefault(native.package_relative_label(label), []).append(label)
        targets = {label: "\n".join(texts) for label, texts in spellings.items()}
        target_set(name = name + "." + key, targets = targets, copts = row["copts"], **_HIDDEN)

def _declare_test(name, plan, test, platform, prefix, tags, visibility):
    files = {"CASE": plan.repository + "//:" + test["case"]}
    for role, key in test["installations"].items():
        files[role.upper()] = ":{}.{}".format(name, key)
    for role, key in test["environments"].items():
        files[role.upper()] = plan.environments[key]
    if test["targets"]:
        files["TARGETS"] = ":{}.{}".format(name, test["targets"])
    local_variables = {key: None for key in platform.host_settings + test["pass_env"]}.keys()

    # Bazel refuses two tags for one resource.
    sets_cpus = any([tag.startswith(("cpu:", "resources:cpu:")) for tag in tags])
    py_test(
        name = prefix + test["name"],
        size = "small",
        timeout = test["timeout"],
        shard_count = test["shards"] if test["shards"] > 1 else None,
        # Inherited variables travel to a remote worker, where they would hide its own settings.
        env_inherit = select({_REMOTE: test["pass_env"], "//conditions:default": local_variables}),
        exec_properties = platform.exec_properties,
        target_compatible_with = platform.target_compatible_with,
        tags = tags if sets_cpus else tags + test["tags"],
        visibility = visibility,
        **harness_attributes("case_test.run", files, [plan.repository + "//:" + tree for tree in test["trees"]])
    )

def _declare_tools(name, plan, packages, platforms, prefix, visibility):
    stamps = {key: {} for key in platforms}
    for test in plan.tests:
        keys = [plan.installations[key]["selection"] for key in test["installations"].values()]
        for key in keys + ([test["targets"]] if test["targets"] else []):
            stamps[test["platform"]][":{}.{}".format(name, key)] = None
    for key, platform in platforms.items():
        srcs = select({platform.reachable: stamps[key].keys(), "//conditions:default": []})
        native.filegroup(name = platform.reachable[1:] + ".stamps", srcs = srcs, **_HIDDEN)

    for stamped in [True, False]:
        wiring(
            name = "{}.wiring.{}".format(name, stamped),
            index = plan.repository + "//:index.json",
            packages = packages,
            prefix = prefix,
            stamps = [platform.reachable + ".stamps" for platform in platforms.values() if stamped],
            switches = {platform.switch: key for key, platform in platforms.items()},
            **_HIDDEN
        )
    public = _HIDDEN | {"visibility": visibility}
    for tool, (entry, stamped) in _TOOLS.items():
        files = {"WIRING": ":{}.wiring.{}".format(name, stamped)}
        harness_binary(name = prefix + tool, entry = entry, files = files, **public)
    labels = {label: None for labels in packages.values() for label in labels}.keys()
    if labels:
        wheel_package(name = prefix + "all_wheels", srcs = labels, **public)
